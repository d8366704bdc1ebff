"""A participant's log likelihood, straight from the scan: each run is told whose trials it has."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cached_property, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from paramspace.core.errors import SpecError, format_list
from paramspace.engine import kernel_check
from paramspace.engine.backends.pallas import KernelLoop, differentiate_forward
from paramspace.engine.bit_fields import scan_bit_fields
from paramspace.engine.compiling import use_numeric_settings
from paramspace.engine.program import Program
from paramspace.engine.program_setup import ParticipantRow, ParticipantTable, RunInputs
from paramspace.engine.pytrees import PyTree, index_tree, widen_dtypes
from paramspace.engine.return_checks import explain_tracer_errors
from paramspace.engine.scan import Loop, play_run
from paramspace.engine.scores.response_scores import sum_log_probs
from paramspace.engine.sequences import PaddedSequence, stack_sequences
from paramspace.engine.steps import LearnerState, Step
from paramspace.engine.trial_inputs import SequenceInputs, TrialInputs, build_trial_inputs

KERNEL_GROUP_SIZE = 128  # the threads of a block
VECTOR_LANES = 4  # floats in the narrowest vector, which ends a CPU's loop over runs


def build_participant_table(
    sequences: Sequence[PaddedSequence], by_labels: Sequence[str], codes: np.ndarray | None
) -> ParticipantTable:
    """Stack the participants' `sequences`. The padding is marked as idle."""
    trials, lengths, _ = stack_sequences(sequences)
    is_padding = np.arange(trials.scored.shape[1]) >= np.reshape(lengths, (-1, 1))
    inputs = build_trial_inputs(trials, by_labels)
    inputs = inputs.replace_masks(scored=trials.scored, idle=is_padding)
    has_resets = trials.restarts is not None and trials.restarts[:, 1:].any()
    return ParticipantTable(inputs, lengths, codes, trials.restarts if has_resets else None)


class KahanSum(NamedTuple):
    total: Array
    rounding_error: Array


def _add_log_prob(
    length: Array,
    running_sum: KahanSum,
    trial_index: Array,
    inputs: TrialInputs,
    step: Step,
    _state: LearnerState,
) -> tuple[KahanSum, None]:
    """Add a trial to the `running_sum` sum, with what rounding has lost of it (Kahan, 1965)."""
    assert inputs.masks.scored is not None
    log_prob = sum_log_probs(step.decisions)
    divergence = jnp.where(trial_index < length, jnp.nan, 0)
    term = jnp.where(log_prob < jnp.inf, jnp.where(inputs.masks.scored, log_prob, 0), divergence)
    term += running_sum.rounding_error
    total = running_sum.total + term
    rounding_error = jnp.where(total > -jnp.inf, term - (total - running_sum.total), 0)
    return KahanSum(total, lax.stop_gradient(rounding_error)), None


class LikelihoodProgram(Program):
    """Its runs have a `ParticipantRow` in place of sequences."""

    _is_differentiable_checked = False

    def evaluate_run(self, run: RunInputs, loop: Loop, is_batch_last: bool = False) -> Array:
        """Return the log likelihood: -inf if a response was ruled out, NaN if the run diverged."""
        assert run.row and run.table
        trials = index_tree(run.table.trials, run.row.participant)
        length = jnp.asarray(run.table.lengths)[run.row.participant]
        masks, is_agent = trials.masks, bool(self.setup.size.stages)
        assert masks.scored is not None
        if is_agent:  # a model's memory goes on through a missed trial
            assert masks.idle is not None and masks.learn is not None
            trials = trials.replace_masks(idle=masks.idle | ~(masks.scored | masks.learn))
        observation_class = self.setup.observation_class
        is_summed_in_scan = is_agent and observation_class and observation_class.is_scored_in_scan
        if is_summed_in_scan and run.table.resets is None:
            trials = trials.replace_masks(restarts=None)
        sequence = SequenceInputs(trials, length, run.row.key)
        codes = None if run.table.codes is None else jnp.asarray(run.table.codes)
        run = run._replace(sequences=[sequence], codes=[codes])
        if is_summed_in_scan:
            if is_batch_last:
                loop = partial(scan_bit_fields, loop, self.setup.size)
            zero = KahanSum(jnp.zeros(()), jnp.zeros(()))
            return play_run(self.setup, run, partial(_add_log_prob, length), zero, loop)[0].total
        scored = self.score_run(run, loop, is_batch_last)
        log_probs = scored.response
        diverged = jnp.any(~(log_probs < jnp.inf) & (jnp.arange(len(log_probs)) < length))
        total = (
            jnp.where(masks.scored, log_probs, 0).sum() if scored.total is None else scored.total
        )
        return total + jnp.where(diverged, jnp.nan, 0)

    def run_kernel_tile(self, inputs: RunInputs, loop: KernelLoop) -> Array:
        """Each `group_size` runs follow one participant, whose trials are then read only once."""
        group_size = min(KERNEL_GROUP_SIZE, len(inputs.keys))
        groups = jax.tree.map(
            lambda array: array.reshape(-1, group_size, *array.shape[1:]), inputs.per_run
        )

        def evaluate_group(group: RunInputs) -> Array:
            assert group.row
            participant = group.row.participant[0]

            def evaluate_member(floats: dict[str, Array], keys: Array, trial_key: Array) -> Array:
                run = RunInputs(floats, keys, (), ParticipantRow(participant, trial_key))
                return self.evaluate_run(inputs.with_runs(run), loop)

            return jax.vmap(evaluate_member)(group.floats, group.keys, group.row.key)

        return jax.vmap(evaluate_group)(groups).ravel()

    @property
    def group_size(self) -> int:
        """The number of consecutive runs of a call that must have the same participant."""
        return KERNEL_GROUP_SIZE if self.uses_kernel else 1

    @cached_property
    def jitted_log_likelihoods(self) -> Callable[..., Array]:
        return jax.jit(self.compute_log_likelihoods)

    def compute_log_likelihoods(
        self,
        table: ParticipantTable,
        free: Mapping[str, ArrayLike],
        fixed: Mapping[str, ArrayLike],
        floats: Mapping[str, ArrayLike],
        participants: ArrayLike,
    ) -> Array:
        """Return the log likelihood of the `participants`, [run], in the caller's precision.

        `floats` may replace the parameters that are `free`, but not those that are `fixed`.
        """
        if fixed_names := floats.keys() - free.keys():
            raise SpecError(
                f"the model's `specialize` may read {format_list(fixed_names)}, so no one function "
                "holds for all values. Name the floats that it does read, as in "
                "specialize_reads = ()."
            )
        is_x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]
        with use_numeric_settings(self.platform, x64=is_x64), explain_tracer_errors():
            table, rows = widen_dtypes(jax.tree.map(jnp.asarray, table)), jnp.asarray(participants)
            values = {
                name: jnp.broadcast_to(jnp.asarray(value, float), rows.shape)
                for name, value in {**free, **fixed, **floats}.items()
            }
            keys = np.zeros((len(rows), 1, 2), np.uint32)
            inputs = RunInputs(values, keys, (), ParticipantRow(rows, keys[:, 0]), table=table)
            if not self.uses_kernel or is_x64:
                return self.evaluate_tile(self._pad_to_vectors(inputs), exact=True)[: len(rows)]
            return self._evaluate_in_kernel(inputs, list(floats))

    def _pad_to_vectors(self, inputs: RunInputs) -> RunInputs:
        """Repeat the last run to fill a CPU's last vector, whose runs would else go one by one."""
        run_count = len(inputs.keys)
        padding_count = -run_count % VECTOR_LANES
        if self.platform != "cpu" or not padding_count or run_count <= VECTOR_LANES // 2:
            return inputs

        def pad_runs(array: Array) -> Array:
            padding = jnp.repeat(lax.stop_gradient(array[-1:]), padding_count, 0)
            return jnp.concatenate([array, padding])

        return inputs.with_runs(jax.tree.map(pad_runs, inputs.per_run))

    def _evaluate_in_kernel(self, inputs: RunInputs, names: list[str]) -> Array:
        """Return the runs' log likelihoods, with derivatives by the floats of these `names`."""

        def evaluate_runs(parameters: Array, inputs: RunInputs) -> Array:
            floats, loop = inputs.floats | dict(zip(names, parameters)), KernelLoop()
            with use_numeric_settings(self.platform):
                log_likelihoods = self.map_runs(inputs._replace(floats=floats), loop)
            loop.require_kernel()
            return log_likelihoods

        if not names:
            return evaluate_runs(jnp.zeros(0), inputs)
        constants = {name: values for name, values in inputs.floats.items() if name not in names}
        parameters = jnp.stack([inputs.floats[name] for name in names])
        return differentiate_forward(evaluate_runs)(parameters, inputs._replace(floats=constants))

    def check_differentiable(
        self, table: ParticipantTable, free: Mapping[str, float], fixed: Mapping[str, float]
    ) -> None:
        """Check a kernel's values and gradients against XLA's, before any of them is used."""
        with self._lock:
            if not self.uses_kernel or self._is_differentiable_checked:
                return
            self._is_differentiable_checked, reference = True, copy(self)
            reference.uses_kernel = False
            participants = kernel_check.choose_checked_runs(len(table.lengths))

            def evaluate_program(program: LikelihoodProgram, factors: np.ndarray) -> PyTree:
                def compute_derivatives(
                    table: ParticipantTable, floats: dict[str, Array]
                ) -> PyTree:
                    rows = np.resize(participants, len(factors))
                    function = partial(
                        program.compute_log_likelihoods, table, free, fixed, participants=rows
                    )
                    values, pull_back = jax.vjp(function, floats)
                    # The kernel that also gives derivatives is another one.
                    return function(floats), values, pull_back(jnp.ones_like(values))

                with use_numeric_settings(self.platform):
                    floats = {name: np.float32(value) * factors for name, value in free.items()}
                    return jax.device_get(jax.jit(compute_derivatives)(table, floats))

            # Other threads, since the caller may be inside a `jit`.
            with ThreadPoolExecutor(2) as pool:
                factors = kernel_check.build_factors(len(participants))
                expected = pool.submit(evaluate_program, reference, factors)
                actual = pool.submit(evaluate_program, self, factors[: len(participants)])
            if expected.exception():  # XLA's path is kept, to explain the error to its caller
                self.uses_kernel = False
                return
            try:
                kernel_check.check_agreement(actual.result()[:2], expected.result()[:2])
                kernel_check.check_agreement(
                    actual.result()[2], expected.result()[2], kernel_check.GRADIENT_TOLERANCE
                )
            except Exception as error:  # Mosaic GPU's errors have no common type
                self.reject_kernel(error)
