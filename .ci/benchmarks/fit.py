"""`fit` on each dataset, for its own number of minutes. It writes its rows in docs/accuracy.md."""

import re
from functools import partial
from pathlib import Path
from statistics import fmean

import darknetpy
from benchmarks import SOURCES, parser, remembered
from darknetpy.system import machine

RUNS = {
    "aquarium": ("aquarium", 30),
    "circuits": ("circuits", 20),
    "raccoon": ("raccoon", 10),
    "bccd": ("bccd", 10),
    "long": ("aquarium", 120),
}
DOC = Path(__file__).resolve().parents[2] / "docs/accuracy.md"
COLUMNS = "data", "minutes", "seeds", "took", "AP50 / AP", "without voting", "F1", "best F1", "on"
HEADER = f"| {' | '.join(COLUMNS)} |\n" + "|---" * len(COLUMNS) + "|\n"


def train(flags, project, dataset, minutes, seed):
    result = darknetpy.fit(
        flags.shared / SOURCES[dataset],
        project,
        minutes=minutes,
        pretrained=flags.shared / "yolo-fastest",
        seed=seed,
        threads=flags.threads,
        precision=flags.precision,
        verbose=True,
    )
    return {"seconds": result.seconds}


def score(project):
    files = [project / name for name in ("obj.data", "model.cfg", "model.weights")]
    figures = darknetpy.evaluate(*files, coco=True)
    own = figures.coco
    plain = darknetpy.evaluate(*files, coco=True, overrides={"box_voting": 0}).coco
    scores = {"ap50": own.ap50, "ap": own.ap, "plain_ap50": plain.ap50, "plain_ap": plain.ap}
    return scores | {"held_out_f1": figures.held_out_f1, "best_f1": figures.best_f1}


def figures(flags, dataset, minutes, seed):
    project = flags.out / f"fit-{dataset}-{minutes}-{seed}"
    run = remembered(
        Path(f"{project}.json"), partial(train, flags, project, dataset, minutes, seed)
    )
    return run | remembered(Path(f"{project}-scores.json"), partial(score, project))


def row(flags, name):
    dataset, minutes = RUNS[name]
    seeds = flags.seeds[:1] if name == "long" else flags.seeds
    results = [figures(flags, dataset, minutes, seed) for seed in seeds]
    mean = {key: fmean(result[key] for result in results) for key in results[0]}
    return (
        f"| {dataset} | {minutes} | {len(seeds)} | {mean['seconds'] / 60:.1f} | "
        f"{100 * mean['ap50']:.1f} / {100 * mean['ap']:.1f} | "
        f"{100 * mean['plain_ap50']:.1f} / {100 * mean['plain_ap']:.1f} | "
        f"{mean['held_out_f1']:.3f} | {mean['best_f1']:.3f} | {flags.on} |\n"
    )


def with_row(page, line):
    """The row replaces that of the same data and minutes. The table's other rows stay."""
    table = re.search(re.escape(HEADER) + r"((\|.*\n)*)", page)
    by_run = {tuple(x.split("|")[1:3]): x for x in [*table[1].splitlines(keepends=True), line]}
    return page[: table.start(1)] + "".join(by_run.values()) + page[table.end() :]


def main():
    flags = parser(__doc__, seeds=[1, 2])
    flags.add_argument("--runs", nargs="*", choices=RUNS, default=list(RUNS))
    flags.add_argument("--precision", default="auto")
    flags.add_argument("--on", default=machine.processor_name(), help="the machine, in words")
    flags = flags.parse_args()
    for name in flags.runs:
        line = row(flags, name)
        print(line)
        DOC.write_text(with_row(DOC.read_text(), line))


if __name__ == "__main__":
    main()
