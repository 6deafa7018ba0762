"""darknetpy.review"""

import math
import os
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path

from darknetpy import progress
from darknetpy.api.inputs import PathLike, names_of
from darknetpy.curate.classes import plan_classes
from darknetpy.curate.labelling import media_of
from darknetpy.editor import server
from darknetpy.editor.catalogue import Catalogue
from darknetpy.editor.intake import take_in
from darknetpy.editor.learning import JobSettings, Learner
from darknetpy.editor.proposals import Detect, Proposer
from darknetpy.editor.routes import image_routes, project_routes
from darknetpy.errors import FileError, UsageError
from darknetpy.formats.names import match_classes
from darknetpy.project.creation import empty_project
from darknetpy.project.project import Project
from darknetpy.system import machine, shell


def review(
    sources: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    names: PathLike | Sequence[str] | None = None,
    findings: PathLike | None = None,
    minutes: float = 1,
    automatic: bool = True,
    pretrained: PathLike | None = None,
    port: int | None = None,
    show: bool = True,
    skip_bad: bool = False,
    device: str | None = None,
    threads: int | None = None,
) -> None:
    """Serves the editor until Ctrl-C, as `darknetpy review` does. The keywords are its flags.

    `sources` are a project, or photos, folders and videos to label in the project `out`, or both.
    """
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not 0 < minutes < math.inf:
        raise UsageError(f"minutes must be a number above 0, not {minutes!r}.")
    if findings is not None and not os.path.isfile(findings):
        raise FileError(os.fspath(findings), "there is no such file of findings. Check the name.")
    listed = names_of(names)
    classes = listed.names if listed else []
    path = prepare_project([os.fspath(x) for x in given], out, classes, skip_bad)
    catalogue = Catalogue(path)
    if not catalogue.entries():
        raise FileError(path, "this project has no images. Give review photos or a video too.")
    folder = None if pretrained is None else os.path.abspath(pretrained)
    settings = JobSettings(
        minutes,
        fit_flags=["-pretrained", folder] if folder else [],
        hardware_flags=_hardware_flags(device, threads) + ["-skip_bad"] * skip_bad,
    )
    learner = Learner(catalogue, settings, automatic)
    routes = [
        project_routes(catalogue, learner, None if findings is None else os.fspath(findings)),
        image_routes(catalogue, Proposer(open_model, folder)),
    ]
    listener, address = server.listen(catalogue.folder, port)
    progress.say(f"The editor is at {address}\nEvery edit is saved at once. Ctrl-C stops it.")
    if show:  # a browser in the terminal would block
        threading.Thread(target=webbrowser.open, args=[str(address)], daemon=True).start()
    try:
        server.serve(server.make_app(address, routes), listener)
    finally:
        learner.stop()
        listener.close()
    if done := catalogue.count_done():
        command = shell.join(["darknetpy", "fit", str(catalogue.folder)])
        progress.say(f"Finished images: {done:,}. To train at length: {command}")


def open_model(model: str, names: list[str] | None) -> Detect:
    """On one thread of the CPU, which leaves the rest to training. An object gets one class."""
    from darknetpy.api.detector import Detector

    detector = Detector(model, names=names, device="cpu", threads=1)
    return lambda image: detector(image, nms_agnostic=True)


def prepare_project(
    sources: list[str], out: PathLike | None, names: list[str], skip_bad: bool
) -> str:
    """Returns the project's .data file. The project is made if need be."""
    if not sources:
        raise UsageError("name a project, or the photos, folders or videos to label.")
    if out is None and _is_project(sources[0]):
        out, *sources = sources
    path = os.fspath(out or "project")
    if other := next(filter(_is_project, sources), None):
        command = shell.join(["darknetpy", "review", other])
        raise UsageError(f"{other} is a project already. To open it: {command}")
    files = media_of(sources)
    if not _is_project(path):
        empty_project(Path(path))
    project = Project(path)
    matches = zip(names, match_classes(project.names, names), strict=True)
    if new := [name for name, match in matches if match is None]:
        plan_classes(project, {}, [], new).commit_silently()
    if files:
        take_in(Project(path), files, skip_bad)
    return project.data.path


def _is_project(path: str) -> bool:
    return path.lower().endswith(".data") or any(Path(path).glob("*.data"))


def _hardware_flags(device: str | None, threads: int | None) -> list[str]:
    """By default one core is left to the browser."""
    cores = machine.physical_cores()
    flags = ["-threads", str(threads or (cores - 1 if cores > 2 else cores))]
    if device is not None:
        flags += ["-nogpu"] if device == "cpu" else ["-i", device.partition(":")[2] or "0"]
    return flags
