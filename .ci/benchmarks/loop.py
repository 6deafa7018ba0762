"""audit, review, add and label, against planted errors and the plain ways."""

import shutil
import time
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

import darknetpy
from benchmarks import SOURCES, labeller, parser, planting, remembered, rivals
from darknetpy.cli import main as run_command
from darknetpy.graph.graph import load_graph

EASY = "circuits"
NEW_IMAGES = 50
KNOWN, PICKED = 20, 100
LABELLED = "bccd", "helmets", "circuits"
TESTS = [
    *("clean", "add", "label"),  # of which the last two need the first
    *("audit-circuits", "audit-aquarium"),
    *(f"labeller-{name}" for name in LABELLED),
]


class Experiments:
    def __init__(self, flags, seed):
        self.flags = flags
        self.seed = seed
        self.folder = flags.out.resolve() / f"loop-{flags.minutes:g}-{seed}"

    def figures(self):
        tests = {
            "clean": self.clean,
            "audit-circuits": partial(self.audit, EASY),
            "audit-aquarium": partial(self.audit, "aquarium"),
            **{f"labeller-{x}": partial(self.labeller, x) for x in LABELLED},
            "add": self.add_class,
            "label": self.pick,
        }
        return {
            f"{name}: {key}": value
            for name, test in tests.items()
            if name in self.flags.tests
            for key, value in remembered(self.folder / f"{name}.json", test).items()
        }

    def project(self, name, dataset=EASY):
        folder = self.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        source = str(self.flags.shared / SOURCES[dataset])
        assert run_command(["init", source, "-model", "yolo-fastest", "-out", str(folder)]) == 0
        (folder / "yolo-fastest.cfg").unlink()
        return folder

    def fit(self, project, share=1, **keys):
        return darknetpy.fit(
            project,
            minutes=share * self.flags.minutes,
            pretrained=self.flags.shared / "models",
            seed=self.seed,
            overrides=keys,
            threads=self.flags.threads,
        )

    def by_class(self, model, data):
        scores = darknetpy.evaluate(data, model.cfg, model.weights, threads=self.flags.threads)
        return {x.name: x.ap for x in scores.classes if x.true_positives + x.false_negatives}

    def clean(self):
        return {"mAP": self.fit(self.project("clean")).ap50}

    def audit(self, dataset):
        project = self.project(f"noisy-{dataset}", dataset)
        planted = planting.plant(project, self.seed)
        model = self.fit(project)
        # Only the training labels have errors planted.
        only_training = project / "train.data"
        only_training.write_text(model.data.read_text().replace("valid = valid.txt", ""))
        audit = partial(darknetpy.audit, only_training, threads=self.flags.threads)
        began = time.monotonic()
        with rivals.watching_audit() as seen:
            verdicts = planting.first_verdicts(audit(out=project / "audit"), planted)
        seconds = time.monotonic() - began
        # A copy is not the project's own model, so it judges its own training images.
        copy = shutil.copy(model.weights, self.folder)
        alone = planting.first_verdicts(audit(model.cfg, copy, out=project / "alone"), planted)
        figures = {
            "precision": fmean(verdicts),
            "without folds": fmean(alone),
            "share of the fit's time": seconds / model.seconds,
            **rivals.precisions(seen, planted),
        }
        if dataset == EASY and "clean" in self.flags.tests:
            header, *rows = (project / "audit/findings.csv").read_text().splitlines(keepends=True)
            true = (row for row, is_true in zip(rows, verdicts, strict=False) if is_true)
            (project / "true.csv").write_text("".join([header, *true]))
            darknetpy.apply_audit(project / "true.csv", project)
            model.weights.unlink()
            shutil.rmtree(project / "backup")
            model.cfg.unlink()
            figures |= {"noisy mAP": model.ap50, "corrected mAP": self.fit(project).ap50}
        return figures

    def labeller(self, dataset):
        truth = self.project(f"truth-{dataset}", dataset)
        folder = self.folder / f"labelled-{dataset}"
        shutil.rmtree(folder, ignore_errors=True)
        pretrained = str(self.flags.shared / "models")
        return labeller.label_all(truth, folder, pretrained, partial(self.fit, folder))

    def add_class(self):
        """The new images are labelled for the new class alone, and the old ones for the others."""
        clean = self.folder / "clean"
        project = self.project("added")
        names = (project / "obj.names").read_text().splitlines()
        files = planting.label_files(project)
        classes = [set(planting.read_boxes(path)[:, 0].astype(int).tolist()) for path in files]
        images = np.bincount([label for own in classes for label in own])
        label = int(np.abs(images - 2 * NEW_IMAGES).argmin())
        new = [path for path, own in zip(files, classes, strict=True) if label in own][:NEW_IMAGES]
        source = self._move_out(project, new, "new-class")
        for path in source.glob("*.txt"):
            boxes = planting.read_boxes(path)
            planting.write_boxes(path, boxes[boxes[:, 0] == label] * [0, 1, 1, 1, 1])
        (source / "classes.txt").write_text(names[label])
        darknetpy.classes(project, drop=[names[label]])
        first = self.fit(project)
        before = self.by_class(first, project / "obj.data")
        iterations = load_graph(str(first.cfg)).net.schedule.max_batches
        darknetpy.add(project, source, seed=self.seed)
        # By iterations, since scoring would take all of a short run's quarter of the time.
        model = self.fit(project, max_batches=iterations // 4, burn_in=iterations // 80)

        # It is scored on the whole validation list, in its own order of the classes.
        judge = self.project("judge")
        darknetpy.classes(judge, drop=[names[label]], add=[names[label]])
        for ours, whole in zip(
            *(planting.label_files(x, "valid") for x in (judge, clean)), strict=True
        ):
            boxes = planting.read_boxes(whole)
            boxes[:, 0] = np.where(
                boxes[:, 0] == label, len(names) - 1, boxes[:, 0] - (boxes[:, 0] > label)
            )
            planting.write_boxes(ours, boxes)
        (judge / "unlabelled.json").write_text('{"version": 1, "classes": {}}')
        after = self.by_class(model, judge / "obj.data")
        retrained = darknetpy.evaluate(
            *(clean / x for x in ("obj.data", "model.cfg", "model.weights")),
            threads=self.flags.threads,
        )
        return {
            "old classes before": fmean(before.values()),
            "old classes after": fmean(after[name] for name in before),
            "new class": after[names[label]],
            "new class, retrained": retrained.classes[label].ap,
            "share of the first run's time": model.seconds / first.seconds,
        }

    def pick(self):
        random = np.random.default_rng(self.seed)
        figures = {}
        order = None
        for way in "picked", "random":
            project = self.project(way)
            lines = (project / "train.txt").read_text().splitlines()
            order = random.permutation(len(lines)) if order is None else order
            known, pool = ([lines[i] for i in rows] for rows in np.split(order, [KNOWN]))
            chosen = pool[:PICKED]
            if way == "picked":
                (project / "train.txt").write_text("\n".join(known))
                model = {x: self.folder / f"clean/model.{x}" for x in ("cfg", "weights")}
                photos = [project / line for line in pool]
                out = darknetpy.label(
                    project,
                    photos,
                    out=project / "picks",
                    count=PICKED,
                    threads=self.flags.threads,
                    **model,
                )
                chosen = [line for line in pool if (out / Path(line).name).exists()]
            (project / "train.txt").write_text("\n".join(known + chosen))
            figures[f"{way} mAP"] = self.fit(project, share=0.5).ap50
        return figures

    def _move_out(self, project, label_files, name):
        source = self.folder / name
        shutil.rmtree(source, ignore_errors=True)
        source.mkdir()
        lines = (project / "train.txt").read_text().splitlines()
        leaving = [x for x in lines if (project / x).with_suffix(".txt") in label_files]
        for line in leaving:
            shutil.copy(project / line, source)
            shutil.copy((project / line).with_suffix(".txt"), source)
        (project / "train.txt").write_text("\n".join(x for x in lines if x not in leaving))
        return source


def main():
    flags = parser(__doc__, seeds=[1, 2, 3])
    flags.add_argument("--minutes", type=float, default=10, help="of each training")
    flags.add_argument("--tests", nargs="+", choices=TESTS, default=TESTS)
    flags = flags.parse_args()
    results = [Experiments(flags, seed).figures() for seed in flags.seeds]
    for key in results[0]:
        each = " ".join(f"{100 * result[key]:5.1f}" for result in results)
        print(f"{key:<50}{100 * fmean(result[key] for result in results):6.1f}   ({each})")


if __name__ == "__main__":
    main()
