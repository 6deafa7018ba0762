"""`detector train` as several real processes, which talk over gloo on loopback."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import torch
from support import assert_near

from darknetpy.cli import ranks
from darknetpy.cli.parsing import parse
from darknetpy.formats.resume import read_checkpoint
from darknetpy.system import usage

TRAIN = "-m darknetpy detector train shapes.data tiny.cfg -precision fp32 -seed 3"
ENDLESS = f"{TRAIN} -nogpu -gpus 0,1 -set max_batches=1000000 -quiet"
# Loaded by every rank, to note which validation images it detects in.
SPY = """
import os
from darknetpy.inference.predictor import Predictor

def spy(self, images, *arguments, original=Predictor.candidates_of, **keywords):
    with open(f"scored by {os.environ.get('RANK', 0)}", "a") as file:
        print(*images, file=file)
    return original(self, images, *arguments, **keywords)

Predictor.candidates_of = spy
"""


@pytest.fixture
def start(project, tmp_path_factory):
    """Starts a command in a session of its own, so that the test can end all that is left of it."""

    def end(process):
        if any(map(usage.process_identity, process.family)):
            os.killpg(process.pid, signal.SIGKILL)

    def start(line, folder=".", **variables):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
        environment["TMPDIR"] = str(tmp_path_factory.mktemp("temporary"))
        process = subprocess.Popen(
            [sys.executable, *line.split()],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        process.family = [process.pid]
        stack.enter_context(process)
        stack.callback(end, process)
        return process

    with ExitStack() as stack:
        yield start


def finish(process, status=0):
    """The pipes close only when every rank has ended."""
    out, err = process.communicate(timeout=240)
    assert process.returncode == status, err
    return out, err


def floats(project):
    return torch.tensor(np.frombuffer(project.weights(), "<f4", offset=20))


def losses(out):
    return [float(loss) for loss in re.findall(r"^ \d+: ([\d.]+),", out, re.M)]


def under_way(project, start):
    """Two ranks that have made a backup, and the second's process number."""
    project.edit("shapes.data", "backup = backup", "backup = backup\nsavelast = 2")
    process = start(ENDLESS)
    while not Path("backup/tiny_last.weights").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    process.family.append(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()))
    return process, process.family[1]


@pytest.mark.charts
def test_gpus_starts_ranks_that_train_score_and_print_as_one(project, start):
    alone = project.train("-precision fp32 -seed 3 -map")
    expected, files = floats(project), sorted(os.listdir("backup"))
    shutil.rmtree("backup")
    Path("spy").mkdir()
    Path("spy/sitecustomize.py").write_text(SPY)
    path = os.pathsep.join([str(project.folder / "spy"), *sys.path])
    out, err = finish(start(f"{TRAIN} -nogpu -gpus 0,1 -map", PYTHONPATH=path))

    assert_near(floats(project), expected, 1e-5)
    assert losses(out) == pytest.approx(losses(alone.out), rel=1e-5)
    assert out.count("seed: 3") == 1 and "ranks: 2, which train 2 + 2 images" in out
    assert err.count("2 ranks share the CPU") == 1 and sorted(os.listdir("backup")) == files
    assert len(losses(Path("backup/tiny.log").read_text())) == 6
    scores = r"detections_count.*|class_id.*|mean_average_precision.*"
    assert re.findall(scores, out) == re.findall(scores, alone.out) != []
    # Rank 0 then goes on alone, to choose the threshold.
    calls = (Path(f"scored by {rank}").read_text().splitlines() for rank in (0, 1))
    first, second = (lines[0].split() for lines in calls)
    assert len(first) == len(second) == 2 and not set(first) & set(second)


def test_torchrun_spans_machines_and_only_the_first_has_the_backups(
    project, start, tmp_path_factory
):
    other = tmp_path_factory.mktemp("other") / "project"
    shutil.copytree(project.folder, other)
    project.train("-precision fp32 -seed 3")
    expected = floats(project)
    project.train("-precision fp32 -seed 3 -set max_batches=3")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = f"-m torch.distributed.run --nnodes 2 --master-addr 127.0.0.1 --master-port {port}"
    machines = [
        start(
            f"{torchrun} --node-rank {rank} {TRAIN} -nogpu -resume", folder, GLOO_SOCKET_IFNAME="lo"
        )
        for rank, folder in enumerate((project.folder, other))
    ]
    (out, _), (silence, _) = map(finish, machines)
    assert len(losses(out)) == 3 and silence == "" and not list(other.glob("backup/*"))
    assert_near(floats(project), expected, 1e-5)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_rank_that_dies_ends_the_rest_and_the_backup_is_whole(project, start, victim):
    process, _ = under_way(project, start)
    os.kill(process.family[victim], signal.SIGKILL)
    _, err = finish(process, 1 if victim else -signal.SIGKILL)
    assert err.count("another rank has died") == victim and "Traceback" not in err
    last = read_checkpoint(Path("backup/tiny.resume")).state.iteration + 2
    flags = f"-precision fp32 -seed 3 -set max_batches={last}"
    assert len(project.weights("last")) == 20 + 4 * (8 * 4 + 8 * 27 + 16 + 16 * 8)
    assert len(losses(project.train(f"{flags} -resume").out)) == 2
    resumed = floats(project)
    project.train(flags)
    assert_near(resumed, floats(project), 1e-5)


def test_a_signal_to_one_rank_saves_and_stops_all(project, start):
    process, second = under_way(project, start)
    os.kill(second, signal.SIGTERM)
    out, _ = finish(process, 128 + signal.SIGTERM)
    assert out.count("Stopped and saved") == 1 and "-gpus 0,1" in out.split("To go on")[1]


def test_an_error_is_shown_once(project, start):
    Path("train.txt").unlink()
    _, err = finish(start(f"{TRAIN} -nogpu -gpus 0,1"), 1)
    assert err.count("error: ") == 1 and "train.txt" in err and "Traceback" not in err


def test_a_gpu_named_twice_is_refused(project):
    result = project.run("detector train shapes.data tiny.cfg -gpus 0,0")
    assert result.status == 2 and "names a GPU twice" in result.err


def test_a_clusters_variables_alone_make_no_rank(project, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert len(losses(project.train().out)) == 6


@pytest.mark.parametrize(("flags", "gpu"), [("", 1), ("-gpus 5,3", 3), ("-i 2", 3)])
def test_each_rank_takes_its_own_gpu_and_share_of_the_threads(monkeypatch, flags, gpu):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    _, values = parse(f"detector train a.data a.cfg -threads 8 {flags}".split())
    ranks._take_share(ranks.Seat(rank=3, world_size=4, local_rank=1, local_world_size=2), values)
    assert values.gpus == [gpu] and values.threads == 4


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="NCCL needs two GPUs")
def test_two_cards_train_as_one(project, start):
    finish(start(f"{TRAIN} -i 0"))
    expected = floats(project)
    assert "GPU busy" in finish(start(f"{TRAIN} -gpus 0,1 -map"))[0]
    assert_near(floats(project), expected, 1e-5)
