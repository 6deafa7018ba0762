"""The whole COCO detectors that the models' publishers trained, under their own file names."""

from darknetpy.graph.graph import Graph
from darknetpy.zoo.backbones import (
    ALEXEYAB,
    DOG_QIUQIU,
    OLD_PJREDDIE,
    PJREDDIE,
    PublishedWeights,
    backbone_for,
)


class CocoDetector(PublishedWeights):
    """The weights are those of its first model. The others have more heads."""


def _at(folder: str, file: str, *models: str) -> CocoDetector:
    former = (f"{OLD_PJREDDIE}/{file}",) if folder == PJREDDIE else ()
    return CocoDetector(file, f"{folder}/{file}", models, former)


_FASTEST = f"{DOG_QIUQIU}/yolo-fastest-1.1_coco"
DETECTORS = (
    _at(PJREDDIE, "yolov2.weights", "yolov2"),
    _at(PJREDDIE, "yolov2-tiny.weights", "yolov2-tiny"),
    _at(PJREDDIE, "yolov3.weights", "yolov3", "yolov3-5l"),
    _at(PJREDDIE, "yolov3-spp.weights", "yolov3-spp"),
    _at(PJREDDIE, "yolov3-tiny.weights", "yolov3-tiny"),
    _at(f"{ALEXEYAB}/darknet_yolo_v3_optimal", "yolov4.weights", "yolov4"),
    _at(f"{ALEXEYAB}/darknet_yolo_v4_pre", "yolov4-tiny.weights", "yolov4-tiny", "yolov4-tiny-3l"),
    _at(f"{ALEXEYAB}/darknet_yolo_v4_pre", "yolov4-csp.weights", "yolov4-csp"),
    _at(f"{ALEXEYAB}/yolov4", "yolov7-tiny.weights", "yolov7-tiny"),
    _at(_FASTEST, "yolo-fastest-1.1.weights", "yolo-fastest", "yolo-fastest-3l"),
    _at(_FASTEST, "yolo-fastest-1.1-xl.weights", "yolo-fastest-xl", "yolo-fastest-xl-3l"),
)
_BY_MODEL = {model: detector for detector in DETECTORS for model in detector.models}


def detector_for(model: str, graph: Graph) -> CocoDetector | None:
    """That of a model by its name, or of a cfg by its backbone."""
    if model in _BY_MODEL:
        return _BY_MODEL[model]
    backbone = backbone_for(graph)
    return _BY_MODEL[backbone.models[0]] if backbone else None
