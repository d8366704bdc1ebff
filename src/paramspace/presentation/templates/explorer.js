// Draws the data of explorer.py with Plotly. Users' text reaches the page only through
// textContent, or through `escapeForPlotly`, since Plotly reads tags and entities in its own text.
(() => {
  const MAX_SVG_POINT_COUNT = 3000;
  const TAP_RADIUS = 40; // pixels
  const PLOT_CONFIG = {
    displaylogo: false,
    responsive: true,
    typesetMath: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    // Plotly counts one tap as two clicks, and a double click would rescale the axes.
    doubleClick: false,
    showTips: false,
  };
  // The lighter part of Viridis, whose darkest colours vanish on a dark background.
  const DARK_COLOR_SCALE = ["#5a64b8", "#2a8a9e", "#2fb47c", "#95d840", "#fde725"].map(
    (color, index, colors) => [index / (colors.length - 1), color],
  );

  const getElement = (name) => document.getElementById(`explorer-${name}`);
  const data = JSON.parse(getElement("data").textContent);
  const views = data.spaces.flatMap((space) => space.views.map((view) => ({ ...view, space })));
  const plot = getElement("plot");
  const narrowScreen = matchMedia("(max-width: 40rem)");
  const touchScreen = matchMedia("(pointer: coarse)");
  const darkScreen = matchMedia("screen and (prefers-color-scheme: dark)");

  let view = views[0];
  let colorParameterName = data.color;
  let selectedCells = []; // those within every range
  let readoutCell = null;
  let isTouching = false;

  function createElement(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  const getThemeColor = (name) => getComputedStyle(plot).getPropertyValue(`--${name}`).trim();
  const escapeForPlotly = (text) => text.replace(/[&<>$]/g, (c) => `&#${c.charCodeAt(0)};`);
  const formatCount = (count) => count.toLocaleString("en-US");
  const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
  const isInRange = ({ range }, bin) => !range || (range[0] <= bin && bin <= range[1]);
  const isSelected = (cell) =>
    view.space.parameters.every((parameter) => isInRange(parameter, parameter.bins[cell]));

  function buildTicks(levels, maxCount) {
    const stride = Math.ceil(levels.length / maxCount);
    const tickvals = [...levels.keys()].filter((index) => index % stride === 0);
    return { tickvals, ticktext: tickvals.map((index) => escapeForPlotly(levels[index])) };
  }

  // The box around people's means, or the shaded side of y = x.
  function buildBackground() {
    if (view.box) {
      const [[x0, x1], [y0, y1]] = view.box;
      return { type: "rect", x0, x1, y0, y1, line: { color: getThemeColor("text"), width: 1.5 } };
    }
    const [low, high] = view.range.map((limit) => limit.toFixed(12));
    const corner = view.side > 0 ? `${high},${low}` : `${low},${high}`;
    const path = `M${low},${low}L${corner}L${high},${high}Z`;
    return { type: "path", path, layer: "below", line: { width: 0 }, fillcolor: getThemeColor("shade") };
  }

  function buildShapes() {
    if (readoutCell === null) return [buildBackground()];
    const anchor = { xanchor: view.x[readoutCell], yanchor: view.y[readoutCell] };
    const size = { xsizemode: "pixel", ysizemode: "pixel", x0: -8, x1: 8, y0: -8, y1: 8 };
    const line = { color: getThemeColor("accent"), width: 2.5 };
    return [buildBackground(), { type: "circle", ...anchor, ...size, line }];
  }

  function formatTally() {
    const counts = `${formatCount(selectedCells.length)} of ${formatCount(view.x.length)} settings`;
    if (!selectedCells.length) return `${counts}.`;
    const formatShare = (predicate) =>
      `${((100 * selectedCells.filter(predicate).length) / selectedCells.length).toFixed(1)}%`;
    const goodShare = formatShare((cell) => view.good[cell]);
    if (view.box) return `${counts}: ${goodShare} within 1 SE of people on every finding.`;
    const verdicts = data.verdicts
      .map((name, code) => `${formatShare((cell) => view.verdicts[cell] === code)} ${name}`)
      .filter((text, code) => code < 3 || !text.startsWith("0.0%"));
    const side = view.reversed ? "shaded; not the declared one" : "shaded";
    return `${counts}: ${goodShare} on people's side (${side}); ${verdicts.join(", ")}.`;
  }

  function buildTrace(cells, marker, hoverinfo) {
    return {
      type: view.x.length > MAX_SVG_POINT_COUNT ? "scattergl" : "scatter",
      mode: "markers",
      hoverinfo,
      x: cells.map((cell) => view.x[cell]),
      y: cells.map((cell) => view.y[cell]),
      customdata: cells,
      marker: { size: clamp(250 / Math.sqrt(view.x.length), 3, 7), ...marker },
    };
  }

  function buildColorbar({ label, levels }) {
    const text = escapeForPlotly(label);
    if (!narrowScreen.matches)
      return { title: { text, side: "right" }, thickness: 12, len: 0.8, ...buildTicks(levels, 13) };
    const title = { text, side: "top" };
    return { title, thickness: 12, len: 1, orientation: "h", tickangle: 0, ...buildTicks(levels, 5) };
  }

  function buildSelectedMarker() {
    const marker = { color: getThemeColor("ink") };
    const parameter = view.space.parameters.find(({ name }) => name === colorParameterName);
    if (parameter)
      Object.assign(marker, {
        color: selectedCells.map((cell) => parameter.bins[cell]),
        colorscale: darkScreen.matches ? DARK_COLOR_SCALE : "Viridis",
        cmin: 0,
        cmax: Math.max(parameter.levels.length - 1, 1),
        colorbar: buildColorbar(parameter),
      });
    const isUndecided = (cell) => data.verdicts[view.verdicts[cell]] === "undecided";
    if (view.verdicts)
      marker.symbol = selectedCells.map((cell) => (isUndecided(cell) ? "circle-open" : "circle"));
    return marker;
  }

  // Limits are fixed, since automatic ones would move to hold the ring around a point at the edge.
  function computeLimits(axisIndex) {
    if (view.range) return [...view.range];
    let [low, high] = view.box[axisIndex];
    for (const value of [view.x, view.y][axisIndex])
      if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
    const margin = 0.06 * (high - low) || 0.5;
    return [low - margin, high + margin];
  }

  function buildAxis(label, axisIndex) {
    const text = escapeForPlotly(label).replace("\n", narrowScreen.matches ? "<br>" : " ");
    return {
      title: { text, standoff: 12 },
      range: computeLimits(axisIndex),
      constrain: "domain",
      color: getThemeColor("text"),
      showgrid: false,
      zeroline: false,
      showline: true,
      mirror: true,
      ticks: "outside",
      automargin: true,
    };
  }

  function buildLayout() {
    const [xaxis, yaxis] = view.labels.map(buildAxis);
    if (view.range) yaxis.scaleanchor = "x";
    return {
      xaxis,
      yaxis,
      shapes: buildShapes(),
      showlegend: false,
      hovermode: "closest",
      margin: { t: 30, r: 10, l: 50, b: 50 },
      uirevision: view.title,
      font: { color: getThemeColor("text") },
      paper_bgcolor: getThemeColor("background"),
      plot_bgcolor: getThemeColor("background"),
      // A finger scrolls the page, and is less exact than a mouse.
      ...(touchScreen.matches && { dragmode: false, hoverdistance: TAP_RADIUS }),
    };
  }

  // Plotly's own events sometimes give another point for a tap, and it has no public conversion
  // from data to pixels. A report embeds its Plotly, so these private names cannot change under it.
  function handleTap({ clientX, clientY }) {
    const [{ xaxis, yaxis }, box] = [plot._fullLayout, plot.getBoundingClientRect()];
    const [x, y] = [clientX - box.x - xaxis._offset, clientY - box.y - yaxis._offset];
    let [nearestCell, nearestDistance] = [null, TAP_RADIUS];
    for (const cell of selectedCells) {
      const distance = Math.hypot(xaxis.d2p(view.x[cell]) - x, yaxis.d2p(view.y[cell]) - y);
      if (distance < nearestDistance) [nearestCell, nearestDistance] = [cell, distance];
    }
    if (nearestCell !== null) showReadout(nearestCell);
  }

  function clearReadout() {
    readoutCell = null;
    getElement("cell").textContent = "Choose a point to see its parameters here.";
  }

  function drawPlot() {
    const excludedCells = [];
    selectedCells = [];
    // In a scattered order, so that no value of the colour always lies on top.
    for (let index = 0; index < view.x.length; index++) {
      const cell = (index * 1000003) % view.x.length;
      (isSelected(cell) ? selectedCells : excludedCells).push(cell);
    }
    if (readoutCell !== null && !isSelected(readoutCell)) clearReadout();
    getElement("tally").textContent = formatTally();
    const traces = [
      buildTrace(excludedCells, { color: getThemeColor("faded") }, "skip"),
      buildTrace(selectedCells, buildSelectedMarker(), "none"),
    ];
    return Plotly.react(plot, traces, buildLayout(), PLOT_CONFIG);
  }

  // A parameter's histogram to drag across, and the two ends of its range as lists.
  function createRangeControl(parameter) {
    const { label, levels } = parameter;
    const counts = levels.map(() => 0);
    for (const bin of parameter.bins) counts[bin]++;
    const lastBin = counts.length - 1;
    const maxCount = Math.max(...counts);
    const bars = counts.map((count) =>
      createElement("div", { style: `height: ${(100 * count) / maxCount}%` }),
    );
    const histogram = createElement("div", { className: "bars", ariaHidden: "true" }, ...bars);
    const createList = (end, names) =>
      createElement("select", { ariaLabel: `${label} ${end}` }, ...names.map((name) => new Option(name)));
    const fromList = createList("from", levels);
    const toList = createList("to", parameter.tops ?? levels);
    const clearButton = createElement("button", { ariaLabel: `Clear ${label}` }, "Clear");

    function showRange(range) {
      parameter.range = range?.sort((a, b) => a - b);
      [fromList.selectedIndex, toList.selectedIndex] = range ?? [0, lastBin];
      bars.forEach((bar, bin) => bar.classList.toggle("excluded", !isInRange(parameter, bin)));
      clearButton.ariaDisabled = !range;
    }
    function applyRange(range) {
      showRange(range);
      drawPlot();
    }
    function findBin({ clientX }) {
      const { left, width } = histogram.getBoundingClientRect();
      return clamp(Math.floor(((clientX - left) / width) * counts.length), 0, lastBin);
    }

    const getEnds = () => [fromList.selectedIndex, toList.selectedIndex];
    fromList.onchange = () => applyRange([fromList.selectedIndex, Math.max(...getEnds())]);
    toList.onchange = () => applyRange([Math.min(...getEnds()), toList.selectedIndex]);
    clearButton.onclick = () => applyRange();
    histogram.onpointerdown = (start) => {
      if (start.button) return;
      const previousRange = parameter.range;
      histogram.setPointerCapture(start.pointerId);
      histogram.onpointermove = (move) => showRange([findBin(start), findBin(move)]);
      histogram.onpointerup = histogram.onpointercancel = (end) => {
        histogram.onpointermove = histogram.onpointerup = histogram.onpointercancel = null;
        if (end.type === "pointerup") applyRange([findBin(start), findBin(end)]);
        else showRange(previousRange); // the finger went on to scroll the page
      };
    };
    showRange(parameter.range);
    const controls = createElement("p", {}, fromList, "to", toList, clearButton);
    return createElement("fieldset", {}, createElement("legend", {}, label), histogram, controls);
  }

  function showReadout(cell) {
    if (cell === undefined || cell === readoutCell) return;
    readoutCell = cell;
    const lines = view.space.parameters.map(
      ({ label, values, levels, bins }) => `${label}: ${values ? values[cell] : levels[bins[cell]]}`,
    );
    [view.x, view.y].forEach((values, axisIndex) => {
      const [label] = view.labels[axisIndex].split("\n");
      lines.push(`${label}: ${Number(values[cell].toPrecision(4))}`);
    });
    if (view.verdicts) lines.push(`Verdict: ${data.verdicts[view.verdicts[cell]]}`);
    getElement("cell").replaceChildren(...lines.map((line) => createElement("span", {}, `${line} `)));
    Plotly.relayout(plot, { shapes: buildShapes() });
  }

  // Steps through the selected points: in order of x for left and right, and of y for up and down.
  function handleKey(event) {
    const pageSize = Math.ceil(selectedCells.length / 10);
    const arrows = { ArrowRight: 1, ArrowLeft: -1, ArrowUp: 1, ArrowDown: -1 };
    const offsets = { ...arrows, PageUp: pageSize, PageDown: -pageSize, Home: -Infinity, End: Infinity };
    const offset = offsets[event.key];
    if (!offset || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const sortKeys = /Arrow(Up|Down)/.test(event.key) ? view.y : view.x;
    const cells = selectedCells.filter((cell) => view.x[cell] !== null && view.y[cell] !== null);
    cells.sort((a, b) => sortKeys[a] - sortKeys[b]);
    showReadout(cells[clamp(cells.indexOf(readoutCell) + offset, 0, cells.length - 1)]);
  }

  function showView() {
    const { parameters } = view.space;
    const options = parameters.map(
      ({ label, name }) => new Option(label, name, false, name === colorParameterName),
    );
    getElement("color").replaceChildren(new Option("Nothing", ""), ...options);
    getElement("brushes").replaceChildren(...parameters.map(createRangeControl));
    plot.ariaLabel = `Scatter plot of ${view.title}. The arrow keys read its points.`;
    clearReadout();
    return drawPlot();
  }

  getElement("view").append(...views.map(({ title }) => new Option(title)));
  getElement("view").onchange = ({ target }) => {
    view = views[target.selectedIndex];
    showView();
  };
  getElement("color").onchange = ({ target }) => {
    colorParameterName = target.value;
    drawPlot();
  };
  getElement("clear").onclick = () => {
    for (const parameter of view.space.parameters) parameter.range = null;
    showView();
  };
  plot.onkeydown = handleKey;
  for (const eventName of ["pointerdown", "pointermove"])
    plot.addEventListener(eventName, ({ pointerType }) => (isTouching = pointerType === "touch"));
  plot.addEventListener("pointerup", (event) => isTouching && handleTap(event));
  narrowScreen.onchange = darkScreen.onchange = drawPlot;
  showView().then(() => {
    for (const eventName of ["plotly_hover", "plotly_click"])
      plot.on(eventName, ({ points }) => isTouching || showReadout(points[0].customdata));
  });
})();
