"""The table of sections and keys, against the parser and the docs."""

import pytest
from support import ROOT, TINY_CFG, graph_of

from darknetpy.errors import FileError
from darknetpy.formats.cfg import parse_cfg
from darknetpy.graph.graph import SECTIONS
from darknetpy.graph.keys import Keys
from darknetpy.graph.manual import manual
from darknetpy.graph.net import read_net
from darknetpy.graph.vocabulary import ACTIVATIONS, KEYS, NET, REFUSED_SECTIONS, Support
from darknetpy.ops.curve import REFERENCES

REQUIRED = {"width": 8, "height": 8, "channels": 3, "layers": -1, "from": -1}


def read(name, **settings):
    """The spec, its keys, and the remarks on the last of the settings."""
    required = {key: value for key, value in REQUIRED.items() if key in KEYS[name]}
    lines = [f"[{name}]", *(f"{key}={value}" for key, value in (required | settings).items())]
    keys = Keys(parse_cfg("\n".join(lines), "net.cfg")[0], [])
    spec = read_net(keys) if name == "net" else SECTIONS[name].read(keys, 1)
    return spec, keys, [remark for remark in keys.remarks if remark.place.line == len(lines)]


def test_the_docs_are_current():
    assert (ROOT / "docs/cfg.md").read_text(encoding="utf-8") == manual(), "run `make cfgs`"


def test_each_section_and_activation_can_run():
    assert KEYS.keys() == {"net", *SECTIONS} and ACTIVATIONS.keys() == REFERENCES.keys()


@pytest.mark.parametrize("name", KEYS)
def test_the_parser_reads_exactly_the_supported_keys(name):
    supported = (Support.YES, Support.OURS)
    assert read(name)[1].known == {
        key for key, row in KEYS[name].items() if row.support in supported
    }


@pytest.mark.parametrize("name", KEYS)
def test_no_unsupported_key_passes_in_silence(name):
    severities = {
        Support.UNTRAINABLE: ["training error"],
        Support.UNUSED: ["training warning"],
        Support.HARMLESS: [],
    }
    for key, row in KEYS[name].items():
        if row.support is Support.REFUSED:
            with pytest.raises(FileError, match=rf"net.cfg:\d+: {key}=7 .* is not supported"):
                read(name, **{key: 7})
        elif row.support in severities:
            assert [remark.severity for remark in read(name, **{key: 7})[2]] == severities[
                row.support
            ]
        if row.support in (Support.REFUSED, *severities) and row.default is not None:
            assert read(name, **{key: row.default})[2] == []


def test_a_default_comes_from_the_table(monkeypatch):
    monkeypatch.setitem(NET, "momentum", NET["momentum"]._replace(default=0.5))
    assert graph_of(TINY_CFG).net.momentum == 0.5


@pytest.mark.parametrize("name", REFUSED_SECTIONS)
def test_a_refused_section_says_what_it_is(name):
    with pytest.raises(FileError, match=rf"net.cfg:38: \[{name}\] .{REFUSED_SECTIONS[name]}"):
        graph_of(f"{TINY_CFG}[{name}]")
