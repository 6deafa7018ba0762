"""One run of the file in onnxruntime, which gives its constants, its shapes and its answer."""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from darknetpy.conversion.anatomy import Anatomy
from darknetpy.conversion.onnx_file import damaged
from darknetpy.errors import FileError
from darknetpy.inference.exports.packages import import_package
from darknetpy.inference.resize import Floats


class ReferenceRun(NamedTuple):
    outputs: list[Floats]  # for one image
    logits: dict[str, Floats]  # of the last convolutions, likewise
    constants: dict[str, NDArray[Any]]  # that the body reads, however the file works them out
    shapes: dict[str, tuple[int, ...]]  # of the body's tensors


def run_reference(anatomy: Anatomy, planes: Floats, threads: int) -> ReferenceRun:
    """`planes` is channels x height x width, in the file's own colours and range."""
    file = anatomy.file
    outputs = [output.name for output in file.model.graph.output]
    read = {name for node in anatomy.body for name in node.input if name}
    constants = sorted(read - anatomy.varying)
    shaped = [file.input, *(name for node in anatomy.body for name in node.output if name)]

    model = onnx.ModelProto()
    model.CopyFrom(file.model)
    shape_names = {name: f"shape of {name}" for name in shaped}
    model.graph.node.extend(
        onnx.helper.make_node("Shape", [x], [y]) for x, y in shape_names.items()
    )
    names = [*outputs, *anatomy.last_convolutions, *constants, *shape_names.values()]
    names = list(dict.fromkeys(names))
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)

    onnxruntime = import_package("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        providers = ["CPUExecutionProvider"]
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
        results = session.run(names, {file.input: np.stack([planes] * file.batch)})
    except Exception as error:  # its errors have no common base
        raise damaged(file.path, error, "onnxruntime cannot run the model") from error
    values = dict(zip(names, results, strict=True))
    if not all(
        np.isfinite(values[name]).all() for name in (*constants, *anatomy.last_convolutions)
    ):
        problem = "its weights hold or give NaN or infinity. Export an earlier checkpoint."
        raise FileError(file.path, problem)
    return ReferenceRun(
        [values[name][0] for name in outputs if np.ndim(values[name]) > 1],
        {name: values[name][0] for name in anatomy.last_convolutions},
        {name: values[name] for name in constants},
        {name: tuple(values[shape].tolist()) for name, shape in shape_names.items()},
    )
