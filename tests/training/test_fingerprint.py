from support import ROOT

from darknetpy.graph.graph import load_graph
from darknetpy.training.checkpoint.fingerprint import layers_digest


def test_the_layers_digest_is_the_one_that_released_side_files_hold():
    """Renaming a spec or reordering its fields would make resumed runs report changed layers."""
    assert (
        layers_digest(load_graph(str(ROOT / "darknetpy/doctor/layers.cfg"))) == "092ca2e2a73d8480"
    )
