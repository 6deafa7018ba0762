"""The choices that `init` and `fit` make from a dataset's figures and a budget."""

import cv2
import pytest
from boxed import dataset_of, drawn

from darknetpy.dataset.symmetry import Symmetry
from darknetpy.errors import DarknetError
from darknetpy.recipe import augmentation, clustering, ranking, schedule
from darknetpy.recipe.advice import augmentation_topic
from darknetpy.recipe.input_size import choose_input
from darknetpy.recipe.options import ModelOptions
from darknetpy.recipe.recipe import by_epochs, completed, prepared
from darknetpy.recipe.schedule import Budget
from darknetpy.recipe.statistics import Statistics, measure
from darknetpy.zoo.models import RECORDS
from darknetpy.zoo.starting import starting_cfg


@pytest.fixture(autouse=True)
def _few_starts(monkeypatch):
    monkeypatch.setattr(clustering, "STARTS", 1)


def recipe_for(samples, image=(640, 480), box=(24, 24), familiarity=1, **flags):
    options = ModelOptions(**flags).checked()
    dataset = dataset_of(image, [box] * 100)
    symmetries = dict.fromkeys(augmentation.WORDS, Symmetry(familiarity, None, ()))
    cfg = starting_cfg("yolo-fastest", 1)
    cfg = prepared(cfg, choose_input(dataset, options, cfg.graph()), options)
    statistics = Statistics(dataset, ["one"], symmetries)
    cfg, choices = completed(cfg, statistics, options, Budget(samples, is_timed=True))
    assert cfg.graph().warnings(training=True) == []
    return cfg.graph().net, " ".join(choice.what for choice in choices)


@pytest.mark.parametrize(
    ("image", "box", "flags", "expected"),
    [
        ((1600, 1200), 800, {}, (320, 256, False, 0)),
        ((1600, 900), 40, {}, (960, 544, False, 256)),
        ((400, 400), 8, {}, (608, 608, False, 256)),
        ((6000, 4000), 20, {}, (416, 416, True, 0)),
        ((6000, 4000), 20, {"tile": False}, (1280, 864, False, 256)),
        ((2000, 1000), 40, {"width": 512}, (512, 256, False, 256)),
    ],
)
def test_the_input_follows_the_photos_shape_and_their_small_boxes(image, box, flags, expected):
    graph = starting_cfg("yolo-fastest", 1).graph()
    size = choose_input(dataset_of(image, [(box, box)] * 10), ModelOptions(**flags), graph)
    assert (size.width, size.height, size.tile, size.window) == expected


def test_a_key_that_is_set_changes_the_choices_that_follow_it_and_what_is_said():
    large = {"image": (6000, 4000), "box": (20, 20)}
    assert "tiled" in recipe_for(1000, **large)[1]
    net, said = recipe_for(1000, **large, keys={"tile": "0"})
    assert (net.tile, net.letter_box, net.width) == (False, True, 1280) and "tiled" not in said
    net, said = recipe_for(1000, keys={"mosaic": "1", "batch": "4", "letter_box": "0"})
    assert net.mosaic and net.schedule.max_batches == 250
    assert "mosaic" not in said and "letter box" not in said
    net, _ = recipe_for(10, keys={"max_batches": "4000"})
    assert net.mosaic and (net.schedule.max_batches, net.schedule.burn_in) == (4000, 100)


@pytest.mark.parametrize("keys", [{"mosiac": "1"}, {"hue": "much"}, {"tile": "no"}, {"width": "0"}])
def test_a_wrong_key_is_refused_before_anything_is_read(keys):
    with pytest.raises(DarknetError, match=next(iter(keys))):
        ModelOptions(keys=keys).checked()


def test_a_long_run_gets_more_variety_and_a_larger_batch():
    short, long, longest = (recipe_for(samples)[0] for samples in (5000, 50_000, 5_000_000))
    assert not (short.mosaic or short.flip_vertical or short.rotate90) and short.flip
    assert long.mosaic and long.close_mosaic and long.flip_vertical and long.rotate90
    assert (short.batch, long.batch, longest.batch) == (16, 16, 64)
    assert longest.schedule.max_batches == 5_000_000 // 64
    assert longest.schedule.learning_rate == pytest.approx(2 * long.schedule.learning_rate)
    assert not recipe_for(50_000, familiarity=0.9)[0].rotate90


def test_only_a_cpu_freezes_the_layers_before_stride_8():
    graph = starting_cfg("yolo-fastest", 1).graph()
    count = schedule.layers_to_freeze(graph, on_gpu=False)
    assert [graph.shapes[index].width for index in (count - 1, count)] == [80, 40]
    assert schedule.layers_to_freeze(graph, on_gpu=True) == 0


def test_more_speed_leads_to_larger_models_and_never_from_a_stand_in():
    first, second, *_ = ranking.first_choices("tuned")
    assert (first.name, second.name) == ("yolox-nano", "yolo-fastest-xl")
    assert ranking.upgrade(first, 50_000, "tuned") is None
    assert ranking.upgrade(first, 1e6, "tuned").name == "yolox-tiny"
    assert ranking.upgrade(RECORDS["yolox-tiny"], 1e6, "tuned").name == "yolox-s"
    assert ranking.upgrade(RECORDS["yolox-s"], 1e9, "tuned") is None
    assert ranking.upgrade(second, 1e9, "tuned") is None
    assert ranking.first_choices("darknet")[0] is second


def arrow(image, label, random):
    ends = [(20, 48), (76, 48)][:: 1 if label % 2 else -1]
    cv2.arrowedLine(image, *ends, (0, 0, 0), int(random.integers(3, 8)), tipLength=0.5)


def fruit(image, label, random):
    colour = [(0, 0, 230), (0, 130, 240), (0, 225, 235)][label] + random.normal(0, 8, 3)
    cv2.circle(image, (48, 48), 28, colour.tolist(), -1)


def test_init_writes_no_flip_that_swaps_classes(tmp_path):
    def net_for(draw):
        dataset = drawn(tmp_path, draw, [0, 1] * 10)
        cfg, _ = by_epochs(starting_cfg("yolov3-tiny", 2), dataset, ["a", "b"], ModelOptions())
        return cfg.graph().net

    assert not net_for(arrow).flip and not net_for(arrow).rotate90
    assert net_for(fruit).flip and net_for(fruit).hue < 0.02


def test_check_sees_that_darknets_hue_swaps_colours_and_the_recipes_does_not(tmp_path):
    dataset = drawn(tmp_path, fruit, [0, 1, 2] * 8)
    for hue, count in (0.1, 1), (augmentation.HUE, 0):
        net = starting_cfg("yolov3-tiny", 3).with_net({"hue": hue}).graph().net
        advice = augmentation_topic(net, measure(dataset, list("abc"), hue, None)).advice
        assert ["hue=0 " in text for text in advice] == [True] * count


def test_a_class_with_too_few_boxes_is_not_called_safe(tmp_path):
    def flip(labels, names=("cat", "dog", "eel")):
        statistics = measure(drawn(tmp_path, fruit, labels), list(names), 0.01, None)
        choices = augmentation.augmentation(statistics, 1, darknet_only=False)
        return next(choice for choice in choices if "flip" in choice.keys)

    assert "eel" in flip([0, 1] * 5 + [2]).why and "eel" not in flip([0, 1, 2] * 5).why
    assert flip([0] * 5 + [1, 2]).keys == {"flip": 0}
    assert flip([0, 1, 2] * 5, ("turnLeft", "bright", "sled")).keys == {"flip": 0}
