"""The published detectors' layer graphs and head settings, so that their weights load."""

from typing import Any

from darknetpy.zoo.builder import Builder

V2_ANCHORS = "0.57273,0.677385 1.87446,2.06253 3.33843,5.47434 7.88282,3.52778 9.77052,9.16828"
V3_ANCHORS = "10,13 16,30 33,23 30,61 62,45 59,119 116,90 156,198 373,326"
V4_ANCHORS = "12,16 19,36 40,28 36,75 76,55 72,146 142,110 192,243 459,401"
TINY_ANCHORS = "10,14 23,27 37,58 81,82 135,169 344,319"
FASTEST_ANCHORS = "12,18 37,49 52,132 115,73 119,199 242,238"
FINE_ANCHORS = "5,6 8,12 14,9"

REGION: dict[str, Any] = {"bias_match": 1, "softmax": 1, "object_scale": 5, "thresh": 0.6}
V3_HEAD: dict[str, Any] = {"jitter": 0.3, "ignore_thresh": 0.7, "truth_thresh": 1, "random": 1}
CIOU_HEAD = V3_HEAD | {"iou_loss": "ciou", "iou_normalizer": 0.07, "nms_kind": "greedynms"}
SCALED_HEAD = CIOU_HEAD | {
    "jitter": 0.1,
    "resize": 1.5,
    "random": 0,
    "new_coords": 1,
    "scale_x_y": 2,
    "objectness_smooth": 1,
    "iou_thresh": 0.2,
    "iou_normalizer": 0.05,
    "cls_normalizer": 0.5,
    "nms_kind": "diounms",
    "max_delta": 2,
}


def _tiny_backbone(net: Builder) -> int:
    """Returns the layer at stride 16."""
    for filters in (16, 32, 64, 128, 256):
        lateral = net.conv(filters, 3)
        net.maxpool()
    net.conv(512, 3)
    net.maxpool(2, 1)
    net.conv(1024, 3)
    return lateral


def yolov2_tiny(net: Builder) -> None:
    _tiny_backbone(net)
    net.conv(512, 3)
    net.head(V2_ANCHORS, None, **REGION, rescore=0, jitter=0.2, random=1)


def yolov2(net: Builder) -> None:
    net.conv(32, 3)
    for filters, more in ((64, 0), (128, 2), (256, 2), (512, 4), (1024, 4)):
        fine = net.last
        net.maxpool()
        net.conv(filters, 3)
        net.alternate(filters // 2, more)
    net.conv(1024, 3)
    coarse = net.conv(1024, 3)
    net.route(fine)
    net.conv(64)
    net.route(net.add("reorg", stride=2), coarse)
    net.conv(1024, 3)
    net.head(V2_ANCHORS, None, **REGION, rescore=1, jitter=0.3, random=1)


def _residuals(net: Builder, narrow: int, wide: int, count: int) -> int:
    for _ in range(count):
        start = net.last
        net.conv(narrow)
        net.conv(wide, 3)
        net.shortcut(start)
    return net.last


def yolov3(net: Builder, spp: bool = False, heads: int = 3) -> None:
    net.conv(32, 3)
    stages = []
    for filters, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        net.conv(filters, 3, 2)
        stages.append(_residuals(net, filters // 2, filters, blocks))
    anchors = " ".join([*(f"{side},{side}" for side in range(4, 3 * heads - 5)), V3_ANCHORS])
    if spp:
        net.alternate(512, 3)
        net.pyramid(5, 9, 13)
    trunk = net.alternate(512, 3 if spp else 5)
    for level in range(heads):
        filters = 512 >> level
        if level:
            net.route(trunk)
            net.conv(max(filters, 128))
            net.route(net.upsample(), stages[-1 - level])
            trunk = net.alternate(filters, 5)
        net.conv(2 * filters, 3)
        net.head(anchors, 3 * (heads - 1 - level), **V3_HEAD)


def _tiny_heads(
    net: Builder, anchors: str, firsts: tuple[int, ...], laterals: list[int], keys: dict[str, Any]
) -> None:
    trunk = net.conv(256)
    net.conv(512, 3)
    net.head(anchors, firsts[0], **keys)
    for first, lateral, filters in zip(firsts[1:], laterals, (128, 64), strict=False):
        net.route(trunk)
        net.conv(filters)
        net.route(net.upsample(), lateral)
        trunk = net.conv(2 * filters, 3)
        net.head(anchors, first, **keys)


def yolov3_tiny(net: Builder) -> None:
    _tiny_heads(net, TINY_ANCHORS, (3, 0), [_tiny_backbone(net)], V3_HEAD)


def yolov4_tiny(net: Builder, heads: int = 2) -> None:
    net.conv(32, 3, 2)
    net.conv(64, 3, 2)
    laterals: list[int] = []
    for filters in (64, 128, 256):
        whole = net.conv(filters, 3)
        net.route(whole, groups=2, group_id=1)
        half = net.conv(filters // 2, 3)
        net.route(net.conv(filters // 2, 3), half)
        laterals.insert(0, net.conv(filters))
        net.route(whole, laterals[0])
        net.maxpool()
    net.conv(512, 3)
    # The published two-head net never uses its first anchor, and its weights depend on that.
    anchors, firsts = (TINY_ANCHORS, (3, 1)) if heads == 2 else (V4_ANCHORS, (6, 3, 0))
    keys = CIOU_HEAD | {"random": 0, "resize": 1.5, "scale_x_y": 1.05}
    _tiny_heads(net, anchors, firsts, laterals, keys)


def _fork(net: Builder, filters: int) -> int:
    """Two 1x1 convolutions of the last layer. Returns the first, which bypasses what follows."""
    bypass = net.conv(filters)
    net.route(bypass - 1)
    net.conv(filters)
    return bypass


def _csp_darknet(net: Builder, plain_start: bool = False) -> list[int]:
    net.activation = "mish"
    net.conv(32, 3)
    stages: list[int] = []
    for filters, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        branch = max(filters // 2, 64)
        net.conv(filters, 3, 2)
        if plain_start and not stages:
            stages.append(_residuals(net, filters // 2, filters, blocks))
            continue
        bypass = _fork(net, branch)
        _residuals(net, filters // 2, branch, blocks)
        net.route(net.conv(branch), bypass)
        stages.append(net.conv(filters))
    return stages


def _lateral(net: Builder, filters: int, stage: int) -> None:
    """Joins the last layer, upsampled, to a finer stage."""
    net.conv(filters)
    coarse = net.upsample()
    net.route(stage)
    net.route(net.conv(filters), coarse)


def yolov4(net: Builder) -> None:
    stages = _csp_darknet(net)
    net.activation = "leaky"
    net.alternate(512, 3)
    net.pyramid(5, 9, 13)
    trunks = [net.alternate(512, 3)]
    for filters, stage in ((256, stages[3]), (128, stages[2])):
        _lateral(net, filters, stage)
        trunks.insert(0, net.alternate(filters, 5))
    trunk = trunks[0]
    for level, scale in enumerate((1.2, 1.1, 1.05)):
        filters = 128 << level
        if level:
            net.route(trunk)
            net.route(net.conv(filters, 3, 2), trunks[level])
            trunk = net.alternate(filters, 5)
        net.conv(2 * filters, 3)
        net.head(V4_ANCHORS, 3 * level, **CIOU_HEAD, scale_x_y=scale, iou_thresh=0.213, max_delta=5)


def _csp_neck(net: Builder, filters: int) -> int:
    net.conv(filters)
    bypass = _fork(net, filters)
    for size in (3, 1, 3):
        net.conv(filters, size)
    net.route(net.last, bypass)
    return net.conv(filters)


def yolov4_csp(net: Builder) -> None:
    stages = _csp_darknet(net, plain_start=True)
    bypass = _fork(net, 512)
    net.conv(512, 3)
    net.conv(512)
    net.pyramid(5, 9, 13)
    net.conv(512)
    net.route(net.conv(512, 3), bypass)
    trunks = [net.conv(512)]
    for filters, stage in ((256, stages[3]), (128, stages[2])):
        _lateral(net, filters, stage)
        trunks.insert(0, _csp_neck(net, filters))
    trunk = trunks[0]
    for level, (smooth, weight, limit) in enumerate(((0, 4, 5), (1, 1, 5), (1, 0.4, 2))):
        keys = {"objectness_smooth": smooth, "obj_normalizer": weight, "max_delta": limit}
        filters = 128 << level
        if level:
            net.route(trunk)
            net.route(net.conv(filters, 3, 2), trunks[level])
            trunk = _csp_neck(net, filters)
        net.conv(2 * filters, 3)
        net.head(V4_ANCHORS, 3 * level, **SCALED_HEAD | keys)


def _elan(net: Builder, filters: int) -> int:
    branches = [_fork(net, filters), net.last, net.conv(filters, 3), net.conv(filters, 3)]
    net.route(*branches)
    return net.conv(2 * filters)


def yolov7_tiny(net: Builder) -> None:
    net.conv(32, 3, 2)
    net.conv(64, 3, 2)
    stages = [_elan(net, 32)]
    for filters in (64, 128, 256):
        net.maxpool()
        stages.append(_elan(net, filters))
    bypass = _fork(net, 256)
    net.pyramid(5, 9, 13)
    net.route(bypass, net.conv(256))
    trunks = [net.conv(256)]
    for filters, stage in ((128, stages[2]), (64, stages[1])):
        _lateral(net, filters, stage)
        trunks.insert(0, _elan(net, filters // 2))
    for level in (1, 2):
        net.route(net.conv(64 << level, 3, 2), trunks[level])
        trunks[level] = _elan(net, 32 << level)
    for level, trunk in enumerate(trunks):
        net.route(trunk)
        net.conv(128 << level, 3)
        net.head(V3_ANCHORS, 3 * level, **SCALED_HEAD)


def _separable(net: Builder, wide: int, out: int, size: int, stride: int = 1) -> int:
    net.conv(wide, size, stride, depthwise=True)
    return net.conv(out, linear=True)


def yolo_fastest(net: Builder, xl: bool = False, heads: int = 2) -> None:
    """The xl net's backbone is twice as wide. A third head is ours, and comes after the others."""
    factor = 2 if xl else 1
    wide = 8 * factor
    net.conv(wide, 3, 2)
    stages = []
    # Each stage: its stride, its width, its residual blocks' expanded width, and their number.
    plan = (
        (1, 4, 8, 1),
        (2, 8, 32, 2),
        (2, 8, 48, 2),
        (1, 16, 96, 4),
        (2, 24, 136, 4),
        (2, 48, 224, 5),
    )
    for stride, filters, expanded, blocks in plan:
        filters *= factor
        expanded *= factor
        net.conv(wide)
        start = _separable(net, wide, filters, 3, stride)
        for _ in range(blocks):
            net.conv(expanded)
            _separable(net, expanded, filters, 3)
            net.add("dropout", probability=0.2 if xl else 0.15)
            start = net.shortcut(start)
        stages.append(start)
        wide = max(expanded, 24 * factor)
    keys = CIOU_HEAD | {"jitter": 0.15, "ignore_thresh": 0.5, "random": 0, "iou_thresh": 0.213}
    anchors = FASTEST_ANCHORS if heads == 2 else f"{FINE_ANCHORS} {FASTEST_ANCHORS}"

    def branch(filters: int, first: int) -> int:
        for _ in range(2):
            features = _separable(net, filters, filters, 5)
        net.head(anchors, first, **keys, max_delta=1)
        return features

    net.pyramid(3, 5, 9)
    trunk = net.conv(96)
    branch(96, 3 * heads - 3)
    net.route(trunk)
    net.route(net.upsample(), stages[-2])
    middle = branch(96 + 24 * factor, 3 * heads - 6)
    if heads == 3:
        net.route(middle)
        net.conv(48 * factor)
        net.route(net.upsample(), stages[-3])
        net.conv(48 * factor)
        branch(48 * factor, 0)
