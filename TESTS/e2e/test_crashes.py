"""SIGKILL at random moments: 10 times in all. bench/sessions.py does it 1,000 times."""

import sys

import pytest

from support.crashing import survive_kills


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs the sandbox and SIGKILL")
@pytest.mark.parametrize("seed", range(2))
def test_nothing_is_lost_or_done_twice(tmp_path, seed):
    assert survive_kills(tmp_path, kills=5, seed=seed) > 0
