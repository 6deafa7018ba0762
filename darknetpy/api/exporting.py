"""Writing a trained model for another runtime."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, as_text, read_data, read_names
from darknetpy.api.models import ModelName, StoredModel, read_model
from darknetpy.dataset.files import project_files
from darknetpy.dataset.lists import ImageLists
from darknetpy.errors import FileError, UsageError
from darknetpy.exporters import wheel as device_wheel
from darknetpy.exporters.darknet import files as darknet
from darknetpy.exporters.formats import FORMATS, MOST_CANDIDATES, REFUSALS, WHEEL
from darknetpy.exporters.results import ExportResult
from darknetpy.exporters.staging import keep, staging_beside
from darknetpy.formats.datafile import PROJECT_MARK, DataFile, project_names
from darknetpy.formats.outputs import is_among, prepare_output
from darknetpy.graph.graph import Graph, load_graph
from darknetpy.inference.classes import class_map
from darknetpy.inference.exports.packages import require_packages

if TYPE_CHECKING:
    from darknetpy.exporters.job import ExportData

TENSORRT_TOP_K = 3840
MOST_INT8_LOSS = 0.01


def export(
    model: ModelName,
    weights: PathLike | None = None,
    *,
    out: PathLike | None = None,
    format: str | None = None,
    data: PathLike | None = None,
    names: PathLike | Sequence[str] | None = None,
    nms: bool = False,
    candidates: int | None = None,
    fp16: bool = False,
    dynamic: bool = False,
    int8: bool = False,
    wheel: bool = False,
    skip_bad: bool = False,
    threads: int | None = None,
    overrides: Overrides | None = None,
    verbose: bool = False,
) -> ExportResult:
    """Writes a project's model, or a cfg with its weights, once the export gives the same boxes.

    `format` is "onnx", "ncnn", "openvino", "litert" or "darknet", by default that of `out`.
    `data`, which a project brings itself, names the classes, sizes NMS, calibrates int8, and
    scores the export beside the original.
    """
    with progress.quiet(not verbose):
        format = _format_of(format, out)
        asked = {"nms": nms, "dynamic": dynamic, "fp16": fp16, "int8": int8, "wheel": wheel}
        _check_options(format, asked, candidates)
        stored = read_model(model, weights, overrides, threads)
        graph, weights = stored.network()
        folder = Path(stored.path).parent
        if nms and not (data or stored.data or candidates) and (folder / PROJECT_MARK).is_file():
            data = folder  # whose images say how many boxes NMS must take
        file = stored.data if data is None else read_data(data)
        if int8 and (fp16 or not file):
            raise UsageError("-int8 needs -data, to calibrate on, and does not go with -fp16.")
        own_names = _names_of(stored, names, file)
        files = _files_of(format, out, weights)
        _prepare_files(format, files, list(_inputs(stored, names, file)), wheel)

        from darknetpy.api.compute import backend_for, parse_hardware
        from darknetpy.exporters.job import ExportJob
        from darknetpy.exporters.model import OnnxOptions

        lists = _read_lists(file, own_names, stored, int8, skip_bad) if file else None
        if format == "darknet":
            if graph.net.tile and lists:
                graph = _for_whole_images(graph, overrides, lists)
            darknet.check_runs_in_darknet(graph)
        with backend_for(parse_hardware("cpu", threads, "fp32", "auto"), training=False) as backend:
            job = ExportJob(graph, weights, own_names, lists, backend)
            stored.require_unchanged()
            if format == "darknet":
                has_thresh = "detect_thresh" in as_text(overrides)
                result = job.write_darknet(files, graph.net.detect_thresh if has_thresh else None)
            else:
                options = OnnxOptions(fp16, dynamic, job.candidates(candidates) if nms else None)
                result = job.write(format, files, options, int8)
        if wheel:
            result = replace(result, wheel=_write_wheel(files[0].with_name(device_wheel.FILE_NAME)))
        _warn_of_int8(result)
        for text in _notices(result, graph, has_names=bool(names or file or stored.own_names)):
            progress.notice(text)
        return result


def _format_of(name: str | None, out: PathLike | None) -> str:
    by_suffix = {target.suffixes[0]: name for name, target in FORMATS.items()}
    if name is not None and name not in FORMATS:
        raise UsageError(f"format must be {' or '.join(FORMATS)}, not {name!r}.")
    return name or by_suffix.get(Path(out or "").suffix.lower(), "onnx")


def _check_options(format: str, asked: dict[str, bool], candidates: int | None) -> None:
    if candidates is not None and not asked["nms"]:
        raise UsageError("-candidates is a setting of NMS. Add -nms, or leave it out.")
    if candidates is not None and not 1 <= candidates <= MOST_CANDIDATES:
        raise UsageError(f"candidates must be from 1 to {MOST_CANDIDATES}.")
    for option, is_asked in asked.items():
        if is_asked and option not in FORMATS[format].takes:
            raise UsageError(f"-format {format} {REFUSALS[option]}.")
    require_packages(FORMATS[format].packages)


def _names_of(
    stored: StoredModel, given: PathLike | Sequence[str] | None, data: DataFile | None
) -> list[str]:
    """The data may rename the model's classes, but not move them."""
    if given is not None:
        return read_names(given, stored.network()[0])
    if data is None:
        return stored.names
    if stored.own_names is None:
        return data.names(stored.classes, stored.place)
    listed = project_names(data)
    with progress.quiet():
        is_renaming = class_map(stored.names, listed, stored.path, may_rename=True).changes_nothing
    return listed if is_renaming else stored.names


def _files_of(format: str, out: PathLike | None, weights: str) -> list[Path]:
    suffix, *others = FORMATS[format].suffixes
    middle = f".{format}" if others else ""  # formats share .bin, .json and .weights
    first = Path(out or f"{Path(weights).stem}{middle}{suffix}")
    if first.suffix.lower() != suffix:
        raise UsageError(f"-out must end in {suffix} for this format, and {first} does not.")
    return [first, *map(first.with_suffix, others)]


def _inputs(
    stored: StoredModel, names: PathLike | Sequence[str] | None, data: DataFile | None
) -> Iterator[PathLike]:
    yield from (stored.path, stored.network()[1])
    yield from [names] if isinstance(names, str | os.PathLike) else []
    yield from project_files(data) if data else []


def _prepare_files(format: str, files: list[Path], inputs: list[PathLike], wheel: bool) -> None:
    first, *others = files
    for file in others:
        if file.exists() and (not first.exists() or is_among(file, inputs)):
            problem = f"the export needs this name, for a part of {first}. Give -out another."
            raise FileError(str(file), problem)
    prepare_output(first, FORMATS[format].kind, inputs)
    if wheel:
        prepare_output(first.with_name(device_wheel.FILE_NAME), WHEEL, inputs)


def _read_lists(
    data: DataFile, names: list[str], stored: StoredModel, int8: bool, skip_bad: bool
) -> "ExportData":
    from darknetpy.exporters.job import ExportData

    classes = class_map(names, project_names(data), stored.path, may_rename=True)
    lists = ImageLists(data, classes.classes, stored.place)
    found = ExportData(lists.training() if int8 else None, lists.validation(), classes)
    lists.settle(skip_bad)
    return found


def _for_whole_images(graph: Graph, overrides: Overrides | None, lists: "ExportData") -> Graph:
    """A tiled model at the size of a usual image, so that objects keep their size in pixels."""
    sizes = lists.valid.truths.sizes
    assert sizes is not None
    step = max(graph.net.width // graph.shapes[head.index].width for head in graph.heads)
    step = max(step, darknet.SIDE_STEP)
    width, height = (np.ceil(np.median(sizes, axis=0) / step) * step).astype(int).tolist()
    keys = {"width": width, "height": height, "letter_box": True, **(overrides or {}), "tile": 0}
    graph = load_graph(graph.path, as_text(keys))
    size = f"{graph.net.width} x {graph.net.height}"
    progress.notice(f"Darknet cannot slide windows, so the export takes a whole image, at {size}.")
    return graph


def _write_wheel(path: Path) -> Path:
    with staging_beside(path) as folder:
        keep(device_wheel.build_wheel(folder), path)
    return path


def _warn_of_int8(result: ExportResult) -> None:
    if not (result.float_milliseconds and result.original and result.exported):
        return
    if (loss := result.original.map - result.exported.map) > MOST_INT8_LOSS:
        progress.warn(f"int8 has cost {100 * loss:.1f} points of mAP.")
    if result.exported.milliseconds > 0.95 * result.float_milliseconds:
        progress.warn("int8 is no faster here than the float export.")


def _notices(result: ExportResult, graph: Graph, has_names: bool) -> Iterator[str]:
    is_darknet, has_data = result.format == "darknet", result.original is not None
    if is_darknet:
        yield from darknet.limitations(graph)
    candidates = result.metadata.get("nms_candidates")
    if isinstance(candidates, int) and not has_data:
        yield (
            f"only an image's best {candidates:,} boxes enter NMS, so a crowded one would lose "
            "objects. Add -data, to size that for your images."
        )
    if isinstance(candidates, int) and candidates > TENSORRT_TOP_K:
        yield f"TensorRT loads no model with over {TENSORRT_TOP_K:,} -candidates."
    if graph.net.box_voting > 1 and not result.metadata.get("has_nms"):
        text = "the model's threshold is for scores after box voting"
        if not is_darknet:
            yield f"{text}, which Detector does. Another program needs a higher one, or -nms."
        elif not has_data:
            yield f"{text}, which Darknet lacks. Add -data, to measure one for Darknet."
    if not has_names:
        yield "the classes are named by their numbers. Add -names FILE for your own."
