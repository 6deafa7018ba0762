"""All of `fit`'s choices: the recipe, with a budget from this machine's measured speed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import FileError, UsageError
from darknetpy.fitting.pretrained import Pretrained, starting_weights
from darknetpy.fitting.search import Candidate, ModelSearch
from darknetpy.fitting.timing import Timing, time_run
from darknetpy.formats.names import match_classes
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.net import Net
from darknetpy.ops.backend import Backend
from darknetpy.recipe import recipe, schedule
from darknetpy.recipe.augmentation import HUE
from darknetpy.recipe.choice import Choice, some
from darknetpy.recipe.options import ModelOptions
from darknetpy.recipe.statistics import measure
from darknetpy.training.initial.heads import unlearnt_classes
from darknetpy.zoo.models import RECORDS
from darknetpy.zoo.starting import is_onnx


@dataclass(frozen=True)
class FitPlan:
    text: str  # of the cfg
    weights: Weights  # to start from
    choices: list[tuple[str, str]]  # what, and why
    closing: float  # seconds
    frozen: int  # layers
    settings: dict[str, str] = field(default_factory=dict)  # keys of [net], for this run alone


def plan_fit(
    options: ModelOptions,
    dataset: Dataset,
    valid: ValidationSet,
    model: tuple[Path, Path] | None,
    backend: Backend,
    seconds_left: Callable[[], float],
    seed: int,
) -> FitPlan:
    """`model` is the cfg and the weights to train on from. Only downloads are written."""
    search = ModelSearch(options, dataset, valid, backend, seconds_left)
    return _plan_new(search, seed) if model is None else _plan_finetuning(search, *model)


def _plan_new(search: ModelSearch, seed: int) -> FitPlan:
    options, dataset, names = search.options, search.dataset, search.valid.names
    chosen, timing = search.best()
    pretrained = chosen.pretrained
    statistics = measure(dataset, names, HUE, chosen.cfg.graph().net.pixel_range)
    budget = timing.budget(search.seconds_left())
    cfg, of_recipe = recipe.completed(chosen.cfg, statistics, options, budget)
    if chosen.name in RECORDS or is_onnx(chosen.name):
        cfg = recipe.headed(cfg, f"fit -model {Path(chosen.name).name}")
    if pretrained and pretrained.licence:
        cfg = recipe.with_licence(cfg, pretrained.licence)
    graph = cfg.graph()
    choices = [
        _model_choice(chosen, options),
        _start_choice(pretrained, names),
        *of_recipe,
        *_run_choices(graph.net, chosen.frozen, timing, options),
    ]
    weights = starting_weights(graph, pretrained, names, seed)
    return FitPlan(cfg.text, weights, _pairs(choices), timing.closing, chosen.frozen)


def _plan_finetuning(search: ModelSearch, cfg_path: Path, weights_path: Path) -> FitPlan:
    options, valid, backend = search.options, search.valid, search.backend
    if options.choose_a_model:
        raise UsageError(
            f"the project has a model, {weights_path}, which fit trains on as it is. To choose "
            "another model, size or recipe, give -out a new folder."
        )
    cfg = Cfg.read(str(cfg_path)).with_net(options.keys)
    graph = cfg.graph()
    if graph.last_head.classes != len(valid.names):
        raise FileError(
            graph.last_head.classes_place,
            f"the model has {graph.last_head.classes} classes, and the project {len(valid.names)}. "
            "Change classes with `darknetpy classes`, or give -out a new folder to start afresh.",
        )
    weights = read_weights(str(weights_path))
    frozen = schedule.layers_to_freeze(graph, backend.on_gpu)
    timing = time_run(graph, search.dataset, valid.truths, backend, search.seconds_left(), frozen)
    timing = replace(timing, closing=2 * timing.closing)  # the old model is scored too
    is_learning = bool(unlearnt_classes(weights.values, graph))
    settings = schedule.finetune_keys(graph.net, timing.budget(search.seconds_left()), is_learning)
    settings |= {key: value for key, value in options.keys.items() if key in settings}
    need = "a new class needs a brisk rate" if is_learning else "good weights need a gentle rate"
    choices = [
        Choice(
            f"training on from {weights_path.name}", f"{need}, and only a better model replaces it"
        ),
        *_run_choices(cfg.graph(settings).net, frozen, timing, options),
    ]
    return FitPlan(cfg.text, weights, _pairs(choices), timing.closing, frozen, settings)


def _pairs(choices: list[Choice]) -> list[tuple[str, str]]:
    return [(choice.what, choice.why) for choice in choices]


def _model_choice(chosen: Candidate, options: ModelOptions) -> Choice:
    why = "the best of the models at hand for the time"
    if options.model:
        why = "as -model asks"
    elif options.random_weights:
        why = "the smallest model, which learns the soonest"
    elif RECORDS[chosen.name].extends:
        why += ", with a head at stride 8 for the small boxes"
    elif RECORDS[chosen.name].upgrade_at:
        why += ". This choice follows COCO's published scores, and is unmeasured"
    if chosen.latency_ms is not None:
        why += f". A frame takes {chosen.latency_ms:.1f} ms here"
    return Choice(Path(chosen.name).name, why)


def _start_choice(pretrained: Pretrained | None, names: list[str]) -> Choice:
    if pretrained is None:
        return Choice("random starting weights", "pretrained ones would learn far more in the time")
    sources = match_classes(pretrained.names, names)
    known = [name for name, source in zip(names, sources, strict=True) if source is not None]
    why = "a whole detector, which keeps all that it knows of boxes"
    if known:
        why += f" and of {some(known)}"
    if pretrained.licence:
        why += f". Its licence, {pretrained.licence}, goes with the model"
    return Choice(f"starting from {pretrained.path.name}", why)


def _run_choices(net: Net, frozen: int, timing: Timing, options: ModelOptions) -> list[Choice]:
    choices = []
    if frozen:
        why = "they see only edges and colours, and their time buys more steps"
        choices.append(Choice(f"the first {frozen} layers frozen", why))
    unit = "windows" if net.window or net.tile else "images"
    what = f"batches of {net.batch} {unit}, at a rate of {net.schedule.learning_rate:g}"
    why = f"this machine trains {1 / timing.sample:,.0f} a second, and the length follows its speed"
    choices.append(Choice(what, why))
    if given := ", ".join(f"{key}={value}" for key, value in options.keys.items()):
        choices.append(Choice(given, "as -set asks"))
    return choices
