"""A run's closing line and its result, which name the weights to use."""

from dataclasses import replace

from darknetpy.evaluation.operating_point import OperatingPoint
from darknetpy.formats.resume import TrainState
from darknetpy.training import distributed
from darknetpy.training.checkpoint.checkpointer import Checkpointer
from darknetpy.training.checkpoint.fingerprint import (
    OF_THE_MACHINE,
    Fingerprint,
    changes,
    scores_hold,
)
from darknetpy.training.logs.console import Console
from darknetpy.training.plan import RunPlan
from darknetpy.training.results import Ending, TrainingResult
from darknetpy.training.validation import Validator


def conclude(
    plan: RunPlan,
    state: TrainState,
    validator: Validator | None,
    checkpointer: Checkpointer,
    console: Console,
    is_over: bool,
) -> TrainingResult:
    """Every rank gets rank 0's result."""
    ended_by: Ending = "on_iteration"
    if is_over:
        ended_by = "max_batches" if state.iteration >= plan.iterations else "patience"
    seen = checkpointer.seen_by_best(state)
    if seen is None:
        path = plan.folder.weights("final" if is_over else "last")
        best_map = None
        which = f"from iteration {state.iteration}"
    else:
        path = plan.folder.weights("best")
        best_map = state.best_map
        when = f"at iteration {seen // plan.graph.net.counted_batch}"
        if best_map is None:
            which = f"the best when they were scored, {when}; -map gives their present score"
        elif seen == 0:
            which = f"a copy of the starting weights, whose mAP of {best_map:.2%} was not matched"
        else:
            which = f"the best mAP, {best_map:.2%}, {when}"
            if state.starting_map is not None:
                which += f"; the starting weights had {state.starting_map:.2%}"
    if validator and is_over and checkpointer.is_active:
        _recommend_settings(validator.operating_point(path, plan.dataset), plan, console)
    console.say(f"The weights to use ({which}): {path}")
    result = TrainingResult(
        path, state.iteration, state.average_loss, best_map, ended_by, state.starting_map
    )
    return distributed.broadcast(result)


def _recommend_settings(point: OperatingPoint, plan: RunPlan, console: Console) -> None:
    if point.f1 > 0:
        console.say(
            f"For the best F1, {point.f1:.2f} when cross-validated, put these lines under [net] in "
            f"{plan.graph.path}:",
            *point.selection.cfg_lines(),
        )


def conclude_again(
    plan: RunPlan,
    fingerprint: Fingerprint,
    validator: Validator | None,
    checkpointer: Checkpointer,
    console: Console,
) -> TrainingResult:
    """For a run that had finished. Its cfg or its data may have changed since."""
    state = plan.start.state
    console.say("This run has already finished.")
    settings = {key: value for key, value in fingerprint.items() if key not in OF_THE_MACHINE}
    for change in changes(state.fingerprint, settings):
        console.warn(
            f"{change} since the run finished, and its weights were not trained with that. "
            "To train afresh, leave out -resume."
        )
    if not (validator and scores_hold(state.fingerprint, fingerprint)):
        state = replace(state, starting_map=None)
    if validator:
        best = checkpointer.restore_best(state, fingerprint, validator)
        state = replace(state, best_map=best.map, best_checksum=best.checksum)
    else:  # nothing shows that the stored score is still true
        state = replace(state, best_map=None)
    return conclude(plan, state, validator, checkpointer, console, is_over=True)
