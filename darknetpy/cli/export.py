"""darknetpy export"""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from typing import Any

from darknetpy import progress
from darknetpy.api.exporting import export
from darknetpy.cli.calling import call
from darknetpy.exporters.results import ExportResult
from darknetpy.system import machine, shell


def run(values: Namespace) -> None:
    result = call(export, values, values.cfg, threads=values.threads or machine.physical_cores())
    size = sum(file.stat().st_size for file in result.files)
    lines = [
        f"Wrote {', '.join(map(str, result.files))} ({size / 1e6:.1f} MB).",
        f"In {result.checked_in}, it gives the model's boxes and scores within "
        f"{result.difference:.1g}.",
        *(_darknet_command(result) if result.format == "darknet" else _interface(result)),
        *_figures(result),
    ]
    if licence := result.metadata.get("licence"):
        lines.append(f"Its licence is {licence}, as is that of the weights that it started from.")
    if result.wheel:
        lines.append(f"Wrote {result.wheel}, which runs the model on a device.")
    progress.say("\n".join(lines))


def _darknet_command(result: ExportResult) -> Iterator[str]:
    cfg, weights, _, data = (file.name for file in result.files)
    words = ["darknet", "detector", "test", data, cfg, weights, "photo.jpg"]
    yield f"In their folder, run:\n  {shell.join(words)} -thresh {result.thresh:g}"


def _interface(result: ExportResult) -> Iterator[str]:
    for kind, tensors in ("input", result.inputs), ("output", result.outputs):
        yield from (f" {kind:<7}{name}: {' x '.join(map(str, x))}" for name, x in tensors.items())
    yield "Detector prepares the input itself. Another program must:"
    yield from (f" - {step}" for step in _preparation(result.metadata))
    yield f" - keep the boxes that score over {result.thresh:g}" + (
        "" if result.metadata["has_nms"] else f", and run NMS at {result.metadata['nms_thresh']}"
    )


def _preparation(keys: Mapping[str, Any]) -> Iterator[str]:
    size = f"{keys['width']} x {keys['height']}"
    if keys["pixel_range"]:
        low, high = keys["pixel_range"]
        yield f"scale an image of more than 8 bits from {low:.12g}-{high:.12g} to 0-255"
    if keys["tile"]:
        yield f"cut the image into overlapping windows of {size}, without resizing it"
    elif keys["letter_box"]:
        yield f"fit the image into {size}, keeping its proportions, centred on grey (128)"
    else:
        yield f"stretch the image to {size}"
    yield f"give it as {keys['colour']}, divided by 255"


def _figures(result: ExportResult) -> Iterator[str]:
    if not (result.original and result.exported):
        return
    yield f"{'mAP@0.5':>9}{'MB':>8}{'ms a frame':>12}"
    for row, title in (result.original, "the original"), (result.exported, result.files[0]):
        yield f"{100 * row.map:9.2f}{row.bytes / 1e6:8.2f}{row.milliseconds:12.1f}  {title}"
    if result.float_milliseconds:
        yield f"Without int8, the export takes {result.float_milliseconds:.1f} ms."
