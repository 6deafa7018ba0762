"""darknetpy detector calc_anchors"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.anchors import calc_anchors, counters_line
from darknetpy.cli.inputs import output_file
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import ANCHORS


def run(values: Namespace) -> None:
    counters_file = output_file(values, "counters_per_class.txt", ANCHORS)
    anchors_file = output_file(values, "anchors.txt", ANCHORS)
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
    write_atomically(counters_file, counters_line(anchors).encode())
    write_atomically(anchors_file, anchors.text.encode())
