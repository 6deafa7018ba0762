"""darknetpy detect, and darknetpy detector test"""

import math
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import fields
from typing import Any

from darknetpy import progress
from darknetpy.api.detecting import DetectionRun, DetectOptions
from darknetpy.api.detector import Detector
from darknetpy.api.models import StoredModel, read_model
from darknetpy.cli import images
from darknetpy.cli.compute import options
from darknetpy.cli.inputs import input_files, read_data
from darknetpy.cli.screen import PICTURE, Screen
from darknetpy.dataset.files import named_by
from darknetpy.errors import FileError
from darknetpy.formats.datafile import DataFile, read_names
from darknetpy.formats.paths import surroundings
from darknetpy.training.interrupts import Interrupt, catching

COCO_NAMES = "data/coco.names"


def run(values: Namespace) -> int:
    data = read_data(values) if "data" in values else None
    wanted = _wanted(values)
    finder = images.Finder(
        [data.base.folder, *surroundings(data.path)] if data else [],
        filter(None, (str(PICTURE), wanted.pictures, wanted.crops, wanted.out_filename)),
        takes_videos=data is None,
        are_frames=bool(wanted.track or wanted.line),
    )
    cameras = [] if getattr(values, "c", None) is None else [values.c]
    if values.image or cameras:
        return detect_in([*finder.images(values.image), *cameras], values, data, finder)
    piped = images.redirected_file()
    return detect_in(finder.listed(piped) if piped else None, values, data, finder, bool(piped))


def detect_in(
    sources: Sequence[str | int] | None,
    values: Namespace,
    data: DataFile | None,
    finder: images.Finder | None = None,
    is_piped: bool = False,
) -> int:
    """Without `sources`, it asks for them on standard input. Returns the exit status."""
    settings = options(values)
    model = read_model(values.cfg, values.weights, settings.pop("overrides"), settings["threads"])
    wanted = _wanted(values)
    known = sources or ()
    wanted.prepare(known, lambda: input_files(values))
    named_files = [*named_by(data)] if data else [values.names or COCO_NAMES]
    detector = _open(model, data or values.names or _coco_names(model), settings)
    deadline = time.monotonic() + (getattr(values, "time_limit_sec", None) or math.inf)
    prompt = images.PROMPT * is_piped

    def should_stop() -> bool:
        return bool(interrupt.signal) or screen.is_closed or time.monotonic() > deadline

    with (
        catching() if known else nullcontext(Interrupt()) as interrupt,
        DetectionRun(
            detector, wanted, known, named_files + (finder.lists if finder else [])
        ) as work,
        Screen(values, work, known, model.selection.lowest_thresh) as screen,
    ):
        for found in work.results(known, should_stop):
            screen.present(found, prompt)
        if prompt:
            progress.say(prompt)
        if sources is None and finder:
            _converse(work, screen, finder)
    screen.conclude()
    # Ctrl-C is the usual end of what is live.
    return 128 + interrupt.signal if interrupt.signal and not screen.is_live else 0


def _wanted(values: Namespace) -> DetectOptions:
    flags = {field.name: getattr(values, field.name, None) for field in fields(DetectOptions)}
    return DetectOptions(**{name: value for name, value in flags.items() if value})


def _coco_names(model: StoredModel) -> list[str] | None:
    """Darknet's `detect` reads them, for a model that has no names of its own."""
    if model.names != [str(label) for label in range(model.classes)] or model.data:
        return None
    try:
        return read_names(COCO_NAMES, model.classes, model.place)
    except FileError:
        progress.notice(
            f"there is no {COCO_NAMES} with {model.classes} names, so each class is "
            "shown by its number. Add -names FILE for their names."
        )
        return None


def _open(
    model: StoredModel, names: DataFile | str | list[str] | None, settings: dict[str, Any]
) -> Detector:
    detector = Detector(model, None, names, **settings)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(settings["threads"])  # once, instead of round every batch
    return detector


def _converse(detection: DetectionRun, screen: Screen, finder: images.Finder) -> None:
    """Whoever writes a path may wait for its answer, and for its picture, before the next."""
    for line in images.asked_lines():
        try:
            for found in detection.results(finder.images([line])):
                screen.present(found)
        except FileError as error:
            if not sys.stdin.isatty():
                raise
            progress.error(str(error))  # a slip of the finger should not cost the loaded network
        screen.draw_last()
