"""What the page may ask for. An image is named by its key, so no request can name a file."""

import os
from typing import Any

from flask import Blueprint, Response, abort, request

from darknetpy.curate.audit.findings import Box
from darknetpy.curate.classes import plan_classes
from darknetpy.curate.rejections import Rejection
from darknetpy.editor.annotations import (
    Annotation,
    NamedBox,
    label_warnings,
    read_annotation,
    save_annotation,
)
from darknetpy.editor.catalogue import Catalogue, CatalogueEntry, stamp_of
from darknetpy.editor.findings import findings_file, open_findings
from darknetpy.editor.learning import Learner, has_levelled_off, latest_score
from darknetpy.editor.pictures import cropped_picture, whole_picture
from darknetpy.editor.proposals import Proposer, known_names, model_stamp
from darknetpy.formats.image import probe
from darknetpy.importers.source import VALID
from darknetpy.project.project import Project

Json = dict[str, Any]


def project_routes(catalogue: Catalogue, learner: Learner, findings: str | None) -> Blueprint:
    routes = Blueprint("project", __name__)

    @routes.get("/state")
    def state() -> Json:
        """The page asks every second. A stamp that has changed tells it what to fetch again."""
        learner.update()
        project = Project(catalogue.path)
        table = findings_file(project.folder, findings)
        job = learner.job
        done = catalogue.count_done()
        return {
            "title": project.folder.resolve().name,
            "names": project.names,
            "done": done,
            "stamps": {
                "images": catalogue.stamp,
                "model": model_stamp(project),
                "findings": stamp_of(table) if table else "",
            },
            "has_model": project.model() is not None,
            "known_names": known_names(project),
            "job": job and {"name": job.name, "progress": job.progress, "line": job.last_line()},
            "failure": learner.failure,
            "is_automatic": learner.is_automatic,
            "score": latest_score(project),
            "scored": sum(x.is_done and x.side == VALID for x in catalogue.entries().values()),
            "due_at": learner.due_at,
            "rounds": [x._asdict() for x in learner.rounds],
            "has_levelled_off": has_levelled_off(learner.rounds),
        }

    @routes.get("/images")
    def images() -> list[Json]:
        return [
            {"key": x.key, "name": os.path.basename(x.image), "is_done": x.is_done}
            for x in catalogue.entries().values()
        ]

    @routes.get("/findings")
    def list_findings() -> list[Json]:
        names = Project(catalogue.path).names

        def named(box: Box | None) -> Json | None:
            return {"name": names[box[0]], "box": box[1:]} if box else None

        table = findings_file(catalogue.folder, findings)
        return [
            {"key": key, "kind": x.kind, "score": x.score}
            | {"label": named(x.label), "proposal": named(x.proposal)}
            for key, x in (open_findings(table, catalogue, names) if table else ())
        ]

    @routes.post("/classes")
    def add_class() -> Json:
        name = str(request.get_json()["name"]).strip()
        stopped = learner.stop()  # for it has the former classes
        try:
            plan_classes(Project(catalogue.path), {}, [], [name]).commit_silently()
        finally:
            if stopped == "fit":
                learner.fit()
        return state()

    @routes.post("/jobs/<any(fit, audit, stop):action>")
    def control_job(action: str) -> Json:
        {"fit": learner.fit, "audit": learner.audit, "stop": learner.stop}[action]()
        return state()

    @routes.post("/automatic")
    def set_automatic() -> Json:
        learner.is_automatic = bool(request.get_json()["is_automatic"])
        return state()

    return routes


def image_routes(catalogue: Catalogue, proposer: Proposer) -> Blueprint:
    routes = Blueprint("image", __name__, url_prefix="/images/<key>")

    @routes.get("")
    def read(key: str) -> Json:
        with catalogue.editing(key) as (project, entry):
            return _described(project, entry)

    @routes.put("")
    def save(key: str) -> Json:
        sent = request.get_json()
        try:
            boxes = [NamedBox(str(x["name"]), _four(x["box"])) for x in sent["boxes"]]
            rejected = [Rejection(str(x["kind"]), _four(x["box"])) for x in sent["rejected"]]
            new = Annotation(boxes, rejected, bool(sent["is_done"]))
            version = str(sent["version"])
        except (KeyError, TypeError, ValueError):
            abort(400)
        with catalogue.editing(key) as (project, entry):
            save_annotation(project, entry, new, version, bool(sent.get("is_checked")))
            return _described(project, entry)

    @routes.get("/proposals")
    def proposals(key: str) -> list[Json]:
        image = catalogue.entry(key).image
        return [x._asdict() for x in proposer.propose(Project(catalogue.path), image)]

    @routes.get("/picture")
    def picture(key: str) -> Response:
        content, kind = whole_picture(catalogue.entry(key).image)
        return Response(content, mimetype=kind)

    @routes.get("/size")
    def size(key: str) -> Json:
        found = probe(catalogue.entry(key).image)
        return {"width": found.width, "height": found.height}

    @routes.get("/crop")
    def crop(key: str) -> Response:
        x, y, w, h = (request.args.get(name, 0.0, float) for name in "xywh")
        if not (0 <= x <= 1 and 0 <= y <= 1 and 1e-6 < w < 1e5 and 1e-6 < h < 1e5):
            abort(400)
        content = cropped_picture(catalogue.entry(key).image, x, y, w, h)
        return Response(content, mimetype="image/jpeg")

    return routes


def _described(project: Project, entry: CatalogueEntry) -> Json:
    annotation = read_annotation(project, entry)
    return {
        "boxes": [x._asdict() for x in annotation.boxes],
        "rejected": [x._asdict() for x in annotation.rejected],
        "is_done": annotation.is_done,
        "version": annotation.version(),
        "side": entry.side,
        "can_reopen": entry.is_queued,
        "warnings": label_warnings(project, entry),
    }


def _four(numbers: list[float]) -> tuple[float, ...]:
    x, y, w, h = (round(float(number), 6) for number in numbers)
    if not all(abs(value) < 2 for value in (x, y, w, h)):
        raise ValueError("not a box")
    return x, y, w, h
