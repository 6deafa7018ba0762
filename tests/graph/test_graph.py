import pytest
from support import TINY_CFG, graph_of

from darknetpy.errors import DarknetError
from darknetpy.training.optim.schedule import learning_rate


def edited(old, new, **overrides):
    assert old in TINY_CFG
    return graph_of(TINY_CFG.replace(old, new, 1), **overrides)


def test_shapes_and_links():
    graph = graph_of(TINY_CFG + "[route]\nlayers=-3, 1\n[upsample]")
    assert graph.layers[5].inputs == (2, 1)
    assert [graph.shapes[i] for i in (0, 1, 4, 6)] == [
        (8, 32, 32),
        (8, 8, 8),
        (16, 8, 8),
        (16, 16, 16),
    ]


def test_a_repeated_key_keeps_its_first_value_and_is_reported():
    graph = edited("width=64", "width=32\nwidth=96")
    assert graph.net.width == 32
    assert graph.warnings(False) == ["net.cfg:5: width=96 is ignored: net.cfg:4 sets 32 first."]


def test_comments_spaces_and_windows_line_ends():
    text = TINY_CFG.replace("width=64", "; note\n  width = 416#900").replace("\n", "\r\n")
    assert graph_of(text).net.width == 416


def test_steps_are_truncated_and_may_be_negative():
    assert graph_of(TINY_CFG, steps="-1,4800.9").net.schedule.steps == (-1, 4800)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("classes=3", "classes=4", r"net.cfg:29: .*\(4 \+ 5\) x 2\. Set filters=18"),
        ("[dropout]", "[lstm]", r"net.cfg:25: \[lstm\] \(a recurrent layer\) is not supported"),
        ("activation=leaky", "activation=leeky", "net.cfg:19: activation=leeky .* leaky"),
        ("filters=8", "filters=eight", "net.cfg:15: filters=eight must be a number"),
        ("filters=8", "filters=0", "net.cfg:15: filters=0 must be at least 1"),
        ("filters=8", "filters 8", "net.cfg:15: expected key=value"),
        ("filters=8", "filters=8\nxnor=1", "net.cfg:16: xnor=1 .XNOR.* is not supported"),
        ("filters=8", "filters=8\ngroups=2", "net.cfg:13: layer 0 has groups=2"),
        ("learning_rate=0.001", "learning_rate=0,001", "net.cfg:7: .* decimal point"),
        ("[dropout]\nprobability=.1", "[route]\nlayers=3", "net.cfg:26: .* earlier layers"),
        ("[dropout]\nprobability=.1", "[route]\nlayers=0,1", "net.cfg:25: .* differ in size"),
        ("mask=0,1", "mask=1,2", "net.cfg:34: mask must list"),
        ("num=2", "num=3", "net.cfg:35: num=3 needs 6"),
        ("num=2", "num=2\n[maxpool]", "net.cfg:38: .* reads the output of the head"),
        ("width=64\n", "", "net.cfg:1: .* width=416"),
        ("[net]", "classes=3", "net.cfg:1: .* order of the files"),
    ],
)
def test_a_mistake_names_its_line(old, new, message):
    with pytest.raises(DarknetError, match=message):
        edited(old, new)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch": 1, "subdivisions": 1}, "-set batch=64"),
        ({"subdivisions": 8}, "more than batch"),
        ({"max_batches": 0}, "max_batches"),
        ({"policy": "steps"}, "a scale for each step"),
    ],
)
def test_some_cfgs_run_but_do_not_train(settings, message):
    graph = graph_of(TINY_CFG, **settings)
    assert graph.warnings(training=False) == []
    with pytest.raises(DarknetError, match=message):
        graph.warnings(training=True)


def test_a_key_without_effect_is_reported_only_if_it_is_set_to_do_something():
    assert edited("hue=.1", "angle=0.0").warnings(True) == []
    assert edited("hue=.1", "angle=30").warnings(True) == [
        "net.cfg:9: angle=30 has no effect here."
    ]
    assert "Did you mean mosaic?" in edited("hue=.1", "mosiac=1").warnings(True)[0]


def test_set_refuses_an_unknown_key():
    with pytest.raises(DarknetError, match="Did you mean subdivisions"):
        graph_of(TINY_CFG, subdivision=2)


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"policy": "constant"}, {1: 1, 100: 1}),
        ({"burn_in": 10}, {5: 1 / 16, 10: 1}),
        ({"policy": "step", "step": 10, "scale": 0.5}, {9: 1, 10: 0.5, 25: 0.25}),
        ({"policy": "steps", "steps": "10,20", "scales": ".1,5"}, {9: 1, 10: 0.1, 20: 0.5}),
        ({"policy": "steps", "steps": "30,20", "scales": ".1,5"}, {25: 1, 30: 0.5}),
        ({"policy": "exp", "gamma": 0.5}, {3: 0.125}),
        ({"policy": "poly", "power": 2}, {50: 0.25, 100: 0}),
        ({"policy": "sigmoid", "gamma": 50, "step": 20}, {1: 1, 20: 0.5, 100: 0}),
        (
            {"policy": "sgdr", "sgdr_cycle": 10, "learning_rate_min": 0.2},
            {5: 0.6, 10: 0.2, 20: 0.6},
        ),
    ],
)
def test_policies(settings, rates):
    schedule = graph_of(TINY_CFG, learning_rate=1, max_batches=100, **settings).net.schedule
    assert {i: learning_rate(schedule, i) for i in rates} == pytest.approx(rates)
