"""What a run's parts cost on this machine."""

from dataclasses import dataclass

import torch

from darknetpy.dataset.index import Dataset
from darknetpy.evaluation.assessment import TRAINING_IMAGES
from darknetpy.evaluation.untrained import stand_in_network
from darknetpy.fitting.trial import SECONDS, time_scoring, time_steps
from darknetpy.graph.graph import Graph
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.recipe.schedule import Budget
from darknetpy.selfcheck import ensure_kernels_work
from darknetpy.training.step.cuda_graph_check import choose_cuda_graphs

TRIAL_SHARE = 0.02  # of the time that is left
REPORT_SECONDS = 1.5  # for the last backup, the chart and the page
MATCHING = 0.01  # seconds for each validation image, to score it under each NMS setting


@dataclass(frozen=True)
class Timing:
    sample: float  # seconds to train on one image or window
    closing: float  # seconds for all that follows training
    cuda_graphs: bool = False

    def budget(self, seconds: float) -> Budget:
        return Budget(max(seconds - self.closing, 0) / self.sample, is_timed=True)


def time_run(
    graph: Graph,
    dataset: Dataset,
    valid: Dataset,
    backend: Backend,
    seconds_left: float,
    frozen: int,
    earlier: Timing | None = None,
) -> Timing:
    """The GPU's checks for an `earlier` net will do for timing this one. The run makes its own."""
    if earlier is None:
        ensure_kernels_work(graph, backend)
    cuda_graphs = earlier.cuda_graphs if earlier else choose_cuda_graphs(graph, backend, None)[0]
    scoring = time_scoring(stand_in_network(graph).to(backend.device), valid, backend)
    network = Network(graph, seed=0).to(backend.device)
    network.freeze(frozen)
    seconds = min(TRIAL_SHARE * seconds_left, SECONDS)
    trial = time_steps(network, dataset, backend, torch.get_num_threads(), cuda_graphs, seconds)
    assessed = len(valid) + min(TRAINING_IMAGES, len(dataset))
    closing = (scoring / len(valid) + MATCHING) * assessed + REPORT_SECONDS
    return Timing(trial.iteration / graph.net.batch, closing, cuda_graphs)
