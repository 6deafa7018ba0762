"""From an ONNX file to a proved cfg and weights, in memory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from darknetpy.conversion import proof
from darknetpy.conversion.anatomy import SUPPORTED, Anatomy
from darknetpy.conversion.batch_norm import normalised_network
from darknetpy.conversion.body import translate_body
from darknetpy.conversion.heads import KINDS, HeadKind
from darknetpy.conversion.heads.kind import Scale
from darknetpy.conversion.layers import UnsupportedError
from darknetpy.conversion.onnx_file import OnnxFile, read_onnx
from darknetpy.conversion.operators import OPERATORS
from darknetpy.conversion.pictures import dead_leaves
from darknetpy.conversion.reference import ReferenceRun, run_reference
from darknetpy.conversion.sections import Sections
from darknetpy.dataset.coco_names import COCO_NAMES
from darknetpy.errors import FileError
from darknetpy.formats.foreign import stored_licence, stored_names
from darknetpy.formats.licence import licence_line
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.inference.resize import Floats
from darknetpy.model.parameters import gather
from darknetpy.zoo.builder import section

# A short fine-tuning, for `train`. `fit` chooses its own.
TRAINING = {
    "batch": 16,
    "subdivisions": 1,
    "saturation": 1.5,
    "exposure": 1.5,
    "hue": 0.02,
    "adamw": 1,
    "learning_rate": 0.0005,
    "decay": 0.05,
    "burn_in": 100,
    "power": 1,
    "max_batches": 2000,
    "policy": "sgdr",
    "remeasure_bn": 48,
}


@dataclass(frozen=True)
class Converted:
    cfg: str
    graph: Graph
    values: Floats  # of its .weights file
    names: list[str]
    licence: str
    head: str  # whose kind of head it has
    difference: float  # from onnxruntime; see proof.difference
    notes: list[str]  # what had to be assumed


def convert_onnx(path: str, threads: int = 1) -> Converted:
    """`threads` are onnxruntime's."""
    return convert_file(read_onnx(path), threads)


def convert_file(file: OnnxFile, threads: int) -> Converted:
    try:
        return _convert(file, threads)
    except UnsupportedError as reason:
        raise FileError(file.path, f"cannot convert this, because {reason}. {SUPPORTED}") from None


def _convert(file: OnnxFile, threads: int) -> Converted:
    if file.model.producer_name == "darknetpy":
        problem = "darknetpy exported this. Use the cfg and weights that it was made from."
        raise FileError(file.path, problem)
    if (task := file.metadata.get("task", "detect")) != "detect":
        raise UnsupportedError(f"its task is {task!r}")
    anatomy = Anatomy(file)
    anatomy.check_operators(OPERATORS)
    image = dead_leaves(1, file.width, file.height, file.channels)[0] / np.float32(255)

    # Only a run shows the kind of head, and only that shows what pixels the file expects.
    reference = run_reference(anatomy, HeadKind.pixels.planes(image), threads)
    grids = _by_grid(reference)
    kind = KINDS[len(grids[0])]
    if kind.pixels != HeadKind.pixels:
        reference = run_reference(anatomy, kind.pixels.planes(image), threads)

    layers = translate_body(anatomy, reference, kind.pixels)
    scales = []
    for tensors in grids:
        logits = [reference.logits[name] for name in tensors]
        stride = file.width // logits[0].shape[2]
        scales.append(Scale([layers[name] for name in tensors], logits, stride))
    heads = kind(scales, reference.outputs)
    sections = Sections(heads.heads)

    notes: list[str] = []
    names, licence = _names(file, heads, notes), _licence(file, heads, notes)
    cfg = _cfg_text(file, licence, sections)
    graph = Cfg.parse(cfg, f"the cfg of {file.path}").graph()
    coarsest = max(scale.stride for scale in scales)
    network = normalised_network(graph, sections.convolutions, coarsest)

    difference = proof.difference(network, image, heads.predictions)
    if difference > proof.TOLERANCE:
        raise UnsupportedError(
            f"with the head of {kind.title}, its boxes and scores differ from onnxruntime's by "
            f"{difference:.2g}, where {proof.TOLERANCE} is allowed"
        )
    return Converted(cfg, graph, gather(network), names, licence, kind.title, difference, notes)


def _by_grid(reference: ReferenceRun) -> list[list[str]]:
    """The last convolutions' tensors, for each scale."""
    grids: dict[tuple[int, ...], list[str]] = {}
    for name, logits in reference.logits.items():
        grids.setdefault(logits.shape[1:], []).append(name)
    widths = {tuple(len(reference.logits[name]) for name in names) for names in grids.values()}
    if len(widths) != 1 or len(widths.pop()) not in KINDS:
        raise UnsupportedError("its last convolutions are not those of a detector's heads")
    return list(grids.values())


def _names(file: OnnxFile, heads: HeadKind, notes: list[str]) -> list[str]:
    names = stored_names(file.metadata)
    if names and len(names) == heads.classes:
        return names
    is_coco = heads.classes == len(COCO_NAMES)
    notes.append(
        f"the file does not name its {heads.classes} classes, so they "
        + ("have COCO's names." if is_coco else "are numbered.")
    )
    return list(COCO_NAMES if is_coco else map(str, range(heads.classes)))


def _licence(file: OnnxFile, heads: HeadKind, notes: list[str]) -> str:
    if stated := stored_licence(file.metadata):
        return stated
    notes.append(f"the file states no licence, so it is taken to have that of {heads.title}.")
    return heads.licence


def _cfg_text(file: OnnxFile, licence: str, sections: Sections) -> str:
    size = {"width": file.width, "height": file.height, "channels": file.channels}
    heading = f"# Converted from {Path(file.path).name!r}\n{licence_line(licence)}\n"
    return "\n".join([heading, section("net", size | {"letter_box": 1} | TRAINING), sections.text])
