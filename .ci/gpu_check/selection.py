"""A pytest plugin that keeps one shard of the tests that run on a device."""

import re

import pytest


def pytest_addoption(parser):
    parser.addoption("--path", help="cuda:0, or cpu to rehearse")
    parser.addoption("--shard", default="0/1")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A file that needs a library which this machine lacks is skipped, and the summary says so."""
    report = yield
    missing = re.search(r"ModuleNotFoundError: No module named '(\w+)'", report.longreprtext)
    if report.failed and missing and missing[1] != "darknetpy":
        report.outcome = "skipped"
        report.longrepr = str(collector.path), 1, f"{missing[1]} is not installed"
    return report


def pytest_collection_modifyitems(config, items):
    from support import PATHS

    path = PATHS[0] if config.option.path == "cpu" else "cuda"
    if path not in PATHS:
        raise pytest.UsageError("torch sees no GPU. The doctor stage says why.")
    shard, shards = map(int, config.option.shard.split("/"))

    def is_wanted(item):
        words = re.split(r"[-\]]", item.name.partition("[")[2])
        return path in words or (path == "cuda" and item.get_closest_marker("gpu"))

    items[:] = list(filter(is_wanted, items))[shard::shards]
