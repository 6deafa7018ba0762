"""The timed steps of `fit` and `check` take the way that a run's do."""

from support import graph_of

from darknetpy.dataset.lists import ImageLists
from darknetpy.fitting import trial
from darknetpy.formats.datafile import DataFile
from darknetpy.model.network import Network
from darknetpy.training.step.stepper import Stepper


def test_a_gpu_is_timed_with_graphs_and_its_own_augmentation_once_it_is_warm(
    gpu, project, monkeypatch
):
    clock = [0]
    steps = []
    start = Stepper.start

    def slow_at_first(stepper, number, batch):
        clock[0] += 100 if number <= 2 else 1
        steps.append((stepper.warm_up_steps, type(batch.images).__name__))
        return start(stepper, number, batch)

    monkeypatch.setattr(Stepper, "start", slow_at_first)
    monkeypatch.setattr(trial, "time", type("Clock", (), {"perf_counter": lambda: clock[0]}))
    backend = gpu.backend()
    network = Network(graph_of(project.folder.joinpath("tiny.cfg").read_text()), seed=0)
    dataset = ImageLists(DataFile("shapes.data"), 3).training()
    timed = trial.time_steps(network.to(backend.device), dataset, backend, 1, True, seconds=0)
    assert set(steps) == {(2, "StagedImages")}
    assert (timed.steps, timed.iteration, timed.first_extra) == (3, 1, 198)
