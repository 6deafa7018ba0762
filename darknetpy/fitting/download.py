"""Fetching published weights into the cache. Nothing is kept there until it is known to fit."""

import tempfile
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import IO
from urllib.error import HTTPError

from darknetpy import __version__, progress
from darknetpy.errors import DarknetError, FileError
from darknetpy.formats.weights import Weights, read_weights, write_weights
from darknetpy.graph.graph import Graph
from darknetpy.zoo.backbones import PublishedWeights, published_graph
from darknetpy.zoo.detectors import CocoDetector

TIMEOUT = 30  # seconds of silence
BLOCK = 1000  # bytes in a step of the bar
HEADER_BYTES = 20


class DownloadError(DarknetError):
    pass


def fetch(published: PublishedWeights, graph: Graph, address: str | None = None) -> None:
    """From the publisher's addresses in turn, or from `address`.

    That may also be a file, which is how a machine with no network gets its copy.
    """
    *earlier, last = [address] if address else [published.address, *published.former_addresses]
    for source in earlier:
        try:
            return _keep(published, _weights_at(source, published, graph))
        except DownloadError as error:
            progress.warn(f"{str(error).splitlines()[0]} There is another address to try.")
    return _keep(published, _weights_at(last, published, graph))


def _weights_at(address: str, published: PublishedWeights, graph: Graph) -> Weights:
    progress.say(f"Fetching {address}")
    if "://" not in address:
        return weights_in(address, published, graph)
    most = HEADER_BYTES + 4 * published_graph(published.models[0]).stored_floats()
    with tempfile.TemporaryDirectory(prefix="darknetpy-") as folder:
        try:
            with Path(folder, published.name).open("wb") as file:
                _receive(address, file, most, published)
            return weights_in(file.name, published, graph)
        except FileError as error:
            raise DownloadError(f"{address}: {error.args[1]}") from error


def _keep(published: PublishedWeights, weights: Weights) -> None:
    try:
        published.path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        problem = f"cannot make the folder ({error.strerror}). Set XDG_CACHE_HOME to another."
        raise FileError(str(published.path.parent), problem) from error
    write_weights(published.path, weights)


def cached(published: PublishedWeights, graph: Graph) -> Weights | None:
    if not published.path.is_file():
        return None
    try:
        return weights_in(str(published.path), published, graph)
    except FileError as error:
        progress.warn(f"{error} It will be replaced.")
        return None


def _receive(address: str, file: IO[bytes], most: int, published: PublishedWeights) -> None:
    model = published.models[0]
    try:
        request = urllib.request.Request(
            address, headers={"User-Agent": f"darknetpy/{__version__}"}
        )
        with urllib.request.urlopen(request, timeout=TIMEOUT) as reply:
            stated = int(reply.headers.get("Content-Length") or 0)
            with progress.bar("downloading", (stated or most) // BLOCK, unit="kB") as bar:
                while block := reply.read(64 * BLOCK):
                    file.write(block)
                    if file.tell() > most:
                        raise FileError(
                            address, f"this is larger than {model}'s weights. Check it."
                        )
                    bar.advance(len(block) // BLOCK)
        file.flush()
        if file.tell() < stated:
            raise ConnectionError(f"it broke off after {file.tell():,} of {stated:,} bytes")
    except (OSError, HTTPException, ValueError) as error:
        reason = error if isinstance(error, HTTPError) else getattr(error, "reason", error)
        wanted = f"{model} -detector" if isinstance(published, CocoDetector) else model
        raise DownloadError(
            f"cannot download {address} ({getattr(reason, 'strerror', None) or reason}).\n"
            "Try again, or fetch that address another way, and then run:\n"
            f"  darknetpy download {wanted} -url {Path(address.partition('?')[0]).name}"
        ) from error


def weights_in(path: str, published: PublishedWeights, graph: Graph) -> Weights:
    """For a backbone, the file may also be the whole detector that starts with it."""
    from darknetpy.model.network import Network
    from darknetpy.model.parameters import layers_filled

    values, needed = read_weights(path).values, graph.stored_floats(published.layers)
    if len(values) not in (needed, published_graph(published.models[0]).stored_floats()):
        raise FileError(
            path,
            f"this does not fit {graph.path}: it has {len(values):,} numbers, and {published.name} "
            f"has {needed:,}. It is cut off, or it is another model's.",
        )
    layers_filled(Network(graph, seed=None), values[:needed], path, backbone_allowed=True)
    return Weights(0, values[:needed])
