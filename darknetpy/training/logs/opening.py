"""What a run says before its first step."""

import math
from pathlib import Path

import numpy as np

from darknetpy.graph.graph import Graph
from darknetpy.graph.table import layer_summary
from darknetpy.model.table import layer_table
from darknetpy.ops.devices import describe
from darknetpy.training import distributed
from darknetpy.training.checkpoint.fingerprint import Fingerprint, changes
from darknetpy.training.logs.console import Console
from darknetpy.training.plan import RunPlan


def introduce(console: Console, plan: RunPlan, story: list[str], history: list[Path]) -> None:
    """`story` says where the weights come from. Its empty lines are left out."""
    console.say(*describe(plan.backend))
    console.layers(layer_table(plan.graph, plan.backend), layer_summary(plan.graph))
    console.say(f"seed: {plan.start.state.seed}", *filter(None, story), *_length(plan))
    console.say(*_schedule(plan), *plan.memory.introduction())
    megabytes = math.ceil(plan.disk_bytes() / 1e6)
    console.say(
        f"Saving {plan.folder.weights('last')} every {plan.last_every} iterations, and numbered "
        f"weights every {plan.numbered_every}: up to {megabytes:,} MB of disk.",
        f"To follow the run: {', '.join(map(str, [*history, plan.folder.log]))}.",
    )


def warn(console: Console, plan: RunPlan, fingerprint: Fingerprint, notices: list[str]) -> None:
    """`notices` are the step's own."""
    warnings = [*_of_disk(plan), *plan.start.warnings, *notices]
    warnings += [
        f"{change} since the backup, so the result will differ from an unbroken run's."
        for change in changes(plan.start.state.fingerprint, fingerprint)
    ]
    warnings += [*_of_settings(plan), *_of_unscored_classes(plan)]
    for warning in dict.fromkeys(warnings):
        console.warn(warning)


def _length(plan: RunPlan) -> list[str]:
    windows = f", as {plan.samples} windows" if plan.graph.net.tile else ""
    return [
        f"Training on {len(plan.dataset)} images with {len(plan.dataset.boxes)} boxes{windows}, "
        f"for {plan.iterations} iterations of {plan.batch} {plan.unit}.",
        f"An epoch is {_round(plan.iterations_per_epoch)} iterations, so that is "
        f"{_round(plan.epochs)} epochs in all.",
    ]


def _round(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"


def _schedule(plan: RunPlan) -> list[str]:
    options = plan.options
    schedule = plan.graph.net.schedule
    lines = []
    if options.epochs:
        steps = ""
        if schedule.policy == "steps":
            steps = f", steps={','.join(map(str, schedule.steps))}"
        lines.append(
            f"-epochs {options.epochs:g} gives max_batches={schedule.max_batches}{steps} and "
            f"burn_in={schedule.burn_in}."
        )
    if options.finetune:
        lines.append(
            f"-finetune scores the starting weights first, and trains at a rate of up to "
            f"{schedule.learning_rate:.2g}."
        )
        distinct = len(set(plan.dataset.images))
        if plan.dataset.labelled is not None and distinct < len(plan.dataset):
            lines.append(f"Of {distinct} images, those with the scarcer labels are repeated.")
    if plan.validation:
        first = plan.next_score(plan.start.state.scored_at)
        when = "at the end"
        if first < schedule.max_batches:
            when = f"at iteration {first}, then every {plan.score_interval} iterations and {when}"
        lines.append(f"Scoring {len(plan.validation.truths)} images {when}.")
    if "tile" in options.overridden and plan.graph.net.tile:
        lines.append(
            "These weights will need -tile to detect too. To record it, put tile=1 in the cfg's "
            "[net], and fit any anchors to the windows with calc_anchors -cfg -write."
        )
    if options.patience:
        scores = "1 score" if options.patience == 1 else f"{options.patience} scores in a row"
        lines.append(f"The run stops early after {scores} without a better mAP.")
    return lines


def _of_disk(plan: RunPlan) -> list[str]:
    needed = plan.disk_bytes()
    if not distributed.is_leader() or needed <= (free := plan.folder.free_bytes()):
        return []
    return [
        f"the planned backups will not fit: they need {needed / 1e6:,.1f} MB, and "
        f"{plan.folder.path} has {free / 1e6:,.1f} MB free. Use -keep N, or -backup DIR."
    ]


def _of_settings(plan: RunPlan) -> list[str]:
    net = plan.graph.net
    asked = plan.options.seed
    seed = plan.start.state.seed
    warnings = []
    if asked not in (None, seed):
        warnings.append(f"-seed {asked} is ignored: this run goes on with its own, {seed}.")
    if plan.options.epochs:
        warnings += _of_unscaled_keys(plan.graph)
    if net.batch % net.subdivisions:
        least = net.batch // net.subdivisions
        warnings.append(
            f"subdivisions={net.subdivisions} does not divide batch={net.batch}. All {net.batch} "
            f"images are trained, {least} or {least + 1} at a time; Darknet would train "
            f"{net.counted_batch}."
        )
    return warnings


def _of_unscored_classes(plan: RunPlan) -> list[str]:
    if not (plan.options.finetune and plan.validation):
        return []
    unscored = np.setdiff1d(plan.dataset.boxes[:, 0], plan.validation.truths.boxes[:, 0])
    if len(unscored) == 0:
        return []
    names = ", ".join(plan.validation.names[int(label)] for label in unscored[:10])
    return [
        f"no validation image has a box of {names}, so mAP cannot show what the run learns of "
        f"that. If it is new, use {plan.folder.weights('final')}, or add validation images."
    ]


def _of_unscaled_keys(graph: Graph) -> list[str]:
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
