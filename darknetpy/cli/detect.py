"""darknetpy detector test"""

import os
import re
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import cv2

from darknetpy import progress
from darknetpy.cli.inputs import read_both
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.image import read_image, write_image

PICTURE = Path("predictions.jpg")


def run(values: Namespace) -> None:
    data, graph = read_both(values, training=False)
    names = data.names(graph.last_head.classes, graph.last_head.classes_place)

    from darknetpy.cli.compute import load_detector
    from darknetpy.evaluation import results
    from darknetpy.evaluation.detect import Selection

    detector = load_detector(values, graph)
    frames: list[str] = []
    try:
        for path in values.image or _paths_from_input():
            image, start = read_image(path, graph.net.channels), time.perf_counter()
            found = results.shown(detector.detect(image, Selection(values.thresh)), names)
            heading = (
                f"{path}: Predicted in {1000 * (time.perf_counter() - start):f} milli-seconds."
            )
            lines = results.text_lines(found, names, image, values.ext_output)
            progress.say("\n".join([heading, *lines]))
            frames.append(results.json_frame(found, names, len(frames) + 1, path))
            write_image(PICTURE, results.draw(found, names, image))
    finally:
        # A bad image late in a list does not cost the results before it.
        if values.out and frames:
            document = results.json_document(frames)
            write_atomically(Path(values.out), document.encode())
    if frames and not values.dont_show and _can_open_window():
        cv2.imshow("predictions", read_image(str(PICTURE), 3)[..., ::-1])
        while cv2.waitKey(100) < 0 and cv2.getWindowProperty("predictions", cv2.WND_PROP_VISIBLE):
            pass


def _paths_from_input() -> Iterator[str]:
    while True:
        try:
            line = input(
                "Enter Image Path: "
            )  # in a pipe too: scripts split Darknet's output at it
        except EOFError:
            return
        if line.strip():
            yield line.strip()


def _can_open_window() -> bool:
    has_toolkit = re.search(r"GUI:\s+(QT|GTK)", cv2.getBuildInformation())
    return bool(has_toolkit and os.environ.get("DISPLAY") and progress.on_terminal())
