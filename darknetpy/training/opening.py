"""What a run says before its first step."""

import math

from darknetpy.formats.resume import Progress
from darknetpy.graph.graph import Graph
from darknetpy.model.table import layer_table
from darknetpy.ops.devices import describe
from darknetpy.training import recipe
from darknetpy.training.launches import counted_batch
from darknetpy.training.loop import Training


def introduce(training: Training, story: list[str], before: Progress, warnings: list[str]) -> None:
    """`story` says where the weights come from, and `before` is how the backup left things."""
    report, stepper, keeper = training.report, training.stepper, training.keeper
    report.say(*describe(stepper.backend))
    report.detail(*layer_table(stepper.network.graph, stepper.backend))
    report.say(f"seed: {training.done.seed}", *story, *training.plan.summary())
    report.say(*_schedule(training), *stepper.introduction())
    if keeper:
        plan, folder, history = training.plan, training.folder, keeper.history
        needed = plan.disk_bytes(before.iteration, training.options.keep, bool(training.scorer))
        report.say(
            f"Saving {folder.weights('last')} every {plan.last_every} iterations, and numbered "
            f"weights every {plan.numbered_every}: up to {math.ceil(needed / 1e6):,} MB of disk.",
            f"To follow the run: {', '.join(map(str, [*history.files, folder.log]))}.",
        )
        keeper.backups.warn_of_space(needed)
    for warning in dict.fromkeys([*warnings, *stepper.notices(), *_warnings(training, before)]):
        report.warn(warning)


def _schedule(training: Training) -> list[str]:
    options, schedule, lines = training.options, training.stepper.net.schedule, []
    if options.epochs:
        steps = f", steps={','.join(map(str, schedule.steps))}" * (schedule.policy == "steps")
        lines.append(
            f"-epochs {options.epochs:g} gives max_batches={schedule.max_batches}{steps} and "
            f"burn_in={schedule.burn_in}."
        )
    if scorer := training.scorer:
        first = scorer.next_due(training.done)
        when = f"at iteration {first}, then every {scorer.interval} iterations and " * (
            first < schedule.max_batches
        )
        lines.append(f"Scoring {len(scorer.images.truths)} images {when}at the end.")
    if "tile" in options.overridden and training.stepper.net.tile:
        lines.append(
            "These weights will need -tile to detect too. To record it, put tile=1 in the cfg's "
            "[net], and fit its anchors to the windows with calc_anchors -cfg -write."
        )
    if options.patience:
        scores = f"{options.patience} score{'s in a row' * (options.patience > 1)}"
        lines.append(f"The run stops early after {scores} without a better mAP.")
    return lines


def _warnings(training: Training, before: Progress) -> list[str]:
    net, seed = training.stepper.net, training.options.seed
    warnings = [
        f"{change} since the backup, so the result will differ from an unbroken run's."
        for change in recipe.changes(before.recipe, training.done.recipe)
    ]
    if seed not in (None, before.seed):
        warnings.append(f"-seed {seed} is ignored: this run goes on with its own, {before.seed}.")
    if training.options.epochs:
        warnings += _unscaled(training.stepper.network.graph)
    if net.batch % net.subdivisions:
        least = net.batch // net.subdivisions
        warnings.append(
            f"subdivisions={net.subdivisions} does not divide batch={net.batch}. All {net.batch} "
            f"images are trained, {least} or {least + 1} at a time; Darknet would train "
            f"{counted_batch(net)}."
        )
    return warnings


def _unscaled(graph: Graph) -> list[str]:
    """Keys that count iterations of their own, which a shorter run may never reach."""
    last = graph.net.schedule.max_batches
    warnings = [
        f"{layer.place}: stopbackward={layer.stopbackward} outlasts the {last} iterations that "
        "-epochs gives, so the layers up to this one never learn. Lower it."
        for layer in graph.layers
        if layer.stopbackward >= max(last, 2)
    ]
    if graph.net.ema_alpha and last <= 2000:
        warnings.append(f"ema_alpha needs over 2000 iterations, and -epochs gives {last}.")
    return warnings
