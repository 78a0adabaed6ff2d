"""Settings, text and the workspace rule."""

import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentic.base.config import load_config
from agentic.base.errors import UsageError
from agentic.base.home import Home, choose_workspace
from agentic.base.text import decode_text, make_visible

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_reads_the_same_however_it_was_saved(encoding):
    assert decode_text("café – €5\r\nnext\r".encode(encoding)) == "café – €5\nnext\n"


@given(st.text())
def test_no_control_character_reaches_the_screen(text):
    assert all(char in "\n\t" or unicodedata.category(char) != "Cc" for char in make_visible(text))


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    path = tmp_path / "config.json"
    path.write_bytes('{"model": "file", "host": "file", "think": "deep"}'.encode("utf-16"))
    monkeypatch.setenv("AGENTIC_CHAT_MODEL", "environment")
    monkeypatch.setenv("OLLAMA_HOST", "environment")
    config = load_config(path, {"model": "flag", "host": None})
    assert (config.model, config.host, config.think) == ("flag", "environment", "deep")


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"modle": "x"}', '{"num_ctx": -1}', '{"num_ctx": 1.5}', '{"num_ctx": true}', '{"model": 3}']
)
def test_a_bad_config_names_the_file_and_a_remedy(tmp_path, text):
    (path := tmp_path / "config.json").write_text(text)
    with pytest.raises(UsageError) as raised:
        load_config(path, {})
    assert str(path) in raised.value.cause and raised.value.remedy


def test_a_folder_that_is_too_wide_or_holds_home_gives_a_private_workspace(tmp_path, monkeypatch):
    user, project, checkout = (tmp_path / name for name in ("user", "user/project", "checkout"))
    project.mkdir(parents=True)
    checkout.mkdir()
    monkeypatch.setattr(Path, "home", lambda: user)
    for current, expected in {user: None, Path(tmp_path.anchor): None, checkout: None, project: project}.items():
        monkeypatch.chdir(current)
        assert choose_workspace(Home(checkout), None) == expected
