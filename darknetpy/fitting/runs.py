"""A project's runs of `fit`. Each works in its own folder, and so changes nothing until it wins."""

import hashlib
import os
import shutil
from dataclasses import replace
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError
from darknetpy.fitting.record import FitRecord
from darknetpy.formats.datafile import SPLITS
from darknetpy.formats.outputs import REPORT, make_folder, prepare_output
from darknetpy.project import layout
from darknetpy.project.change import Change
from darknetpy.project.journal import digest
from darknetpy.project.project import Project, TrainedModel
from darknetpy.recipe.options import ModelOptions

PREFIX = "fit_"


def run_folder(project: Project, record: FitRecord) -> Path:
    return project.backups / f"{PREFIX}{record.run}"


def history(project: Project) -> list[FitRecord]:
    """The oldest first. The record beside the model is the truer, if a kill came between them."""
    records = [FitRecord.read(x) for x in _run_folders(project)] + [FitRecord.read(project.folder)]
    by_number = {record.run: record for record in records if record}
    return [by_number[number] for number in sorted(by_number)]


def finished_run(project: Project) -> FitRecord | None:
    """The last, if neither the source nor the project has changed since."""
    last = history(project)[-1:]
    if not (last and last[0].phase == "finished" and project.model()):
        return None
    is_same = last[0].source_state == source_state(project) and _still_holds(last[0], project)
    return last[0] if is_same else None


def next_run(project: Project, options: ModelOptions, is_in_place: bool) -> FitRecord:
    """An unfinished run goes on, unless it is now asked for something else."""
    _refuse_other_files(project)
    earlier = history(project)
    last = earlier[-1] if earlier else FitRecord()
    numbers = [last.run, *map(_number_of, _run_folders(project))]
    new = FitRecord(run=max(numbers) + 1, options=options, imported=last.imported)
    if last.phase in ("planned", "training"):
        if options != last.options and not (is_in_place and options == ModelOptions()):
            progress.notice("the flags differ from the unfinished run's, so that one is left.")
        elif not _still_holds(last, project):
            progress.notice("the project has changed since the unfinished run, so that is left.")
        else:
            return last if last.run else _moved_to_folder(project, replace(last, run=new.run))
        new.minutes = last.minutes
    return new


def options_to_plan(project: Project, record: FitRecord) -> ModelOptions:
    """The command that chose the project's model may be repeated, to train that model on."""
    options = record.options
    earlier = (
        replace(x.options, pretrained=options.pretrained, keys=options.keys)
        for x in history(project)
    )
    if project.model() and options in earlier:
        return ModelOptions(pretrained=options.pretrained, keys=options.keys)
    return options


def state_of(project: Project, model: TrainedModel | None) -> str:
    """A digest of its classes, lists and model. Labels may be corrected during a run."""
    named = (project.data.file(key) for key in ("names", *SPLITS))
    files = [*(entry.value for entry in named if entry), *(model or ())]
    return _digest([str(digest(os.path.realpath(file))) for file in files])


def source_state(project: Project) -> str:
    return _digest(project.origin.examples) if project.origin else ""


def take_model(project: Project, record: FitRecord, weights: Path) -> None:
    """The run's model becomes the project's, and the former one joins the earlier models."""
    change = Change(project, f"fit number {record.run}", during_fit=True)
    folder = run_folder(project, record)
    if record.trains_on and (former := project.model()):
        models = project.folder / layout.MODELS
        stems = (path.stem for path in models.glob("*") if path.stem.isdecimal())
        number = max(map(int, stems), default=0) + 1
        change.copy(models / f"{number}.cfg", former.cfg)
        change.copy(models / f"{number}.weights", former.weights)
        last = FitRecord.read(project.folder)
        start = project.folder / layout.START
        if last and not last.trains_on and start.is_file():
            change.copy(project.folder / layout.FIRST_START, start)
    for name in layout.CFG, layout.START, layout.REPORT:
        change.copy(project.folder / name, folder / name)
    change.copy(project.folder / layout.WEIGHTS, weights)
    change.write(project.folder / layout.FIT_RECORD, record.text().encode())
    change.commit_silently()


def _refuse_other_files(project: Project) -> None:
    """Those that have the names of fit's own. The project's model is kept when it is replaced."""
    prepare_output(project.folder / layout.REPORT, REPORT)
    record = FitRecord.read(project.folder)
    has_written = record is not None and record.phase != "imported"
    model = project.model() or ()
    for name in layout.CFG, layout.WEIGHTS, layout.START:
        path = project.folder / name
        if os.path.lexists(project.watch(path)) and not has_written and path not in model:
            cure = "Rename it, and give it as -model." if name == layout.CFG else "Rename it."
            raise FileError(str(path), f"fit did not write this, and needs the name. {cure}")


def _still_holds(record: FitRecord, project: Project) -> bool:
    return record.state in ("", state_of(project, project.model()))


def _moved_to_folder(project: Project, record: FitRecord) -> FitRecord:
    """Version 1's unfinished run had its files among the project's own."""
    folder = make_folder(run_folder(project, record))
    stem = Path(layout.CFG).stem
    files = [project.folder / layout.CFG, project.folder / layout.START]
    files += [*project.backups.glob(f"{stem}[._]*"), project.backups / "metrics.csv"]
    for path in filter(Path.is_file, files):
        shutil.copyfile(path, folder / path.name)
    record.write(folder)
    return record


def _run_folders(project: Project) -> list[Path]:
    return [x for x in project.backups.glob(f"{PREFIX}*") if x.name[len(PREFIX) :].isdecimal()]


def _number_of(folder: Path) -> int:
    return int(folder.name[len(PREFIX) :])


def _digest(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
