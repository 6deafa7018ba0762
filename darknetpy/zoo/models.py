"""One record for each model. To add one, write its record here and its builder in `networks`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from darknetpy.system import machine
from darknetpy.zoo import networks
from darknetpy.zoo.builder import Builder, listed, section

ALEXEYAB = "https://github.com/AlexeyAB/darknet/releases/download"
MEGVII = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0"
PJREDDIE = "https://data.pjreddie.com/files"
DOG_QIUQIU = (
    "https://raw.githubusercontent.com/dog-qiuqiu/Yolo-Fastest/"
    "96a2900d163196c396e73f3fdab04ca4dd9a2f70/ModelZoo/yolo-fastest-1.1_coco"
)


@dataclass(frozen=True)
class ModelRecord:
    name: str
    build: Callable[[Builder], None] | None  # None if its layers come from its ONNX file
    address: str  # of the detector that its publisher trained on COCO
    sha256: str | None  # of that file; None where nobody has recorded it
    licence: str = "public domain"
    backbone: int = 0  # layers
    net: Mapping[str, float] = field(default_factory=dict)  # where it differs from `model_cfg`'s
    optimiser: Literal["adamw", "muon"] = "adamw"  # a converted net's goes by its size
    extends: str | None = None  # the model whose file it shares, and to which it adds a head
    # `fit` takes the highest rank that it can have. It takes one with `upgrade_at` only if the
    # time would give the rank below that many samples.
    rank: int | None = None
    upgrade_at: int = 0

    @property
    def file(self) -> str:
        return self.address.rpartition("/")[2]

    @property
    def path(self) -> Path:
        return machine.cache_folder() / "weights" / self.file


_PUBLISHED = (
    ModelRecord(
        "yolov2",
        networks.yolov2,
        f"{PJREDDIE}/yolov2.weights",
        "d9945162ed6f54ce1a901e3ec537bdba4d572ecae7873087bd730e5a7942df3f",
        backbone=23,
        net={"subdivisions": 8},
    ),
    ModelRecord(
        "yolov2-tiny", networks.yolov2_tiny, f"{PJREDDIE}/yolov2-tiny.weights", None, backbone=13
    ),
    ModelRecord(
        "yolov3",
        networks.yolov3,
        f"{PJREDDIE}/yolov3.weights",
        "523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297",
        backbone=74,
        net={"subdivisions": 16},
    ),
    ModelRecord(
        "yolov3-spp",
        partial(networks.yolov3, spp=True),
        f"{PJREDDIE}/yolov3-spp.weights",
        "87a1e8c85c763316f34e428f2295e1db9ed4abcec59dd9544f8052f50de327b4",
        backbone=74,
        net={"subdivisions": 16, "width": 608, "height": 608},
    ),
    ModelRecord(
        "yolov3-tiny",
        networks.yolov3_tiny,
        f"{PJREDDIE}/yolov3-tiny.weights",
        "dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
        backbone=15,
    ),
    ModelRecord(
        "yolov4",
        networks.yolov4,
        f"{ALEXEYAB}/darknet_yolo_v3_optimal/yolov4.weights",
        "e8a4f6c62188738d86dc6898d82724ec0964d0eb9d2ae0f0a9d53d65d108d562",
        backbone=137,
        net={"subdivisions": 16, "width": 608, "height": 608, "momentum": 0.949, "mosaic": 1},
    ),
    ModelRecord(
        "yolov4-tiny",
        networks.yolov4_tiny,
        f"{ALEXEYAB}/darknet_yolo_v4_pre/yolov4-tiny.weights",
        "cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87",
        backbone=29,
        net={"learning_rate": 0.00261},
        rank=0,
    ),
    ModelRecord(
        "yolov4-csp",
        networks.yolov4_csp,
        f"{ALEXEYAB}/darknet_yolo_v4_pre/yolov4-csp.weights",
        None,
        backbone=142,
        net={
            **{"subdivisions": 8, "width": 512, "height": 512, "momentum": 0.949},
            **{"mosaic": 1, "letter_box": 1, "ema_alpha": 0.9998},
        },
    ),
    ModelRecord(
        "yolov7-tiny",
        networks.yolov7_tiny,
        f"{ALEXEYAB}/yolov4/yolov7-tiny.weights",
        "06be302b1564f2e2c3e1db1f5ec02477ac05d0ae82405a8c1b2b8e4111101b66",
        backbone=87,
        net={"learning_rate": 0.00261},
    ),
    ModelRecord(
        "yolo-fastest",
        networks.yolo_fastest,
        f"{DOG_QIUQIU}/yolo-fastest-1.1.weights",
        "1c445c42bbd6df63edea2cc69f99667b5650d663ca11e34b116240740cd42890",
        backbone=109,
        net={"width": 320, "height": 320},
        optimiser="muon",
        rank=1,
    ),
    ModelRecord(
        "yolo-fastest-xl",
        partial(networks.yolo_fastest, xl=True),
        f"{DOG_QIUQIU}/yolo-fastest-1.1-xl.weights",
        "fac5fb41786c1f38f04972a658443b189f48720d7d117f9a044100e98a35b0c5",
        backbone=109,
        net={"width": 320, "height": 320},
        optimiser="muon",
        rank=2,
    ),
    ModelRecord(
        "yolox-nano",
        None,
        f"{MEGVII}/yolox_nano.onnx",
        "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
        "Apache-2.0",
        rank=3,
    ),
    ModelRecord(
        "yolox-tiny",
        None,
        f"{MEGVII}/yolox_tiny.onnx",
        "427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7",
        "Apache-2.0",
        rank=4,
        upgrade_at=120_000,
    ),
    ModelRecord(
        "yolox-s",
        None,
        f"{MEGVII}/yolox_s.onnx",
        "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063",
        "Apache-2.0",
        rank=5,
        upgrade_at=100_000,
    ),
)
RECORDS = {record.name: record for record in _PUBLISHED}


def _extend(name: str, heads: int, **net: float) -> None:
    base = RECORDS[name]
    assert base.build is not None
    build: Callable[..., None] = base.build
    longer = f"{name}-{heads}l"
    RECORDS[longer] = replace(
        base,
        name=longer,
        build=partial(build, heads=heads),
        net={**base.net, **net},
        extends=name,
        rank=None,
    )


_extend("yolov3", heads=5)
_extend("yolov4-tiny", heads=3, width=608, height=608)
_extend("yolo-fastest", heads=3)
_extend("yolo-fastest-xl", heads=3)
MODELS = {name: record for name, record in sorted(RECORDS.items()) if record.build}


def model_cfg(
    name: str,
    classes: int,
    width: int | None = None,
    height: int | None = None,
    channels: int | None = None,
) -> str:
    """With Darknet's own recipe."""
    record = MODELS[name]
    builder = Builder(classes)
    assert record.build is not None
    record.build(builder)
    iterations = max(2000 * classes, 6000)  # Darknet's rule of thumb
    net = {
        "batch": 64,
        "subdivisions": 4,
        "width": 416,
        "height": 416,
        "channels": 3,
        "momentum": 0.9,
        "decay": 0.0005,
        "saturation": 1.5,
        "exposure": 1.5,
        "hue": 0.1,
        "mosaic": 0,
        "letter_box": None,
        "ema_alpha": None,
        "learning_rate": 0.001,
        "burn_in": 1000,
        "max_batches": iterations,
        "policy": "steps",
        "steps": listed((iterations * 8 // 10, iterations * 9 // 10)),
        "scales": "0.1,0.1",
        **record.net,
    }
    given = {"width": width, "height": height, "channels": channels}
    net |= {key: value for key, value in given.items() if value}
    heading = f"# darknetpy cfg {name} -classes {classes}\n"
    return "\n".join([heading, section("net", net), *builder.sections])
