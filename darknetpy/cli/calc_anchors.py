"""darknetpy detector calc_anchors"""

from argparse import Namespace
from pathlib import Path

from darknetpy import progress
from darknetpy.api.anchors import calc_anchors, counters_line
from darknetpy.formats.atomic import write_atomically


def run(values: Namespace) -> None:
    anchors = calc_anchors(
        values.data,
        values.cfg,
        num_of_clusters=values.num_of_clusters,
        width=values.width,
        height=values.height,
        seed=values.seed or 0,
        plot="anchors.png" if values.show else None,
        write=values.write,
        skip_bad=values.skip_bad,
        verbose=True,
    )
    progress.say("Saving anchors to the file: anchors.txt ")
    write_atomically(Path("counters_per_class.txt"), counters_line(anchors).encode())
    write_atomically(Path("anchors.txt"), anchors.text.encode())
