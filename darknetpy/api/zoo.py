"""What `download`, `cfg` and `models` do."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from darknetpy import progress
from darknetpy.errors import UsageError, suggestion
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import prepare_output, same_as
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph, load_graph
from darknetpy.graph.heads import Anchored, Yolo
from darknetpy.recipe.lines import change_lines
from darknetpy.recipe.optimiser import with_recipe
from darknetpy.recipe.recipe import headed
from darknetpy.zoo.backbones import Backbone, record_for
from darknetpy.zoo.download import backbone_file, detector_file
from darknetpy.zoo.models import MODELS, RECORDS, ModelRecord
from darknetpy.zoo.starting import check_model, starting_cfg

if TYPE_CHECKING:
    from darknetpy.ops.backend import Backend


class ModelCost(NamedTuple):
    record: ModelRecord
    graph: Graph
    latency_ms: float


def download(
    model: str, detector: bool = False, url: str | None = None, out: str | None = None
) -> Path:
    """`model` is a name, a cfg, or the name of the file that is wanted."""
    originals = [record for record in RECORDS.values() if record.extends is None]
    by_file = {record.file: record for record in originals}
    known = RECORDS | by_file | {Backbone(record).name: record for record in originals}
    if model not in known:
        check_model(model, {})
    record = known.get(model) or record_for(load_graph(model))
    if record is None:
        raise UsageError(
            f"no backbone is known to fit {model}. Get one from the cfg's publisher. There are "
            f"backbones for {', '.join(MODELS)}, and for cfgs that start with their layers."
        )
    record = RECORDS[record.extends or record.name]
    if detector or model in by_file or not record.backbone:
        path = detector_file(record, url)
    else:
        path = backbone_file(Backbone(record), url)
    if out is None:
        return path
    is_folder = os.path.isdir(out) or out.endswith(("/", os.sep))
    copy = Path(out, path.name) if is_folder else Path(out)
    content = path.read_bytes()
    write_atomically(prepare_output(copy, same_as(content, path.name)), content)
    return copy


def make_cfg(
    model: str,
    classes: int | None = None,
    *,
    width: int | None = None,
    height: int | None = None,
    channels: int | None = None,
    recipe: str | None = None,
    out: str | None = None,
) -> str:
    """The cfg's text, which goes to `out` too. Each change to a user's own cfg gets a notice."""
    given = {"width": width, "height": height, "channels": channels}
    net = {key: value for key, value in given.items() if value}
    check_model(model, net)
    if classes is None and recipe and model not in RECORDS:
        classes = load_graph(model).last_head.classes
    if classes is None:
        raise UsageError("give the number of classes, as in -classes 3.")
    cfg = starting_cfg(model, classes).with_net(net)
    if cfg.net.get("batch", "1") == "1":  # which cannot be trained
        cfg.net.update({"batch": 64, "subdivisions": 16})
    if recipe:
        cfg = with_recipe(cfg, recipe)
    graph = cfg.graph()
    for warning in graph.warnings(training=True):
        progress.warn(warning)
    if recipe == "tuned" and any(
        isinstance(x, Anchored) and type(x) is not Yolo for x in graph.heads
    ):
        progress.notice("these heads keep their own loss, since the tuned one is for [yolo].")
    if model not in MODELS:
        for line in change_lines(Cfg.read(model), cfg):
            progress.notice(line)
    elif recipe:
        cfg = headed(cfg, f"cfg {model} -classes {classes} -recipe {recipe}")
    if out is not None:
        kind = same_as(cfg.text.encode(), "the cfg that this command writes")
        write_atomically(prepare_output(out, kind, [model]), cfg.text.encode())
    return cfg.text


def model_costs(
    names: Sequence[str], classes: int, sides: Mapping[str, int], backend: "Backend"
) -> Iterator[ModelCost]:
    from darknetpy.evaluation.untrained import cfg_latency_ms

    for name in names:
        if name not in MODELS:
            raise UsageError(f"{name} is not a model with a cfg.{suggestion(name, MODELS)}")
        check_model(name, sides)
    graphs = ((name, starting_cfg(name, classes).with_net(sides).graph()) for name in names)
    return (ModelCost(MODELS[name], x, cfg_latency_ms(x, backend)) for name, x in graphs)
