import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from darknetpy.errors import FileError
from darknetpy.formats.text import decode


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
@example("".join(f"a.jpg,{x},10,40,30,猫\n" for x in range(4)))
@example("# coding: cp1252\nGröße")
@example('<?xml version="1.0" encoding="windows-1252"?>é')
@example("")
def test_unicode_always_reads_as_written(text):
    assert decode(text.encode(), "a", "list") == text
    for encoding in "utf-8", "utf-16-le", "utf-16-be":
        assert decode(f"\ufeff{text}".encode(encoding), "a", "list") == text


@pytest.mark.parametrize("text", ["é", "Größe\r", "5 € – “œuf”\r\n"])
def test_windows_1252(text):
    assert decode(text.encode("cp1252"), "a", "list") == text


@pytest.mark.parametrize("content", [bytes(20), b"\x89PNG\x8d", "ねこ、いぬ".encode("shift_jis")])
def test_other_bytes_are_refused_and_nothing_is_logged(content, caplog):
    with pytest.raises(FileError, match="save it as UTF-8"):
        decode(content, "a", "list")
    assert not caplog.records
