"""All of `fit`'s choices for a new model, from the dataset and this machine's measured speed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from darknetpy import progress
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import UsageError
from darknetpy.evaluation.untrained import cfg_latency_ms
from darknetpy.fitting.augmentation import choose_augmentation
from darknetpy.fitting.freezing import freezing_choices, layers_to_freeze
from darknetpy.fitting.models import CPU_LADDER, GPU_LADDER, Donor, Pretrained, Rung
from darknetpy.fitting.start import starting_weights
from darknetpy.fitting.timing import Timing, time_run
from darknetpy.formats.weights import Weights
from darknetpy.graph.graph import Graph
from darknetpy.model.network import Network
from darknetpy.model.parameters import snapshot
from darknetpy.ops.backend import Backend
from darknetpy.recipe import recipe
from darknetpy.recipe.choices import Choice, Wishes
from darknetpy.recipe.depth import with_pixel_range
from darknetpy.recipe.options import ModelOptions
from darknetpy.recipe.view import View, choose_view, smaller_view, view_choices
from darknetpy.zoo.retarget import set_net

MOST_SHRINKING = 0.7  # of the input's side, for -latency. Beyond it a smaller model does better
LATENCY_SHARE = 0.9  # of the budget. The rest is for a trained net's boxes, and for noise
LATENCY_SECONDS = 0.05


@dataclass(frozen=True)
class FitPlan:
    text: str  # of the cfg
    weights: Weights  # to start from
    choices: list[Choice]
    closing: float  # seconds
    frozen: int  # layers
    settings: dict[str, str] = field(default_factory=dict)  # keys of [net], for this run alone
    map_epochs: float = 0  # between scores, if it trains on from good weights


@dataclass(frozen=True)
class _Candidate:
    rung: Rung
    model: str
    view: View
    text: str
    graph: Graph
    latency_ms: float | None = None


class FitPlanner:
    def __init__(
        self,
        dataset: Dataset,
        valid: ValidationSet,
        wishes: Wishes,
        backend: Backend,
        seconds_left: Callable[[], float],
    ) -> None:
        self._dataset = dataset
        self._valid = valid
        self._wishes = wishes
        self._backend = backend
        self._seconds_left = seconds_left
        self._view = choose_view(dataset, wishes.sides, wishes.tile)
        self._pretrained = Pretrained(wishes.pretrained)

    def plan(self, seed: int) -> FitPlan:
        wishes = self._wishes
        chosen, donor, timing = self._choose_model()
        model = chosen.model
        text = with_pixel_range(chosen.text, model, self._dataset.images)
        text, anchor_iou = recipe.with_anchors(text, model, self._dataset)
        graph = recipe.graph_of(text, model)
        network = donor.network if donor else None
        samples = timing.samples_in(self._seconds_left())
        keys, augmentation = choose_augmentation(
            graph, self._dataset, self._valid.names, samples, network, self._backend
        )
        if "batch" not in wishes.keys:
            keys |= recipe.batch_keys(graph, samples)
        text = set_net(text, model, keys | wishes.keys)
        graph = recipe.graph_of(text, model)
        iterations = timing.iterations_in(self._seconds_left(), graph.net.batch)
        text = set_net(text, model, recipe.length_keys(iterations) | wishes.keys)
        graph = recipe.graph_of(text, model)
        frozen = layers_to_freeze(graph, self._backend) if donor else 0
        choices = [
            self._model_choice(chosen, samples),
            _start_choice(donor),
            *view_choices(chosen.view, self._dataset, bool(wishes.sides), chosen.latency_ms),
            Choice(
                f"{len(graph.last_head.anchors) // 2} anchors",
                f"fitted to the boxes at that size, with a mean IoU of {anchor_iou:.0%}",
            ),
            *augmentation,
            *freezing_choices(frozen),
            _length_choice(graph, timing),
        ]
        if wishes.keys:
            given = ", ".join(f"{key}={value}" for key, value in wishes.keys.items())
            choices.append(Choice(given, "as -set asks, over any choice above"))
        if network:
            weights = starting_weights(graph, network, seed)
        else:
            weights = snapshot(Network(graph, seed), 0)
        return FitPlan(text, weights, choices, timing.closing, frozen)

    def _choose_model(self) -> tuple[_Candidate, Donor | None, Timing]:
        """The first on the ladder that the time allows, and whose weights can be had."""
        candidates = list(self._candidates())
        if self._wishes.pretrained:  # so that nothing is fetched while that folder has a model
            candidates.sort(key=lambda x: not self._pretrained.is_at_hand(x.model, x.graph))
        spare: tuple[_Candidate, Donor | None, Timing] | None = None
        for candidate in candidates:
            donor = self._pretrained.donor(candidate.model, candidate.graph)
            if donor is None:
                continue
            timing = self._time(candidate, layers_to_freeze(candidate.graph, self._backend))
            if timing.samples_in(self._seconds_left()) >= candidate.rung.least_samples:
                return candidate, donor, timing
            spare = candidate, donor, timing
        if spare:
            return spare
        smallest = min(candidates, key=lambda x: x.graph.stored_floats())
        progress.warn(
            f"{smallest.model} starts from random weights, and so will learn far less in the time. "
            "To mend that, stop this run, and start it again with -pretrained."
        )
        return smallest, None, self._time(smallest, 0)

    def _candidates(self) -> Iterator[_Candidate]:
        asked = self._wishes.model
        ladder = GPU_LADDER if self._backend.on_gpu else CPU_LADDER
        rungs = [Rung(asked, asked, 0)] if asked else ladder
        if self._wishes.latency_ms is None:
            yield from (self._candidate(rung, self._view) for rung in rungs)
            return
        fitting = [x for rung in rungs if (x := self._within_latency(rung))]
        if not fitting:
            raise UsageError(
                f"no model takes a frame in {self._wishes.latency_ms:g} ms on this machine. Raise "
                "-latency, or leave out -model, -width, -height and -tile."
            )
        enough = MOST_SHRINKING * max(x.view.small for x in fitting)
        yield from sorted(fitting, key=lambda x: x.view.small < enough)

    def _candidate(self, rung: Rung, view: View) -> _Candidate:
        wishes = self._wishes
        model = rung.with_fine_grid if view.needs_fine_grid else rung.model
        keys = view.keys()
        if wishes.recipe == "tuned" and model.startswith("yolo-fastest"):
            keys["muon"] = 1  # which would cost a large net's step too much
        text = recipe.fit_cfg(model, len(self._valid.names), keys | wishes.keys, wishes.recipe)
        return _Candidate(rung, model, view, text, recipe.graph_of(text, model))

    def _within_latency(self, rung: Rung) -> _Candidate | None:
        """At the largest input that keeps to the budget, on a frame of the images' usual size."""
        assert self._dataset.sizes is not None and self._wishes.latency_ms is not None
        width, height = np.median(self._dataset.sizes, axis=0).astype(int).tolist()
        backend = replace(self._backend, dtype=torch.float32)
        is_fixed = self._wishes.sides or self._wishes.tile
        view: View | None = self._view
        while view:
            candidate = self._candidate(rung, view)
            latency = cfg_latency_ms(candidate.graph, backend, (width, height), LATENCY_SECONDS)
            excess = latency / (LATENCY_SHARE * self._wishes.latency_ms)
            if excess <= 1:
                return replace(candidate, latency_ms=latency)
            view = None if is_fixed else smaller_view(self._dataset, view, 1 / math.sqrt(excess))
        return None

    def _time(self, candidate: _Candidate, frozen: int) -> Timing:
        return time_run(
            candidate.graph,
            self._dataset,
            self._valid.truths,
            self._backend,
            self._seconds_left(),
            frozen,
        )

    def _model_choice(self, chosen: _Candidate, samples: float) -> Choice:
        if self._wishes.model:
            return Choice(chosen.model, "as -model asks")
        why = f"the best of the models at hand for the {samples:,.0f} samples that the time allows"
        if chosen.view.needs_fine_grid:
            why += ", with a head at stride 8 for the small boxes"
        if not chosen.rung.is_measured:
            why += ". This choice follows COCO's published scores, and is unmeasured here"
        return Choice(chosen.model, why)


def _start_choice(donor: Donor | None) -> Choice:
    if donor is None:
        return Choice("random starting weights", "no pretrained ones could be had")
    return Choice(
        f"starting from {donor.path}", "a whole COCO detector, of which only the classes go"
    )


def _length_choice(graph: Graph, timing: Timing) -> Choice:
    net = graph.net
    unit = "windows" if net.window or net.tile else "images"
    return Choice(
        f"about {net.schedule.max_batches:,} iterations of {net.batch} {unit}, at a rate of "
        f"{net.schedule.learning_rate:g}",
        f"this machine trains {1 / timing.sample:,.0f} a second, and the length follows its speed",
    )


def plan_fit(
    options: ModelOptions,
    dataset: Dataset,
    valid: ValidationSet,
    model: tuple[Path, Path] | None,
    backend: Backend,
    seconds_left: Callable[[], float],
    seed: int,
) -> FitPlan:
    """`model` is the cfg and the weights to train on from, if there are any."""
    from darknetpy.fitting.onward import plan_onward

    fields = asdict(options)
    del fields["random_weights"]
    wishes = Wishes(**fields)
    if model is None:
        return FitPlanner(dataset, valid, wishes, backend, seconds_left).plan(seed)
    if options.choose_a_model:
        raise UsageError(
            f"the project has a model, {model[1]}, which fit trains on as it is. To "
            "choose another model, size or recipe, give -out a new folder."
        )
    return plan_onward(model, dataset, valid, wishes, backend, seconds_left)
