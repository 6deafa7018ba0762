import os
from pathlib import Path

import onnx
import onnx_nets as nets
import pytest
from support import run_cli

from darknetpy import limits


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    nets.save("net.onnx")
    return lambda line: run_cli(capsys, f"convert {line} -threads 1")


@pytest.mark.parametrize(
    ("flags", "stem"),
    [("", "net"), ("-out a/v1.2", "a/v1.2"), ("-out b.cfg", "b"), ("-out c/", "c/net")],
)
def test_three_files_are_written_and_may_be_again(convert, flags, stem):
    assert [convert(f"net.onnx {flags}").status for _ in range(2)] == [0, 0]
    written = {path.as_posix() for path in Path().rglob("*") if path.is_file()} - {"net.onnx"}
    assert written == {f"{stem}.{suffix}" for suffix in ("cfg", "weights", "names")}


@pytest.mark.parametrize("name", ["net.cfg", "net.weights", "net.names"])
def test_a_users_file_stays_and_nothing_is_written(convert, name):
    Path(name).write_text("mine")
    result = convert("net.onnx")
    assert result.status and name in result.err
    assert sorted(os.listdir()) == sorted([name, "net.onnx"])
    assert Path(name).read_text() == "mine"


def test_a_checkpoint_is_not_opened(convert):
    Path("best.pt").write_bytes(b"cos\nmkdir\n(S'unpickled'\ntR.")
    assert "yolo export model=best.pt format=onnx" in convert("best.pt").err
    assert not Path("unpickled").exists()


def test_damaged_files(convert):
    whole = Path("net.onnx").read_bytes()
    short, unlinked = onnx.load("net.onnx"), onnx.load("net.onnx")
    short.graph.initializer[0].raw_data = b"1234"
    del unlinked.graph.node[3]
    damaged = short.SerializeToString(), unlinked.SerializeToString()
    for content in b"", b"<html>", whole[: len(whole) // 2], *damaged:
        Path("bad.onnx").write_bytes(content)
        result = convert("bad.onnx")
        assert result.status and "bad.onnx: " in result.err and "again" in result.err
    assert "missing.onnx: " in convert("missing.onnx").err


def test_a_huge_file(convert, monkeypatch):
    monkeypatch.setattr(limits, "ONNX_BYTES", 1000)
    assert "limit" in convert("net.onnx").err


def test_external_data_must_be_in_the_models_folder(convert):
    Path("a/b").mkdir(parents=True)
    settings = {"location": "data", "size_threshold": 100}
    onnx.save(onnx.load("net.onnx"), "a/net.onnx", save_as_external_data=True, **settings)
    assert convert("a/net.onnx").status == 0
    for location in "../data", str(Path("a/data").resolve()), "missing":
        model = onnx.load("a/net.onnx", load_external_data=False)
        for entry in (x for tensor in model.graph.initializer for x in tensor.external_data):
            entry.value = location if entry.key == "location" else entry.value
        Path("a/b/net.onnx").write_bytes(model.SerializeToString())
        assert "own folder" in convert("a/b/net.onnx").err
