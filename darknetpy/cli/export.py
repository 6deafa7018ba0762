"""darknetpy export"""

import importlib.util
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import read_names
from darknetpy.cli.commands.deployment import MOST_CANDIDATES
from darknetpy.cli.inputs import output_file, read_data, read_graph
from darknetpy.dataset.lists import ImageLists
from darknetpy.errors import DarknetError, FileError, UsageError
from darknetpy.exporters import wheel
from darknetpy.exporters.formats import FORMATS, Format
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import OutputKind, starting
from darknetpy.graph.graph import Graph

if TYPE_CHECKING:
    from onnx import ModelProto

    from darknetpy.exporters.job import Figures

CANDIDATES = 512
TENSORRT_TOP_K = 3840
MOST_INT8_LOSS = 0.01
WHEEL = OutputKind("a wheel", starting(rb"PK"))
REFUSALS = {
    "nms": "cannot load NMS within a model. Leave out -nms: Detector does NMS itself",
    "dynamic": "takes one image at a time. Leave out -dynamic",
    "fp16": "is written in fp32 only. Leave out -fp16",
    "int8": "is not written in int8. For that, use -format onnx or -format openvino",
}


def run(values: Namespace) -> None:
    name, out = _format_and_file(values)
    target = FORMATS[name]
    _check_flags(values, name, target)
    graph = read_graph(values, training=False)
    data = read_data(values) if values.data else None
    names = read_names(values.names, graph)
    if data and not values.names:
        names = data.names(len(names), graph.last_head.classes_place)
    files = [out, *(out.with_suffix(suffix) for suffix in target.suffixes[1:])]
    _prepare_files(values, files, target)
    lists = None
    if data:
        project = ImageLists(data, len(names), graph.last_head.classes_place)
        lists = project.training() if values.int8 else None, project.validation()
        project.settle(values.skip_bad)

    from darknetpy.exporters.job import ExportData, ExportJob
    from darknetpy.exporters.model import Options
    from darknetpy.ops.devices import Hardware, choose_backend

    backend = choose_backend(Hardware(-1, values.threads, "fp32", "auto"), training=False)
    job = ExportJob(graph, values.weights, names, ExportData(*lists) if lists else None, backend)
    candidates = (values.candidates or CANDIDATES) if values.nms else None
    options = Options(values.fp16, values.dynamic, candidates)
    model = job.write(out, target, options, values.int8)
    size = sum(file.stat().st_size for file in files)
    progress.say(f"Wrote {', '.join(map(str, files))} ({size / 1e6:.1f} MB).")
    _describe(model, graph, name)
    if values.wheel:
        path = out.with_name(wheel.FILE_NAME)
        write_atomically(path, wheel.wheel_bytes())
        progress.say(f"Wrote {path}, which runs the model where darknetpy is not installed.")
    if lists:
        ours, theirs = job.figures(files)
        _show_figures(ours, theirs)
        if candidates:
            _judge_candidates(candidates, job.crowds())
        if values.int8:
            _judge_int8(ours, theirs, job.float_milliseconds(target, options))
    if (candidates or 0) > TENSORRT_TOP_K:
        progress.notice(f"TensorRT loads no model with over {TENSORRT_TOP_K:,} -candidates.")
    if graph.net.box_voting > 1 and not values.nms:
        progress.notice(
            "the model's threshold is for scores after box voting, which Detector does. Another "
            "program needs a higher one, or an export with -nms."
        )
    if not (values.names or values.data):
        progress.notice("the classes are named by their numbers. Add -names FILE for your own.")


def _format_and_file(values: Namespace) -> tuple[str, Path]:
    by_suffix = {target.suffixes[0]: name for name, target in FORMATS.items()}
    name = values.format or by_suffix.get(Path(values.out or "").suffix.lower(), "onnx")
    suffix = FORMATS[name].suffixes[0]
    middle = f".{name}" if FORMATS[name].suffixes[1:] else ""  # formats share .bin and .json
    out = Path(values.out or f"{Path(values.weights).stem}{middle}{suffix}")
    if out.suffix.lower() != suffix:
        raise UsageError(
            f"-out must end in {suffix}, as in -out model{suffix}, and {out} does not."
        )
    return name, out


def _check_flags(values: Namespace, name: str, target: Format) -> None:
    if values.candidates and not values.nms:
        raise UsageError("-candidates is a setting of NMS. Add -nms, or leave it out.")
    for flag, reason in REFUSALS.items():
        if getattr(values, flag) and flag not in target.takes:
            raise UsageError(f"-format {name} {reason}.")
    if values.int8 and (values.fp16 or not values.data):
        raise UsageError("-int8 needs -data obj.data, to calibrate on, and does not go with -fp16.")
    needs_runtime = values.int8 or (values.data and name == "onnx")
    packages = [*target.packages, *(["onnxruntime"] if needs_runtime else [])]
    if missing := [x for x in packages if importlib.util.find_spec(x) is None]:
        raise DarknetError(
            f"export needs the {missing[0]} package, which is in the extra darknetpy[{name}]. "
            f"Install it with: pip install {' '.join(missing)}"
        )


def _prepare_files(values: Namespace, files: list[Path], target: Format) -> None:
    first, *others = files
    output_file(values, first, target.kind)
    for file in others:
        if file.exists() and not first.exists():
            problem = f"the export needs this name, for a part of {first}. Give -out another."
            raise FileError(str(file), problem)
    if values.wheel:
        output_file(values, first.with_name(wheel.FILE_NAME), WHEEL)


def _describe(model: "ModelProto", graph: Graph, name: str) -> None:
    for kind, tensors in ("input", model.graph.input), ("output", model.graph.output):
        for number, tensor in enumerate(tensors):
            sides = [side.dim_param or side.dim_value for side in tensor.type.tensor_type.shape.dim]
            if (name, kind) == ("litert", "input"):
                sides.append(sides.pop(1))
            blob = f" ({kind.removesuffix('put')}{number})" if name == "ncnn" else ""
            progress.say(f" {kind:<7}{tensor.name}{blob}: {' x '.join(map(str, sides))}")
    if graph.net.tile:
        progress.say("It takes one window of an image at a time, and Detector slides it.")
    if graph.net.pixel_range:
        low, high = graph.net.pixel_range
        progress.say(
            f"For images of more than 8 bits, its inputs 0 and 1 stand for {low:.12g} and "
            f"{high:.12g}. The metadata has these as pixel_range."
        )


def _show_figures(*rows: "Figures") -> None:
    progress.say(f"{'mAP@0.5':>9}{'MB':>8}{'ms a frame':>12}")
    for row in rows:
        progress.say(
            f"{100 * row.map:9.2f}{row.bytes / 1e6:8.2f}{row.milliseconds:12.1f}  {row.title}"
        )


def _judge_candidates(candidates: int, crowds: list[int]) -> None:
    if crowded := sum(crowd > candidates for crowd in crowds):
        most = max(crowds)
        fix = f"Add -candidates {most}, which is slower, or leave"
        if most > MOST_CANDIDATES:
            fix = "Leave"
        progress.warn(
            f"NMS takes {candidates:,} boxes, too few for {crowded:,} of the {len(crowds):,} "
            f"validation images, so the export can miss objects. {fix} out -nms."
        )


def _judge_int8(ours: "Figures", theirs: "Figures", float_milliseconds: float) -> None:
    if ours.map - theirs.map > MOST_INT8_LOSS:
        progress.warn(f"int8 has cost {100 * (ours.map - theirs.map):.1f} points of mAP.")
    if theirs.milliseconds > 0.95 * float_milliseconds:
        progress.warn(
            f"int8 is no faster here than the float export's {float_milliseconds:.1f} ms."
        )
    else:
        progress.say(f"The float export takes {float_milliseconds:.1f} ms.")
