"""Where a cfg and its dataset differ from what the recipe would have. `check` prints it."""

from typing import NamedTuple

import numpy as np

from darknetpy.dataset.classes import class_counts, class_table, singleton_advice, singleton_classes
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.listing import label_of
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.graph.net import Net
from darknetpy.loader.windows import epoch_size
from darknetpy.recipe import augmentation, schedule
from darknetpy.recipe.anchors import box_sizes, fitted_anchors, present_iou
from darknetpy.recipe.choice import some
from darknetpy.recipe.clustering import stride_of
from darknetpy.recipe.input_size import LEAST_SMALL, WANTED_SMALL, choose_input, small_side
from darknetpy.recipe.optimiser import with_recipe
from darknetpy.recipe.options import ModelOptions
from darknetpy.recipe.statistics import Statistics
from darknetpy.system import shell
from darknetpy.training.optim.schedule import learning_rate
from darknetpy.zoo.backbones import backbone_for

UNEVEN, FEW = 10, 50  # a ratio between classes, and a number of boxes
FINE_STRIDE = 8
WORTH_RESIZING = 1.3  # times the side
STRETCHED = 1.5
MOST_CUT = 0.1  # of the boxes, by windows
WORTH_FITTING = 0.05  # a gain in mean IoU
TOO_LONG, TOO_SHORT = 5, 1 / 4  # times the recipe's length
LOW_RATE = 0.3  # of the highest
SMALL_DATASET = 10000  # images


class Topic(NamedTuple):
    """What there is to say on one subject. A line of advice after its first may be a command."""

    title: str
    facts: list[str]
    advice: list[str]


def class_topic(names: list[str], training: Dataset, valid: Dataset | None) -> Topic:
    counts = class_counts(training, len(names))
    scored = np.zeros_like(counts) if valid is None else class_counts(valid, len(names))
    advice = []
    singletons = singleton_classes(counts + scored)
    for label in singletons:
        dataset = valid if valid is not None and not counts[label] else training
        box = np.flatnonzero(dataset.boxes[:, 0] == label)[0]
        image = dataset.images[int(np.searchsorted(dataset.starts, box, side="right")) - 1]
        advice.append(singleton_advice(names[label], image, label_of(image)))
    most = counts.argmax()
    present = np.array([x for x in np.flatnonzero(counts) if x not in singletons or x == most])
    least = present[counts[present].argmin()]
    if absent := [names[label] for label in np.flatnonzero(counts == 0)]:
        advice.append(f"{some(absent)} cannot be learnt, with no training boxes. Label some.")
    if counts[most] >= UNEVEN * counts[least]:
        advice.append(
            f"{names[most]} has {counts[most] / counts[least]:.0f} times the boxes of "
            f"{names[least]} ({counts[most]:,} to {counts[least]:,}). If {names[least]} scores "
            f"badly, label more of it, or repeat its images' lines in {training.path}."
        )
    if few := [f"{names[label]} ({counts[label]})" for label in present if counts[label] < FEW]:
        advice.append(f"Under {FEW} boxes seldom teach a class well. Label more of {some(few)}.")
    if valid is None:
        advice.append("There is no valid list, so mAP will not show how it does on new images.")
    elif unscored := [names[label] for label in np.flatnonzero(scored == 0)]:
        advice.append(
            f"{valid.path} has no box of {some(unscored)}. Such a class counts as 0, so mAP cannot "
            f"pass {1 - len(unscored) / len(names):.0%}. Move some of their images there."
        )
    return Topic("Classes", [row[2:] for row in class_table(names, training, valid)], advice)


def size_topic(graph: Graph, dataset: Dataset) -> Topic:
    assert dataset.sizes is not None
    net = graph.net
    image = np.median(dataset.sizes, axis=0)
    small = small_side(dataset, net)
    fact = (
        f"The usual image is {image[0]:.0f} x {image[1]:.0f}, and the input {net.width} x "
        f"{net.height}. A small box becomes {small:.0f} pixels across."
    )
    wanted = choose_input(dataset, ModelOptions(), graph)
    stretch = 1 if net.tile or net.letter_box else image[0] / image[1] * net.height / net.width
    cut = (box_sizes(dataset, net) >= (net.width, net.height)).any(axis=1).mean()
    reachable = min(wanted.small, WANTED_SMALL)
    faults = {
        "Small boxes will often be missed.": small * WORTH_RESIZING < reachable,
        "The boxes would do with fewer pixels.": small > WORTH_RESIZING * wanted.small,
        "The images are stretched a lot.": not 1 / STRETCHED < stretch < STRETCHED,
        f"{cut:.0%} of the boxes are as large as a window.": net.tile and cut > MOST_CUT,
    }
    advice = []
    if found := [fault for fault, is_found in faults.items() if is_found]:
        keys = f"width={wanted.width}, height={wanted.height}, tile={int(wanted.tile)}"
        advice.append(
            f"{' '.join(found)} The recipe has {keys} and letter_box={int(not wanted.tile)}, "
            f"where a small box has {wanted.small:.0f} pixels."
        )
    elif small < LEAST_SMALL:
        advice.append("Small boxes will often be missed. Take the pictures from closer.")
    if small < 2 * FINE_STRIDE < 2 * min(stride_of(graph, head) for head in graph.heads):
        advice.append("This model's grids are too coarse for them. yolov4-tiny-3l has a finer one.")
    return Topic("Sizes", [fact], advice)


def anchor_topic(graph: Graph, dataset: Dataset, data_path: str) -> Topic:
    if not graph.last_head.anchors:
        return Topic("Anchors", [], [])
    now = present_iou(graph, box_sizes(dataset, graph.net))
    best = fitted_anchors(graph, dataset).mean_iou
    fact = f"They fit the boxes with a mean IoU of {now:.0%}. Fitted ones would reach {best:.0%}."
    command = shell.join(["darknetpy", "calc_anchors", data_path, "-cfg", graph.path, "-write"])
    advice = [f"Fit the anchors before you train:\n{command}"] * (best - now >= WORTH_FITTING)
    return Topic("Anchors", [fact], advice)


def schedule_topic(graph: Graph, dataset: Dataset, has_weights: bool) -> Topic:
    net = graph.net
    last = net.schedule.max_batches
    rates = np.array([learning_rate(net.schedule, round(x)) for x in np.linspace(1, last, 100)])
    fact = f"The rate rises to {rates.max():.2g}, and ends at {rates[-1]:.2g}."
    is_low = rates < LOW_RATE * rates.max()
    cure = ", ".join(f"{key}={value}" for key, value in schedule.step_keys(last).items() if value)
    advice = []
    if net.schedule.burn_in > last / 3:
        advice.append(f"burn_in holds the rate down for much of the run. Set burn_in={last // 20}.")
    elif not is_low[-1]:
        advice.append(f"The rate is high at the end, so the weights will not settle. Set {cure}.")
    elif is_low[rates.argmax() :].sum() > len(rates) / 2:
        advice.append(f"The rate is low for most of the run, which learns little. Set {cure}.")
    epoch = epoch_size(dataset, net)
    wanted = schedule.budget_by_epochs(dataset, net).samples / epoch
    epochs = last * net.batch / epoch
    if not TOO_SHORT < epochs / wanted < TOO_LONG:
        advice.append(
            f"{epochs:,.1f} epochs are {'many' if epochs > wanted else 'few'} for "
            f"{len(dataset):,} images. For the recipe's length, train with -epochs {wanted:.0f}."
        )
    if not has_weights and len(dataset) < SMALL_DATASET:
        command = f":\ndarknetpy download {shell.quote(graph.path)}" if backbone_for(graph) else "."
        advice.append(
            f"{len(dataset):,} images are few to train on from scratch. Give pretrained weights "
            f"after the cfg{command}"
        )
    return Topic("Schedule", [fact], advice)


def augmentation_topic(net: Net, statistics: Statistics) -> Topic:
    """`statistics` were measured at this net's hue."""
    facts, advice = [], []
    for key, words in augmentation.WORDS.items():
        if not (value := getattr(net, key)):
            continue
        if harm := augmentation.harm_of(key, statistics):
            advice.append(f"{key}={value:g} gives {words}, but {harm}. Set {key}=0 in [net].")
        else:
            evidence = augmentation.evidence_for(key, statistics)
            facts.append(f"{key}={value:g} gives {words}: {evidence}.")
    return Topic("Augmentation", facts, advice)


def recipe_topic(cfg: Cfg) -> Topic:
    """The rate and its burn-in go by the starting weights and the length, so they are left out."""
    changes = with_recipe(cfg, "tuned").changes_from(cfg)
    keys = dict.fromkeys(key for _, key in changes if key not in ("learning_rate", "burn_in"))
    if not keys:
        return Topic("Recipe", ["The optimiser and the loss are the tuned recipe's."], [])
    command = shell.join(["darknetpy", "cfg", cfg.path, "-recipe", "tuned", "-out", "tuned.cfg"])
    fact = f"The tuned recipe differs in {some(list(keys), 12)}. To train with it:"
    return Topic("Recipe", [fact, command], [])
