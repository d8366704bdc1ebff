"""The built-in scores, by name."""

from paramspace.core.errors import SpecError, format_suggestion
from paramspace.engine.scores.base import Score
from paramspace.engine.scores.output_scores import MEASURE_SIGNS, OUTPUT_SCORES
from paramspace.engine.scores.response_scores import RESPONSE_SCORES

SCORES: dict[str, type[Score]] = {cls.name: cls for cls in (*OUTPUT_SCORES, *RESPONSE_SCORES)}
assert len(SCORES) == len(OUTPUT_SCORES) + len(RESPONSE_SCORES), "two scores have one name"


def create_score(name: object) -> Score:
    if not isinstance(name, str) or name not in SCORES:
        raise SpecError(f"there is no score {name!r}. {format_suggestion(name, SCORES)}")
    return SCORES[name]()


def check_model_measures(measures: str) -> None:
    """Refuse a model's `MEASURES` that no score knows."""
    if measures not in ("", *MEASURE_SIGNS):
        advice = format_suggestion(measures, MEASURE_SIGNS)
        raise SpecError(f"MEASURES: there is no {measures!r}. {advice}")
