"""From an exported model's file to the runtime that suits it."""

import os
from collections.abc import Mapping
from pathlib import Path

from darknetpy.errors import FileError
from darknetpy.inference.exports.foreign import ForeignRuntime
from darknetpy.inference.exports.runtime import ExportRuntime
from darknetpy.inference.exports.sessions import OnnxSession, open_session
from darknetpy.system import machine

OUR_KEY = "box_format"  # which every export of ours has


def open_export(
    path: str | os.PathLike[str],
    threads: int | None = None,
    overrides: Mapping[str, str] | None = None,
) -> ExportRuntime:
    path, threads = os.fspath(path), threads or machine.physical_cores()
    session = open_session(Path(path), threads)
    if OUR_KEY in session.metadata:
        return ExportRuntime(path, session, session.metadata, threads, overrides or {})
    if isinstance(session, OnnxSession):
        return ForeignRuntime(path, session, threads, overrides or {})
    raise FileError(path, "darknetpy did not export this. Give other people's models as ONNX.")
