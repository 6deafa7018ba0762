"""The models by name, each with its training recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from darknetpy.zoo import networks
from darknetpy.zoo.builder import Builder, listed, section


@dataclass(frozen=True)
class Architecture:
    build: Callable[[Builder], None]
    size: int
    subdivisions: int
    learning_rate: float = 0.001
    momentum: float = 0.9
    mosaic: bool = False
    letter_box: int | None = None
    ema_alpha: float | None = None


MODELS = {
    "yolov2": Architecture(networks.yolov2, 416, 8),
    "yolov2-tiny": Architecture(networks.yolov2_tiny, 416, 4),
    "yolov3": Architecture(networks.yolov3, 416, 16),
    "yolov3-spp": Architecture(partial(networks.yolov3, spp=True), 608, 16),
    "yolov3-5l": Architecture(partial(networks.yolov3, heads=5), 416, 16),
    "yolov3-tiny": Architecture(networks.yolov3_tiny, 416, 4),
    "yolov4": Architecture(networks.yolov4, 608, 16, momentum=0.949, mosaic=True),
    "yolov4-tiny": Architecture(networks.yolov4_tiny, 416, 4, learning_rate=0.00261),
    "yolov4-tiny-3l": Architecture(
        partial(networks.yolov4_tiny, heads=3), 608, 4, learning_rate=0.00261
    ),
    "yolov4-csp": Architecture(
        networks.yolov4_csp, 512, 8, momentum=0.949, mosaic=True, letter_box=1, ema_alpha=0.9998
    ),
    "yolov7-tiny": Architecture(networks.yolov7_tiny, 416, 4, learning_rate=0.00261),
    "yolo-fastest": Architecture(networks.yolo_fastest, 320, 4),
    "yolo-fastest-3l": Architecture(partial(networks.yolo_fastest, heads=3), 320, 4),
    "yolo-fastest-xl": Architecture(partial(networks.yolo_fastest, xl=True), 320, 4),
    "yolo-fastest-xl-3l": Architecture(partial(networks.yolo_fastest, xl=True, heads=3), 320, 4),
}


def model_cfg(
    name: str,
    classes: int,
    width: int | None = None,
    height: int | None = None,
    channels: int | None = None,
) -> str:
    model, builder = MODELS[name], Builder(classes)
    model.build(builder)
    iterations = max(2000 * classes, 6000)  # Darknet's rule of thumb
    net = {
        "batch": 64,
        "subdivisions": model.subdivisions,
        "width": width or model.size,
        "height": height or model.size,
        "channels": channels or 3,
        "momentum": model.momentum,
        "decay": 0.0005,
        "saturation": 1.5,
        "exposure": 1.5,
        "hue": 0.1,
        "mosaic": int(model.mosaic),
        "letter_box": model.letter_box,
        "ema_alpha": model.ema_alpha,
        "learning_rate": model.learning_rate,
        "burn_in": 1000,
        "max_batches": iterations,
        "policy": "steps",
        "steps": listed((iterations * 8 // 10, iterations * 9 // 10)),
        "scales": "0.1,0.1",
    }
    heading = f"# darknetpy cfg {name} -classes {classes}\n"
    return "\n".join([heading, section("net", net), *builder.sections])
