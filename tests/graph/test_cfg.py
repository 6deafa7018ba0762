import pytest
from support import TINY_CFG

from darknetpy.errors import FileError
from darknetpy.formats.cfg import Section
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.retarget import with_anchors, with_classes

OWN = "# mine\n\n[net]\nWidth = 64  # small\nhue=.1\nhue=.2\n\n# next\n[maxpool]\nsize=2"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_edit_keeps_the_comments_and_the_layout(ending):
    cfg = Cfg.parse(OWN.replace("\n", ending), "own.cfg")
    edited = cfg.with_net({"width": 96, "hue": None, "tile": 1, "flip": None})
    edited.layers[0].update({"stride": 2})
    expected = "# mine\n\n[net]\nWidth = 96  # small\ntile=1\n#hue=.1\n#hue=.2\n\n# next\n"
    assert edited.text == f"{expected}[maxpool]\nsize=2\nstride=2\n".replace("\n", ending)
    assert cfg.text == OWN.replace("\n", ending)
    assert {key for _, key in edited.changes_from(cfg)} == {"width", "hue", "tile", "stride"}


def test_the_data_and_the_text_give_the_same_graph():
    cfg = with_classes(Cfg.parse(TINY_CFG, "own.cfg"), 5)
    cfg = with_anchors(cfg, "4,4, 8,8, 9,12", [(0, 1, 2)])
    cfg.sections.insert(2, Section.new("dropout", cfg.path, {"probability": 0.5}))
    graph = Cfg.parse(cfg.text, "own.cfg").graph()
    assert graph.shapes == cfg.graph().shapes and graph.last_head.channels == 30
    assert graph.layers[1].probability == 0.5


def test_an_error_after_an_edit_names_the_line_of_the_file():
    text = TINY_CFG.replace("classes=3", "classes=3\njitter=7")
    with pytest.raises(FileError, match=f"own.cfg:{text.splitlines().index('jitter=7') + 1}:"):
        Cfg.parse(text, "own.cfg").with_net({"tile": 1, "blur": 1}).graph()
