"""Random commands, hand edits and kills lose nothing, and each box keeps its class's name."""

import itertools
import os
import shutil
import tempfile
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from kills import Killed, killed_at
from support import TINY_CFG, graph_of

import darknetpy
from darknetpy.fitting import runs
from darknetpy.formats.weights import read_weights, write_weights
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.retarget import with_classes
from darknetpy.importers.importing import Import
from darknetpy.model.network import Network
from darknetpy.model.parameters import snapshot
from darknetpy.project.creation import new_project
from darknetpy.project.project import Project
from darknetpy.recipe.options import ModelOptions

NAMES = ["ant", "bee", "cat", "dog", "elk"]
names = st.sampled_from(NAMES)
choices = st.integers(0, 11)
kills = st.none() | st.integers(0, 24)  # the step at which the command dies, if it gets that far


@dataclass
class Undoable:
    boxes: dict[str, str]
    models: list[float]
    former: dict[str, str | None]  # each class's name before the change, where that differs


def weights_of(mark, classes):
    """Its first value tells it from all others, whatever becomes of its heads."""
    text = with_classes(Cfg.parse(TINY_CFG, "tiny.cfg"), classes).text
    weights = snapshot(Network(graph_of(text), 0), 0)
    weights.values[0] = mark
    return text, weights


class ProjectUse(RuleBasedStateMachine):
    """Each box has an x of its own, by which it is known."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder = self.root / "p"
        self.numbers = itertools.count(1)
        self.history = []
        self.models = []
        self.drawn = set()  # by hand: an undo may set these aside
        self.boxes, images = self.write_source(NAMES[:3], 4)
        with new_project(self.folder, Import(str(self.root / "source"))):
            self.ever = {*images}
        self.note()

    def teardown(self):
        shutil.rmtree(self.root)

    def write_source(self, classes, count):
        """The same folder and file names each time, as a camera's."""
        source = self.root / "source"
        shutil.rmtree(source, ignore_errors=True)
        source.mkdir()
        (source / "classes.txt").write_text("\n".join(classes))
        boxes = {}
        for index in range(count):
            pixels = np.random.default_rng(next(self.numbers)).integers(256, size=(16, 16, 3))
            cv2.imwrite(str(source / f"photo{index}x.png"), pixels.astype(np.uint8))
            own = {self.new_x(): name for name in classes if index % 2 == 0}  # or a background
            lines = (f"{label} {x} 0.5 0.1 0.1\n" for label, x in enumerate(own))
            (source / f"photo{index}x.txt").write_text("".join(lines))
            boxes |= own
        return boxes, [path.read_bytes() for path in source.glob("*.png")]

    def new_x(self):
        return f"{0.1 + next(self.numbers) / 500:.6f}"

    def note(self):
        self.ever |= {x.encode() for x in self.boxes} | {
            np.float32(x).tobytes() for x in self.models
        }

    def classes(self):
        return Project(self.folder).names

    def changes(self):
        Project(self.folder)
        return len(list(self.folder.glob(".undo/*/change.json")))

    def attempt(self, kill, command, *arguments, **keywords):
        """Whether the project changed."""
        before = self.changes()
        with warnings.catch_warnings(action="ignore"):
            with suppress(Killed, darknetpy.UsageError), killed_at(kill):
                command(*arguments, **keywords)
            return self.changes() != before

    def remember(self, former=None):
        self.history.append(Undoable(dict(self.boxes), list(self.models), former or {}))

    @rule(classes=st.lists(names, min_size=1, max_size=3, unique=True), kill=kills)
    def add(self, classes, kill):
        new = dict.fromkeys(set(classes) - set(self.classes()))
        boxes, images = self.write_source(classes, 2)
        if self.attempt(kill, darknetpy.add, self.folder, self.root / "source"):
            self.remember(new)
            self.boxes |= boxes
            self.ever |= {*images}
        shutil.rmtree(self.root / "source")

    @rule(choice=choices, new=st.none() | names, swap=st.booleans(), kill=kills)
    def rename_merge_or_drop(self, choice, new, swap, kill):
        before = self.classes()
        old = before[choice % len(before)]
        rename = {old: new} | ({new: old} if swap and new in before else {}) if new else {}
        drop = [] if new else [old]
        if self.attempt(kill, darknetpy.classes, self.folder, rename=rename, drop=drop):
            is_merge = new in before and not swap
            self.remember({} if is_merge else {to: name for name, to in rename.items()})
            kept = {x: name for x, name in self.boxes.items() if name not in drop}
            self.boxes = {x: rename.get(name, name) for x, name in kept.items()}

    @rule(kill=kills)
    def take_a_fitted_model(self, kill):
        project = Project(self.folder)
        record = runs.next_run(project, ModelOptions(), is_in_place=True)
        record.phase = "finished"
        record.settings = {"max_batches": "1"} if self.models else {}
        mark = 1000.25 + next(self.numbers)
        text, weights = weights_of(mark, len(project.names))
        run = runs.run_folder(project, record)
        run.mkdir()
        (run / "model.cfg").write_text(text)
        (run / "report.html").touch()
        write_weights(run / "start.weights", weights)
        if self.attempt(kill, runs.take_model, project, record, run / "start.weights"):
            self.remember()
            self.models.append(mark)
        (run / "start.weights").unlink()

    @rule(image=choices, label=choices)
    def draw_a_box_by_hand(self, image, label):
        project = Project(self.folder)
        label %= len(project.names)
        x = self.new_x()
        with open(project.images()[image % len(project.images())].label, "a") as file:
            file.write(f"{label} {x} 0.5 0.1 0.1\n")
        self.boxes[x] = project.names[label]
        self.drawn.add(x)

    @rule(choice=choices, new=st.none() | names, image=choices, label=choices, kill=kills)
    def draw_between_a_change_and_its_undo(self, choice, new, image, label, kill):
        self.rename_merge_or_drop(choice, new, False, None)
        self.draw_a_box_by_hand(image, label)
        if self.history:
            self.undo(kill)

    @rule()
    def move_the_project(self):
        self.folder = self.folder.rename(self.root / f"p{next(self.numbers)}")

    @precondition(lambda self: self.history)
    @rule(kill=kills)
    def undo(self, kill):
        if self.attempt(kill, darknetpy.undo, self.folder):
            before = self.history.pop()
            present = self.read_boxes()
            since = {
                x: before.former.get(name, name)
                for x, name in self.boxes.items()
                if x in self.drawn and x in present
            }
            self.boxes = since | before.boxes
            self.models = before.models

    def read_boxes(self):
        project = Project(self.folder)
        texts = (Path(entry.label).read_text() for entry in project.images())
        rows = (line.split() for text in texts for line in text.splitlines())
        return {row[1]: project.names[int(row[0])] for row in rows}

    @invariant()
    def each_box_has_its_name(self):
        assert self.read_boxes() == self.boxes

    @invariant()
    def the_models_have_the_project_s_classes(self):
        project = Project(self.folder)
        marks = []
        for cfg, path in project.models():
            graph = graph_of(cfg.read_text())
            values = read_weights(str(path)).values
            assert graph.last_head.classes == len(project.names)
            assert graph.stored_floats() == len(values)
            marks.append(values[0])
        assert marks == self.models

    @invariant()
    def nothing_is_lost(self):
        self.note()
        assert all(os.path.isfile(entry.image) for entry in Project(self.folder).images())
        held = b"".join(x.read_bytes() for x in self.folder.rglob("*") if x.is_file())
        assert all(content in held for content in self.ever)


TestProjectUse = ProjectUse.TestCase
TestProjectUse.settings = settings(
    max_examples=int(os.environ.get("DARKNETPY_EXAMPLES", 12)),
    stateful_step_count=14,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
