"""The files that Darknet is given, and what it cannot do with them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from darknetpy.errors import FileError
from darknetpy.exporters.darknet.layers import stock_net
from darknetpy.formats.licence import licence_line
from darknetpy.formats.weights import Weights, read_weights, write_weights
from darknetpy.graph import heads, layers
from darknetpy.graph.graph import Graph, nearest_multiples

HEADING = "# darknetpy exported this net for detection in Darknet."
SIDE_STEP = 32


def check_runs_in_darknet(graph: Graph) -> None:
    net = graph.net
    if net.tile:
        raise FileError(
            graph.path,
            "this model slides windows over an image, which Darknet cannot. Add -data, to size the "
            "net for whole images, or give their size: -set tile=0 -set width=W -set height=H.",
        )
    for key, side in ("width", net.width), ("height", net.height):
        if side % SIDE_STEP:
            cure = f"-set {key}={nearest_multiples(side, SIDE_STEP)}"
            raise FileError(net.place, f"Darknet needs a multiple of {SIDE_STEP}. Add {cure}.")


def write_net(cfg: Path, graph: Graph, weights: str) -> None:
    """The cfg, without its heading, and the weights beside it."""
    trained = read_weights(weights)
    net = stock_net(graph, trained.values)
    cfg.write_bytes(net.text.encode())
    write_weights(cfg.with_suffix(".weights"), Weights(trained.seen, net.weights))


def describe_net(cfg: Path, names: Sequence[str], thresh: float, licence: str | None) -> None:
    """Adds the cfg's heading, and the .names and .data files."""
    heading = [HEADING, f"# Run it with -thresh {thresh:g}"]
    heading += [licence_line(licence)] if licence else []
    cfg.write_bytes(_lines([*heading, ""]) + cfg.read_bytes())
    listing = cfg.with_suffix(".names")
    listing.write_bytes(_lines(names))
    keys = [f"classes={len(names)}", f"names={listing.name}"]
    cfg.with_suffix(".data").write_bytes(_lines(keys))


def limitations(graph: Graph) -> Iterator[str]:
    if any(isinstance(x, layers.Reorg | heads.Region | heads.GaussianYolo) for x in graph.layers):
        yield "hank-ai's Darknet has dropped [reorg], [region] and [Gaussian_yolo]. Use AlexeyAB's."
    if any(getattr(layer, "activation", None) == "relu6" for layer in graph.layers):
        yield "AlexeyAB's Darknet gives 0 for relu6 on a CPU. Use a GPU there, or hank-ai's."
    if graph.net.letter_box:
        yield (
            "this model needs a letter box. `detector test` adds it, but hank-ai's `map` and C++ "
            "API stretch an image. For those, first pad it to the net's proportions."
        )
    if graph.net.pixel_range:
        low, high = graph.net.pixel_range
        yield f"Darknet reads 8 bits. First scale each image from {low:g}-{high:g} to 0-255."


def _lines(lines: Sequence[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
