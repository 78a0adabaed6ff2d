"""The bundler, and the rules of layout that it holds."""

import pytest

from bundle import ROOT, BundleError, build_script


def test_the_committed_script_is_the_source():
    assert (ROOT / "agentic_chat.py").read_text(encoding="utf-8") == build_script(), "run tools/bundle.py"


@pytest.mark.parametrize(
    ("low", "high", "fault"),
    [
        ("from agentic.terminal.high import top", "top = 1", "higher layer"),
        ("same = 1", "same = 2", "two things"),
        ("import requests", "", "not in the standard library"),
        ("value = 1", "import agentic.base.low", "import name"),
        ("value = 1", "from agentic.base.low import value as other", "no alias"),
    ],
)
def test_what_one_script_cannot_express_is_refused(tmp_path, low, high, fault):
    for name, text in {"base/low.py": low, "terminal/high.py": high}.items():
        (path := tmp_path / "agentic" / name).parent.mkdir(parents=True)
        path.write_text(f'"""A module."""\n{text}\n')
    with pytest.raises(BundleError, match=fault):
        build_script(tmp_path)
