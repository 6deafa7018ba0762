"""Short fits while a person labels, and what their scores say about labelling more."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from darknetpy.editor.catalogue import Catalogue
from darknetpy.editor.jobs import BackgroundJob
from darknetpy.errors import UsageError
from darknetpy.fitting.runs import history
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.versioned import read_versioned, versioned_text
from darknetpy.importers.source import TRAIN, VALID
from darknetpy.project import layout
from darknetpy.project.project import Project

VERSION = 1
LEAST_NEW = 8  # finished images, for a fit to start by itself
GROWTH = 1.5  # and the factor by which they must have grown
LEAST_GAIN = 0.01  # of the score, from that much growth
LEAST_TO_JUDGE = 50  # finished images. With fewer, the score is mostly luck


class Round(NamedTuple):
    images: int  # that were finished when it began
    score: float  # of the project's model after it
    is_taken: bool


@dataclass(frozen=True)
class JobSettings:
    minutes: float  # of each fit
    fit_flags: list[str]
    hardware_flags: list[str]


class Learner:
    """It runs one job at a time: a fit or an audit."""

    def __init__(self, catalogue: Catalogue, settings: JobSettings, is_automatic: bool) -> None:
        self.is_automatic = is_automatic
        self.job: BackgroundJob | None = None
        self.failure: str | None = None
        self._catalogue = catalogue
        self._settings = settings
        self._lock = threading.RLock()
        self._file = catalogue.folder / layout.ROUNDS
        self.rounds = _read_rounds(self._file)
        self._images = catalogue.count_done()  # at the last fit's start
        if self.rounds:
            self._images = min(self._images, self.rounds[-1].images)

    @property
    def due_at(self) -> int:
        return next_fit_at(self._images)

    def update(self) -> None:
        """Notes a job's end, and starts a fit if one is due."""
        with self._lock:
            if self.job and not self.job.is_running:
                job, self.job = self.job, None
                self.failure = job.failure()
                if job.name == "fit" and not self.failure:
                    self._note_round()
            is_due = self.is_automatic and self._catalogue.count_done() >= self.due_at
            if is_due and not self.job and self._has_both_sides():
                self.fit()

    def fit(self) -> None:
        if not self._has_both_sides():
            raise UsageError(
                "training needs a finished image to learn from, and another to be scored on. "
                "Finish the first few, or give review more photos."
            )
        settings = self._settings
        flags = ["-minutes", f"{settings.minutes:g}", *settings.fit_flags]
        with self._lock:
            self._start("fit", flags, 60 * settings.minutes)
            self._images = self._catalogue.count_done()

    def audit(self) -> None:
        if not Project(self._catalogue.path).model():
            raise UsageError("finding errors needs a model. Train first.")
        self._start("audit", ["-out", str(self._catalogue.folder.absolute() / layout.AUDIT)], None)

    def stop(self) -> str | None:
        """Returns the name of the job that it stopped."""
        with self._lock:
            if not (self.job and self.job.is_running):
                return None
            job, self.job = self.job, None
            job.stop()
            return job.name

    def _start(self, name: str, flags: list[str], seconds: float | None) -> None:
        with self._lock:
            if self.job:
                raise UsageError(f"{self.job.name} is still at work. Wait for it, or stop it.")
            data = str(Path(self._catalogue.path).absolute())
            arguments = [name, data, *flags, *self._settings.hardware_flags]
            log = self._catalogue.folder / layout.REVIEW / f"{name}.log"
            self.job = BackgroundJob(arguments, log, seconds)
            self.failure = None

    def _has_both_sides(self) -> bool:
        return {TRAIN, VALID} <= {x.side for x in self._catalogue.entries().values() if x.is_done}

    def _note_round(self) -> None:
        record = history(Project(self._catalogue.path))[-1]
        self.rounds.append(Round(self._images, record.scores["score"], record.is_taken))
        text = versioned_text(VERSION, {"rounds": [x._asdict() for x in self.rounds]})
        write_atomically(self._file, text.encode())


def latest_score(project: Project) -> float | None:
    scored = [record for record in history(project) if record.scores]
    return scored[-1].scores["score"] if scored and project.model() else None


def next_fit_at(images: int) -> int:
    """The number of finished images at which a fit starts by itself, if the last had `images`."""
    return max(images + LEAST_NEW, math.ceil(images * GROWTH))


def has_levelled_off(rounds: Sequence[Round]) -> bool:
    """Whether half as many labels again have not raised the score."""
    if not rounds or rounds[-1].images < LEAST_TO_JUDGE:
        return False
    earlier = [x for x in rounds if x.images * GROWTH <= rounds[-1].images]
    return bool(earlier) and rounds[-1].score - earlier[-1].score < LEAST_GAIN


def _read_rounds(path: Path) -> list[Round]:
    if not path.is_file():
        return []
    with read_versioned(path, "record of review's fits", VERSION, "Delete it.") as content:
        return [Round(**entry) for entry in content["rounds"]]
