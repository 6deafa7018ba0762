"""Each activation as ONNX operators."""

from collections.abc import Callable

from darknetpy.exporters.nodes import Value


def _bent(x: Value, low: float, high: float, inner: float, outer: float) -> Value:
    """Through 0, with one slope from `low` to `high` and another outside."""
    return x.op("Clip", low, high) * (inner - outer) + x * outer


def _stair(x: Value) -> Value:
    pairs = (x * 0.5).op("Floor")
    return pairs + (x - pairs * 2 - 1).op("Relu")


def _hard_mish(x: Value) -> Value:
    return x * x.op("HardSigmoid", alpha=0.5, beta=1.0)


def _shares(parts: Value, extra: Value | float) -> Value:
    return parts / (parts.op("ReduceSum", parts.integers(1)) + extra)


def _softmax(x: Value, from_largest: bool) -> Value:
    top = x.op("ReduceMax", axes=[1])
    return _shares((x - top).op("Exp"), 1e-4 if from_largest else (top * -1).op("Exp") * 1e-4)


ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "linear": lambda x: x,
    "leaky": lambda x: x.op("LeakyRelu", alpha=0.1),
    "revleaky": lambda x: x.op("LeakyRelu", alpha=0.1),
    "relie": lambda x: x.op("LeakyRelu", alpha=0.01),
    "ramp": lambda x: x.op("Relu") + x * 0.1,
    "relu": lambda x: x.op("Relu"),
    "relu6": lambda x: x.op("Clip", 0, 6),
    "hardtan": lambda x: x.op("Clip", -1, 1),
    "lhtan": lambda x: _bent(x, 0, 1, 1, 0.001),
    "plse": lambda x: _bent(x, -4, 4, 0.125, 0.01) + 0.5,
    "stair": _stair,
    "logistic": lambda x: x.op("Sigmoid"),
    "loggy": lambda x: (x * 0.5).op("Tanh"),
    "tanh": lambda x: x.op("Tanh"),
    "elu": lambda x: x.op("Elu", alpha=1.0),
    "selu": lambda x: x.op("Elu", alpha=1.6732) * 1.0507,
    "gelu": lambda x: x * (x * (x * x * (2 * 0.035677) + 2 * 0.797885)).op("Sigmoid"),
    "swish": lambda x: x * x.op("Sigmoid"),
    "mish": lambda x: x * x.op("Softplus").op("Tanh"),
    "hard_mish": _hard_mish,
    "normalize_channels": lambda x: _shares(x.op("Relu"), 1e-4),
    "normalize_channels_softmax": lambda x: _softmax(x, from_largest=False),
    "normalize_channels_softmax_maxval": lambda x: _softmax(x, from_largest=True),
}
