"""The pretrained backbone of each model: who publishes it, where it ends, and where it is kept."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from darknetpy.formats.cfg import parse_cfg
from darknetpy.graph.graph import Graph, build_graph
from darknetpy.graph.layers import Convolutional
from darknetpy.system import machine
from darknetpy.zoo.models import model_cfg

ALEXEYAB = "https://github.com/AlexeyAB/darknet/releases/download"
PJREDDIE = "https://data.pjreddie.com/files"
OLD_PJREDDIE = "https://pjreddie.com/media/files"
DOG_QIUQIU = "https://github.com/dog-qiuqiu/Yolo-Fastest/raw/master/ModelZoo"
COCO_CLASSES = 80


@dataclass(frozen=True)
class PublishedWeights:
    name: str
    address: str
    models: tuple[str, ...]
    former_addresses: tuple[str, ...] = ()  # tried if that one fails

    @property
    def layers(self) -> int:
        """How many of its model's it fills."""
        return len(published_graph(self.models[0]).layers)

    @property
    def path(self) -> Path:
        return machine.cache_folder() / "weights" / self.name


class Backbone(PublishedWeights):
    """Its address may be that of the COCO detector that it is the start of."""

    @property
    def layers(self) -> int:
        """Darknet's `partial` puts the number last in the name."""
        return int(self.name.rpartition(".")[2])


def _of_pjreddie(name: str, file: str, *models: str) -> Backbone:
    return Backbone(name, f"{PJREDDIE}/{file}", models, (f"{OLD_PJREDDIE}/{file}",))


BACKBONES = (
    _of_pjreddie("darknet19_448.conv.23", "darknet19_448.conv.23", "yolov2"),
    _of_pjreddie("darknet53.conv.74", "darknet53.conv.74", "yolov3", "yolov3-spp", "yolov3-5l"),
    _of_pjreddie("yolov3-tiny.conv.15", "yolov3-tiny.weights", "yolov3-tiny"),
    _of_pjreddie("yolov2-tiny.conv.13", "yolov2-tiny.weights", "yolov2-tiny"),
    Backbone("yolov4.conv.137", f"{ALEXEYAB}/darknet_yolo_v3_optimal/yolov4.conv.137", ("yolov4",)),
    Backbone(
        "yolov4-tiny.conv.29",
        f"{ALEXEYAB}/darknet_yolo_v4_pre/yolov4-tiny.conv.29",
        ("yolov4-tiny", "yolov4-tiny-3l"),
    ),
    Backbone(
        "yolov4-csp.conv.142",
        f"{ALEXEYAB}/darknet_yolo_v4_pre/yolov4-csp.conv.142",
        ("yolov4-csp",),
    ),
    Backbone("yolov7-tiny.conv.87", f"{ALEXEYAB}/yolov4/yolov7-tiny.weights", ("yolov7-tiny",)),
    Backbone(
        "yolo-fastest.conv.109",
        f"{DOG_QIUQIU}/yolo-fastest-1.1_coco/yolo-fastest-1.1.weights",
        ("yolo-fastest", "yolo-fastest-3l"),
    ),
    Backbone(
        "yolo-fastest-xl.conv.109",
        f"{DOG_QIUQIU}/yolo-fastest-1.1_coco/yolo-fastest-1.1-xl.weights",
        ("yolo-fastest-xl", "yolo-fastest-xl-3l"),
    ),
)


@cache
def published_graph(model: str) -> Graph:
    return build_graph(parse_cfg(model_cfg(model, COCO_CLASSES), model), model, {})


def backbone_for(graph: Graph) -> Backbone | None:
    """The largest published backbone whose layers this cfg starts with, whatever its name."""
    fitting = (
        backbone
        for backbone in BACKBONES
        if _outline(graph, backbone.layers)
        == _outline(published_graph(backbone.models[0]), backbone.layers)
    )
    return max(fitting, key=lambda backbone: backbone.layers, default=None)


def _outline(graph: Graph, layers: int) -> list[tuple[int, int, str]]:
    return [
        (layer.index, layer.stored_floats(graph.input_channels(layer)), layer.activation)
        for layer in graph.layers[:layers]
        if isinstance(layer, Convolutional)
    ]
