"""Dividing an ONNX graph into its body, which becomes layers, and the decoding that follows."""

from collections.abc import Collection, Iterable

from onnx import AttributeProto, NodeProto

from darknetpy.conversion.onnx_file import OnnxFile
from darknetpy.conversion.order import postorder
from darknetpy.errors import FileError

# The heads' own arithmetic is not translated. The proof shows that our head does the same.
DECODING = (
    *("Add", "Sub", "Mul", "Div", "Pow", "Exp", "Sigmoid", "Softmax", "Conv", "MatMul"),
    *("Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Cast", "Identity"),
    *("Concat", "Split", "Slice", "Gather", "ScatterND", "ReduceSum"),
)
NO_ATTENTION = "That is attention, as in YOLOv10, YOLO11 and later. Use YOLOv8, YOLOv9 or YOLOX."
NO_NMS = "That selects boxes. Export the model again without nms=True or --end2end."
NO_INT8 = "The model is quantised. Export it again in fp32 or fp16."
ADVICE = {
    "MatMul": NO_ATTENTION,
    **dict.fromkeys(("NonMaxSuppression", "TopK", "EfficientNMS_TRT"), NO_NMS),
    **dict.fromkeys(("QuantizeLinear", "DynamicQuantizeLinear"), NO_INT8),
}
SUPPORTED = "convert takes the detectors of YOLOX, YOLOv5, YOLOv7, YOLOv8 and YOLOv9."


class Anatomy:
    """Only the nodes that depend on the image's pixels count. The others give constants."""

    def __init__(self, file: OnnxFile) -> None:
        self.file = file
        graph = file.model.graph
        self._makers = {name: node for node in graph.node for name in node.output if name}
        self.varying = {file.input}
        tensors = postorder([output.name for output in graph.output], self._sources)
        for name in tensors:
            if self.varying.intersection(self._sources(name)):
                self.varying.add(name)
        made = [name for name in tensors if name in self.varying and name != file.input]
        convolved = [name for name in made if self._is_layer_convolution(self._makers[name])]
        inner = set(
            postorder([x for name in convolved for x in self._sources(name)], self._sources)
        )
        # In the order in which the output joins them.
        self.last_convolutions = [name for name in convolved if name not in inner]
        inner.update(self.last_convolutions)
        self.body = self._nodes(name for name in made if name in inner)
        self.decoding = self._nodes(name for name in made if name not in inner)

    def check_operators(self, translated: Collection[str]) -> None:
        nested = AttributeProto.GRAPH, AttributeProto.GRAPHS
        nodes = self.file.model.graph.node
        refused = [
            *(node for node in self.body if node.op_type not in translated),
            *(node for node in self.decoding if node.op_type not in DECODING),
            *(node for node in nodes if any(x.type in nested for x in node.attribute)),
        ]
        if not refused:
            return
        kinds = [node.op_type for node in refused]
        chief = next((kind for kind in ADVICE if kind in kinds), kinds[0])
        others = ", ".join([kind for kind in dict.fromkeys(kinds) if kind != chief][:8])
        raise FileError(
            self.file.path,
            f"cannot convert {described(refused[kinds.index(chief)])}"
            f"{f', nor {others}' if others else ''}. {ADVICE.get(chief, SUPPORTED)}",
        )

    def _sources(self, name: str) -> list[str]:
        node = self._makers.get(name)
        return [] if node is None or node.op_type in ("Shape", "Size") else list(node.input)

    def _nodes(self, names: Iterable[str]) -> list[NodeProto]:
        return list({id(self._makers[name]): self._makers[name] for name in names}.values())

    def _is_layer_convolution(self, node: NodeProto) -> bool:
        """DFL takes the mean of its bins with a convolution too, just after their softmax."""
        if node.op_type != "Conv" or not node.input:
            return False
        for _ in range(2):
            source = self._makers.get(node.input[0])
            if source is None or source.op_type not in ("Transpose", "Softmax") or not source.input:
                break
            if source.op_type == "Softmax":
                return False
            node = source
        return True


def described(node: NodeProto) -> str:
    return f"the operator {node.op_type}" + (f" (node {node.name!r})" if node.name else "")
