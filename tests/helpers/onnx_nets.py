"""Tiny detectors as ONNX graphs, shaped as other trainers' exporters write theirs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTH, HEIGHT, STRIDES = 64, 32, (8, 16)
CELLS = [WIDTH * HEIGHT // stride**2 for stride in STRIDES]
ANCHORS = [[[10, 13], [16.5, 30]], [[33, 23], [30, 61]]]
END = 2**63 - 1


class Net:
    def __init__(self, dtype=np.float32):
        self.dtype, self.nodes, self.constants = dtype, [], []
        self.random = np.random.default_rng(0)

    def op(self, kind, *inputs, outputs=1, **attributes):
        names = [f"{kind}{len(self.nodes)}_{number}" for number in range(outputs)]
        inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(kind, inputs, names, names[0], **attributes))
        return names if outputs > 1 else names[0]

    def constant(self, values):
        values = np.asarray(values)
        values = values.astype(np.int64 if values.dtype.kind == "i" else self.dtype)
        self.constants.append(numpy_helper.from_array(values, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def conv(self, x, channels, filters, size=1, stride=1, group=1, gain=1.5):
        shape = filters, channels // group, size, size
        weights = self.random.normal(0, gain / np.prod(shape[1:]) ** 0.5, shape)
        settings = {"strides": [stride] * 2, "pads": [size // 2] * 4, "group": group}
        return self.op("Conv", x, weights, self.random.normal(0, 0.3, filters), **settings)

    def silu(self, *arguments, **settings):
        x = self.conv(*arguments, **settings)
        return self.op("Mul", x, self.op("Sigmoid", x))

    def join(self, *parts, axis=1):
        return self.op("Concat", *parts, axis=axis)

    def pool(self, x, size, stride=1):
        pads = [size // 2] * 4
        return self.op("MaxPool", x, kernel_shape=[size] * 2, strides=[stride] * 2, pads=pads)

    def upsample(self, x):
        return self.op("Resize", x, "", np.array([1.0, 1, 2, 2]), mode="nearest")

    def model(self, output, shape=(1, 3, HEIGHT, WIDTH), **metadata):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        ends = [
            [helper.make_tensor_value_info(x, kind, y)]
            for x, y in (("images", shape), (output, None))
        ]
        graph = helper.make_graph(self.nodes, "net", *ends, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        helper.set_model_props(model, metadata)
        return model


def split_block(net, x):
    a, b = net.op("Split", net.silu(x, 8, 8), [4, 4], axis=1, outputs=2)
    return net.silu(net.join(a, b, net.op("Add", b, net.silu(b, 4, 4, 3))), 12, 8)


def body(net, block=split_block, stem=None):
    """Two feature maps of 8 channels."""
    x = stem or net.silu("images", 3, 8, 3, 2)
    fine = block(net, net.silu(net.silu(x, 8, 8, 3, 2, group=8), 8, 8, 3, 2))
    x = net.silu(fine, 8, 8, 3, 2)
    coarse = net.silu(net.join(x, net.pool(x, 3), net.pool(x, 5)), 24, 8)
    return net.silu(net.join(net.upsample(coarse), fine), 16, 8), coarse


def corners(stride):
    """Of each cell, as rows of x and y."""
    return np.indices((HEIGHT // stride, WIDTH // stride))[::-1].reshape(2, -1).astype(float)


def dfl(net, block=split_block, classes=3, bins=4, centre=0.5):
    levels = [
        net.join(*(net.conv(net.silu(x, 8, 8), 8, width) for width in (4 * bins, classes)))
        for x in body(net, block)
    ]
    flat = net.join(*(net.op("Reshape", x, [0, 0, -1]) for x in levels), axis=2)
    box, scores = net.op("Split", flat, [4 * bins, classes], axis=1, outputs=2)
    box = net.op("Transpose", net.op("Reshape", box, [0, 4, bins, -1]), perm=[0, 2, 1, 3])
    box = net.op("Conv", net.op("Softmax", box, axis=1), np.arange(bins * 1.0).reshape(1, -1, 1, 1))
    near, far = net.op("Split", net.op("Reshape", box, [0, 4, -1]), [2, 2], axis=1, outputs=2)
    centres = np.hstack([corners(stride) for stride in STRIDES]) + centre
    middle = net.op("Add", net.op("Div", net.op("Sub", far, near), 2.0), centres)
    box = net.join(middle, net.op("Add", near, far))
    box = net.op("Mul", box, np.repeat(STRIDES, CELLS) * 1.0)
    return net.join(box, net.op("Sigmoid", scores))


def yolox(net, classes=3, decodes=False):
    phases = (0, 0), (1, 0), (0, 1), (1, 1)
    focus = net.join(*(net.op("Slice", "images", x, [END] * 2, [2, 3], [2, 2]) for x in phases))
    levels = []
    for x in body(net, stem=net.silu(focus, 12, 8, 3, gain=0.01)):
        tower = net.silu(x, 8, 8)
        scores = net.conv(tower, 8, 1), net.conv(net.silu(x, 8, 8), 8, classes)
        level = net.join(net.conv(tower, 8, 4), *(net.op("Sigmoid", y) for y in scores))
        levels.append(net.op("Reshape", level, [0, 0, -1]))
    flat = net.join(*levels, axis=2)
    if decodes:
        xy, wh, scores = net.op("Split", flat, [2, 2, 1 + classes], axis=1, outputs=3)
        xy = net.op("Add", xy, np.hstack([corners(stride) for stride in STRIDES]))
        box = net.op("Mul", net.join(xy, net.op("Exp", wh)), np.repeat(STRIDES, CELLS) * 1.0)
        flat = net.join(box, scores)
    return net.op("Transpose", flat, perm=[0, 2, 1])


def anchored(net, classes=3):
    levels = []
    for x, stride, anchors in zip(body(net), STRIDES, ANCHORS, strict=True):
        x = net.op("Reshape", net.conv(x, 8, 2 * (5 + classes)), [0, 2, 5 + classes, -1])
        x = net.op("Sigmoid", net.op("Transpose", x, perm=[0, 1, 3, 2]))
        xy, wh, scores = net.op("Split", x, [2, 2, 1 + classes], axis=3, outputs=3)
        xy = net.op(
            "Mul", net.op("Add", net.op("Mul", xy, 2.0), corners(stride).T - 0.5), stride * 1.0
        )
        wh = net.op("Mul", net.op("Mul", wh, wh), 4.0 * np.array(anchors)[:, None])
        levels.append(net.op("Reshape", net.join(xy, wh, scores, axis=3), [0, -1, 5 + classes]))
    return net.join(*levels)


def save(path, head=dfl, dtype=np.float32, shape=(1, 3, HEIGHT, WIDTH), metadata=None, **settings):
    net = Net(dtype)
    onnx.save(net.model(head(net, **settings), shape, **(metadata or {})), path)
    return str(path)
