"""The models that `fit` chooses among, and finding their pretrained weights."""

from pathlib import Path
from typing import NamedTuple

from darknetpy import progress
from darknetpy.fitting.download import DownloadError, cached, fetch, weights_in
from darknetpy.formats.weights import Weights
from darknetpy.graph.graph import Graph
from darknetpy.model.network import Network
from darknetpy.model.parameters import fill_weights
from darknetpy.zoo.backbones import published_graph
from darknetpy.zoo.detectors import CocoDetector, detector_for


class Rung(NamedTuple):
    model: str
    with_fine_grid: str  # the same model, with a head at stride 8
    least_samples: int  # that the time must allow, for it to beat the next smaller model
    is_measured: bool = True


FASTEST = Rung("yolo-fastest", "yolo-fastest-3l", 0)
XL = Rung("yolo-fastest-xl", "yolo-fastest-xl-3l", 500)
TINY = Rung("yolov4-tiny", "yolov4-tiny-3l", 20_000, is_measured=False)
V7_TINY = Rung("yolov7-tiny", "yolov7-tiny", 20_000, is_measured=False)
CSP = Rung("yolov4-csp", "yolov4-csp", 40_000, is_measured=False)
# The most wanted first. On a CPU, yolov4-tiny is for when the others' weights cannot be had.
CPU_LADDER = (XL, FASTEST, TINY._replace(least_samples=0))
GPU_LADDER = (CSP, V7_TINY, TINY, XL, FASTEST)


class Donor(NamedTuple):
    network: Network
    path: Path


class Pretrained:
    """Looks in the user's folder, then in the cache, and then at the publisher's address."""

    def __init__(self, folder: str | None) -> None:
        self._folder = None if folder is None else Path(folder)
        self._is_offline = False

    def is_at_hand(self, model: str, graph: Graph) -> bool:
        """Without the network."""
        detector = detector_for(model, graph)
        return detector is not None and any(path.is_file() for path in self._places(detector))

    def donor(self, model: str, graph: Graph) -> Donor | None:
        """None, with a notice, if its weights cannot be had."""
        detector = detector_for(model, graph)
        if detector is None:
            progress.notice(f"no pretrained detector is known to fit {model}.")
            return None
        published = published_graph(detector.models[0])
        path = next(filter(Path.is_file, self._places(detector)), detector.path)
        if path == detector.path:
            weights = cached(detector, published) or self._download(detector, published)
        else:
            weights = weights_in(str(path), detector, published)
        if weights is None:
            progress.notice(
                f"the weights of {model} cannot be had. Put {detector.name}, from "
                f"{detector.address}, in a folder, and name that with -pretrained."
            )
            return None
        network = Network(published, seed=None)
        fill_weights(network, weights.values, str(path), backbone_allowed=False)
        return Donor(network, path)

    def _places(self, detector: CocoDetector) -> list[Path]:
        return [self._folder / detector.name, detector.path] if self._folder else [detector.path]

    def _download(self, detector: CocoDetector, graph: Graph) -> Weights | None:
        """After one failure no more is tried, since each may cost half a minute of the run."""
        if self._is_offline:
            return None
        try:
            fetch(detector, graph)
        except DownloadError as error:
            progress.notice(str(error).splitlines()[0])
            self._is_offline = True
            return None
        return cached(detector, graph)
