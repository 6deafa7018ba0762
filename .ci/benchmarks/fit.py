"""`fit` on each dataset, from each start. It prints their scores, and writes them in the manual.

With --tune, a quarter of the training list is scored in place of the validation list. That, or any
flag that changes `fit`, leaves the manual as it is.
"""

import hashlib
import re
from argparse import RawTextHelpFormatter
from functools import partial
from pathlib import Path
from statistics import fmean

import darknetpy
from benchmarks import SOURCES, parser, remembered
from darknetpy.system import machine

MINUTES = {"aquarium": 30, "potholes": 10, "helmets": 10, "circuits": 20, "raccoon": 10, "bccd": 10}
# Each start's keywords of `fit`, as paths in the shared folder.
STARTS = {
    "default": {"pretrained": "models"},
    "YOLOv8n": {"model": "models/yolov8n.onnx"},
    "yolo-fastest": {"pretrained": "yolo-fastest"},
}
PAGE = Path(__file__).resolve().parents[2] / "docs/results.md"
COLUMNS = ["data", "minutes", *STARTS, "Ultralytics", "on"]
HEADER = f"| {' | '.join(COLUMNS)} |\n" + "|---" * len(COLUMNS) + "|\n"
TUNING_SHARE = 0.25


def training_part(flags, dataset):
    """A source that has only the dataset's training images."""
    folder = flags.out / f"training-{dataset}"
    if not folder.is_dir():
        darknetpy.init(flags.shared / SOURCES[dataset], folder, model="yolo-fastest", link=True)
    for name in "valid.txt", "test.txt", "difficult.txt":
        (folder / name).unlink(missing_ok=True)
    (folder / "obj.data").write_text("train = train.txt\nnames = obj.names\nroot = .\n")
    return folder / "obj.data"


def run(flags, project, dataset, start, seed):
    source = training_part(flags, dataset) if flags.tune else flags.shared / SOURCES[dataset]
    keywords = {key: flags.shared / path for key, path in STARTS[start].items()}
    result = darknetpy.fit(
        source,
        project,
        minutes=flags.minutes or MINUTES[dataset],
        valid=TUNING_SHARE if flags.tune else None,
        overrides=dict(setting.split("=", 1) for setting in flags.set),
        link=True,
        seed=seed,
        threads=flags.threads,
        precision=flags.precision,
        verbose=True,
        **keywords | ({"model": flags.model} if flags.model else {}),
    )
    files = result.data, result.cfg, result.weights
    score = partial(darknetpy.evaluate, *files, coco=True, threads=flags.threads)
    voted = score().coco
    plain = score(overrides={"box_voting": 0}).coco
    scores = {"ap50": voted.ap50, "ap": voted.ap, "plain_ap50": plain.ap50, "plain_ap": plain.ap}
    return {key: 100 * value for key, value in scores.items()} | {"minutes": result.seconds / 60}


def mean_scores(flags, dataset, start):
    """A run that has been made with the same flags is not made again."""
    model = flags.model and Path(flags.model)
    model = model.read_bytes() if model and model.is_file() else model
    settings = flags.tune, flags.minutes, model, flags.set, flags.threads, flags.precision
    tag = hashlib.sha256(repr(settings).encode()).hexdigest()[:8]
    results = []
    for seed in flags.seeds:
        project = flags.out / f"fit-{dataset}-{start}-{tag}-{seed}"
        measure = partial(run, flags, project, dataset, start, seed)
        results.append(remembered(Path(f"{project}.json"), measure))
    return {key: fmean(result[key] for result in results) for key in results[0]}


def with_cells(page, cells):
    """In the row of their data. The table's other cells stay."""
    if HEADER not in page:
        page += f"\n{HEADER}"
    table = re.search(re.escape(HEADER) + r"((\|.*\n)*)", page)
    lines = ([cell.strip() for cell in x.split("|")[1:-1]] for x in table[1].splitlines())
    rows = {line[0]: dict(zip(COLUMNS, line, strict=True)) for line in lines}
    rows.setdefault(cells["data"], dict.fromkeys(COLUMNS, "")).update(cells)
    text = "".join(f"| {' | '.join(row.values())} |\n" for row in rows.values())
    return page[: table.start(1)] + text + page[table.end() :]


def read_flags():
    flags = parser(__doc__, seeds=[1, 2])
    flags.formatter_class = RawTextHelpFormatter
    flags.add_argument("--data", nargs="*", choices=MINUTES, default=list(MINUTES))
    flags.add_argument("--starts", nargs="*", choices=STARTS, default=["default", "YOLOv8n"])
    flags.add_argument("--precision", default="auto")
    flags.add_argument("--on", default=machine.processor_name(), help="the machine, in words")
    flags.add_argument("--page", type=Path, default=PAGE)
    flags.add_argument("--tune", action="store_true")
    flags.add_argument("--minutes", type=float)
    flags.add_argument("--model", help="in place of the start's, such as an edited cfg of convert")
    flags.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE")
    return flags.parse_args()


def main():
    flags = read_flags()
    for dataset in flags.data:
        for start in flags.starts:
            mean = mean_scores(flags, dataset, start)
            cell = f"{mean['ap50']:.1f} / {mean['ap']:.1f}"
            plain = f"{mean['plain_ap50']:.1f} / {mean['plain_ap']:.1f}"
            print(f"{dataset}, {start}: {cell}; {plain} unvoted; {mean['minutes']:.1f} minutes")
            if not (flags.tune or flags.minutes or flags.model or flags.set):
                row = {"data": dataset, "minutes": str(MINUTES[dataset]), "on": flags.on}
                flags.page.write_text(with_cells(flags.page.read_text(), row | {start: cell}))


if __name__ == "__main__":
    main()
