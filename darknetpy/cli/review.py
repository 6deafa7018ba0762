"""darknetpy review"""

from argparse import Namespace

from darknetpy.api.reviewing import review

SAME_NAMES = ("out", "names", "findings", "minutes", "pretrained", "port", "skip_bad", "threads")


def run(values: Namespace) -> None:
    gpu = -1 if values.nogpu else values.i
    review(
        values.source,
        automatic=not values.manual,
        show=not values.dont_show,
        device=None if gpu is None else "cpu" if gpu < 0 else f"cuda:{gpu}",
        **{name: getattr(values, name) for name in SAME_NAMES},
    )
