"""What `init`, `cfg` and `calc_anchors` say of the cfg that they have made or changed."""

from collections.abc import Iterable, Iterator

from darknetpy.dataset.index import Dataset
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Region
from darknetpy.loader.windows import epoch_size
from darknetpy.recipe.choice import Choice
from darknetpy.recipe.clustering import stride_of


def choice_lines(choices: Iterable[Choice], graph: Graph, training: Dataset) -> Iterator[str]:
    yield from (f"  {choice.what}: {choice.why}." for choice in choices)
    net = graph.net
    iterations = net.schedule.max_batches
    unit = "windows" if net.tile or net.window else "images"
    epochs = iterations * net.batch / epoch_size(training, net)
    yield (
        f"  {iterations:,} iterations of {net.batch} {unit}, at a rate of "
        f"{net.schedule.learning_rate:g}: that is {epochs:.0f} epochs."
    )


def change_lines(before: Cfg, after: Cfg) -> Iterator[str]:
    changes = after.changes_from(before)
    for section in after.sections:
        keys = [key for changed, key in changes if changed is section]
        if edits := [
            f"{key}={section.get(key)}" if section.get(key) else f"no {key}" for key in keys
        ]:
            yield f"[{section.name}] at line {section.place.line}: {', '.join(edits)}"
    if any(key == "scale_x_y" for _, key in changes):
        yield (
            f"scale_x_y moves the boxes, so weights trained with {before.path} still need that cfg "
            "to detect. To train on from them with the new one, add -clear."
        )


def counters_line(counters: Iterable[int]) -> str:
    return f"counters_per_class = {', '.join(map(str, counters))}"


def clustering_lines(count: int, size: tuple[int, int], images: int, boxes: int) -> Iterator[str]:
    """Darknet's, as are those of `anchor_lines`."""
    yield f" num_of_clusters = {count}, width = {size[0]}, height = {size[1]} "
    yield f" read labels from {images} images, with {boxes} boxes"


def anchor_lines(text: str, mean_iou: float, counters: Iterable[int]) -> Iterator[str]:
    yield f"\n{counters_line(counters)}\n"
    yield f" avg IoU = {100 * mean_iou:2.2f} % \n"
    yield f"anchors = {text}"


def proposal_lines(path: str, present_iou: float, proposed: Graph) -> Iterator[str]:
    yield f"\nThe anchors that {path} has now fit with a mean IoU of {present_iou:.2%}."
    for head in proposed.heads:
        mask = "" if isinstance(head, Region) else f"mask = {','.join(map(str, head.mask))}, "
        yield (
            f"The head at line {head.place.line} has stride {stride_of(proposed, head):g}: "
            f"{mask}num = {len(head.anchors) // 2}, and filters = {head.channels} before it."
        )
