"""Each activation as ONNX operators."""

from collections.abc import Callable

from darknetpy.export.nodes import Value


def _bent(x: Value, low: float, high: float, inner: float, outer: float) -> Value:
    """Through 0, with one slope from `low` to `high` and another outside."""
    return x.op("Clip", low, high) * (inner - outer) + x * outer


def _stair(x: Value) -> Value:
    pairs = (x * 0.5).op("Floor")
    return pairs + (x - pairs * 2 - 1).op("Relu")


def _hard_mish(x: Value) -> Value:
    return x * x.op("HardSigmoid", alpha=0.5, beta=1.0)


def _share(x: Value) -> Value:
    return x / (x.op("ReduceSum", x.integers(1)) + 1e-4)


def _share_below_top(x: Value) -> Value:
    return _share((x - x.op("ReduceMax", axes=[1])).op("Exp"))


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
    "normalize_channels": lambda x: _share(x.op("Relu")),
    # exp overflows half precision from 11 up.
    "normalize_channels_softmax": lambda x: _share(x.cast("float32").op("Exp")).cast(x.dtype),
    "normalize_channels_softmax_maxval": _share_below_top,
}
