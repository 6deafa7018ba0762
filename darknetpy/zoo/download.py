"""Fetching published detectors into the cache. Nothing is kept there until it is known to fit."""

import hashlib
import urllib.request
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError

from darknetpy import __version__, progress
from darknetpy.errors import DarknetError, FileError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.weights import Weights, read_weights, write_weights
from darknetpy.zoo.backbones import Backbone, published_graph
from darknetpy.zoo.models import ModelRecord

TIMEOUT = 20  # seconds of silence
BLOCK = 1000  # bytes in a step of the bar
MOST_BYTES = 400_000_000  # more than any record's file


class DownloadError(DarknetError):
    pass


def detector_file(record: ModelRecord, source: str | None = None) -> Path:
    """In the cache. `source` is a mirror's address or a file, which then replaces what is there."""
    if source is not None or not _is_cached(record.path, record):
        fetch(record, source or record.address)
    return record.path


def backbone_file(backbone: Backbone, source: str | None = None) -> Path:
    """As `detector_file`. A file may be the backbone itself, or the detector that it starts."""
    record = backbone.record
    if source is not None or not _is_cached(backbone.path, record, backbone.layers):
        path = source if source and _is_file(source) else str(detector_file(record, source))
        weights = published_weights(path, record, backbone.layers)
        _make_folder(backbone.path)
        write_weights(backbone.path, weights)
    return backbone.path


def published_weights(path: str, record: ModelRecord, layers: int | None = None) -> Weights:
    """Those of the record's COCO detector, or of its first `layers`."""
    graph = published_graph(record.extends or record.name)
    values = read_weights(path).values
    needed = graph.stored_floats(layers)
    if len(values) not in (needed, graph.stored_floats()):
        raise FileError(
            path,
            f"this does not fit {record.name}: it has {len(values):,} numbers, and {needed:,} are "
            "needed. It is cut off, or it is another model's.",
        )
    return Weights(0, values[:needed])


def fetch(record: ModelRecord, source: str) -> None:
    """The record's SHA-256 binds a download, and not a user's own file."""
    progress.say(f"Fetching {source}")
    with TemporaryDirectory(prefix="darknetpy-") as folder:
        path = Path(source) if _is_file(source) else Path(folder, record.file)
        try:
            if not _is_file(source):
                _receive(source, path, record)
            if record.build:
                published_weights(str(path), record)
            content = path.read_bytes()
        except FileError as error:
            raise DownloadError(f"{source}: {error.args[1]}") from error
        except OSError as error:
            raise FileError(source, f"cannot read this ({error.strerror}).") from error
    _make_folder(record.path)
    write_atomically(record.path, content)


def _is_file(source: str) -> bool:
    return "://" not in source


def _is_cached(path: Path, record: ModelRecord, layers: int | None = None) -> bool:
    try:
        if path.is_file() and record.build:
            published_weights(str(path), record, layers)
    except FileError as error:
        progress.warn(f"{error} It will be replaced.")
        return False
    return path.is_file()


def _make_folder(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        problem = f"cannot make the folder ({error.strerror}). Set XDG_CACHE_HOME to another."
        raise FileError(str(path.parent), problem) from error


def _receive(address: str, path: Path, record: ModelRecord) -> None:
    digest = hashlib.sha256()
    headers = {"User-Agent": f"darknetpy/{__version__}"}
    try:
        request = urllib.request.Request(address, headers=headers)
        with urllib.request.urlopen(request, timeout=TIMEOUT) as reply, path.open("wb") as file:
            stated = int(reply.headers.get("Content-Length") or 0)
            with progress.bar("downloading", stated // BLOCK, unit="kB") as bar:
                while file.tell() <= MOST_BYTES and (block := reply.read(64 * BLOCK)):
                    file.write(block)
                    digest.update(block)
                    bar.advance(len(block) // BLOCK)
            if file.tell() < stated:
                raise ConnectionError(f"it broke off after {file.tell():,} of {stated:,} bytes")
        if record.sha256 is None:
            progress.notice(f"no SHA-256 is known for {record.file}, so only its size is checked.")
        elif digest.hexdigest() != record.sha256:
            raise ValueError(f"its SHA-256 is {digest.hexdigest()}, and not {record.sha256}")
    except (OSError, HTTPException, ValueError) as error:
        reason = error if isinstance(error, HTTPError) else getattr(error, "reason", error)
        raise DownloadError(
            f"cannot download {address} ({getattr(reason, 'strerror', None) or reason}).\n"
            "Try again, or fetch that address another way, and then run:\n"
            f"  darknetpy download {record.name} -detector -url {record.file}"
        ) from error
