"""darknetpy init"""

from argparse import Namespace
from pathlib import Path

from darknetpy import progress
from darknetpy.dataset.index import Dataset
from darknetpy.importers.gather import Gathered
from darknetpy.importers.importing import Import, dataset_lines
from darknetpy.importers.names import names_given
from darknetpy.importers.source import TRAIN
from darknetpy.loader.windows import Windows, epoch_size
from darknetpy.project.folder import DATA, NAMES, STORE, is_kept_in, new_project, write_project
from darknetpy.recipe.advice.sizes import small_box_advice
from darknetpy.recipe.configure import Configured, configure
from darknetpy.recipe.depth import with_pixel_range
from darknetpy.system import shell
from darknetpy.zoo.backbones import backbone_for
from darknetpy.zoo.models import MODELS
from darknetpy.zoo.retarget import set_net
from darknetpy.zoo.starting import check_model, starting_cfg


def run(values: Namespace) -> None:
    model = values.model
    folder = Path(values.out)
    size = {side: getattr(values, side) for side in ("width", "height") if getattr(values, side)}
    check_model(model, size)
    given = names_given(values.names) if values.names else None
    source = Import(
        values.source,
        values.valid,
        given,
        values.format,
        values.shapes,
        values.seed or 0,
        values.skip_bad,
    )
    cfg_name = f"{model if model in MODELS else Path(model).stem}.cfg"
    with new_project(folder) as store:
        found = source.gather(store)
        names = found.names.names
        training = found.part(TRAIN)
        cfg = _fitted_cfg(values, size, len(names), training)
        write_project(folder, found.examples, names, values.copy)
        (folder / cfg_name).write_bytes(cfg.text.encode())
    lines = [
        *dataset_lines(found),
        *_cfg_lines(cfg, cfg_name, training, values.recipe),
        *_written_lines(found, folder, cfg_name, values.copy),
        *(f"\n{advice}" for advice in small_box_advice(cfg.graph, training, names)),
        *_next_commands(cfg, model, folder / DATA, folder / cfg_name),
    ]
    progress.say("\n".join(lines))


def _fitted_cfg(
    values: Namespace, size: dict[str, int], classes: int, training: Dataset
) -> Configured:
    model = values.model
    text, _ = starting_cfg(model, classes, size)
    text = set_net(text, model, {"tile": 1} if values.tile else {})
    text = with_pixel_range(text, model, training.images)
    cfg = configure(text, model, training, values.recipe)
    for remark in cfg.remarks:
        progress.notice(remark)
    for warning in cfg.graph.warnings(training=True):
        progress.warn(warning)
    return cfg


def _written_lines(found: Gathered, folder: Path, cfg_name: str, is_copy: bool) -> list[str]:
    if is_copy:
        images = "Its images are copies, so it stands alone."
    elif all(is_kept_in(example.image, folder) for example in found.examples):
        images = f"Its images are links into {folder / STORE}, and move with it."
    else:
        images = "Its images are links, so leave the originals where they are."
    lines = [f"Wrote {DATA}, {NAMES}, {cfg_name}, the lists and the labels in {folder}. {images}"]
    if any(example.coco for example in found.examples):
        lines.append(
            f"With eval = coco in {DATA}, `detector valid` writes results with the source's ids."
        )
    return lines


def _cfg_lines(cfg: Configured, name: str, training: Dataset, recipe: str) -> list[str]:
    net = cfg.graph.net
    unit = "windows" if net.tile else "images"
    iterations = net.schedule.max_batches
    size = net.width, net.height
    epochs = iterations * net.batch / epoch_size(training, net)
    return [
        *([Windows(training, size, net.tile_overlap).describe()] if net.tile else []),
        f"{name} trains at {net.width} x {net.height}, for {iterations:,} iterations of "
        f"{net.batch} {unit} ({epochs:.0f} epochs), with -recipe {recipe} at a rate of "
        f"{net.schedule.learning_rate:g}. Its anchors fit the boxes with a mean IoU of "
        f"{cfg.anchor_iou:.0%}.",
    ]


def _next_commands(cfg: Configured, model: str, data: Path, path: Path) -> list[str]:
    backbone = backbone_for(cfg.graph)
    files = shell.join(map(str, [data, path, *([backbone.path] if backbone else [])]))
    commands = [f"check {files}", f"detector train {files} -map"]
    heading = "Next, see what the run will take, and train:"
    if backbone is None:
        heading = f"No backbone is known for {model}. Add one after the cfg if you can. {heading}"
        if cfg.graph.net.channels == 1:
            heading = f"Published backbones need channels=3, which takes grey images too. {heading}"
    elif not backbone.path.is_file():
        commands.insert(0, f"download {model if model in MODELS else shell.quote(str(path))}")
        heading = "Next, fetch the pretrained backbone, see what the run will take, and train:"
    return ["", heading, *(f"  darknetpy {command}" for command in commands)]
