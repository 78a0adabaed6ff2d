import pytest

from support.program import Program
from support.server import ScriptedServer


@pytest.fixture
def server():
    """A 1.7B model with no replies yet."""
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture
def program(tmp_path, server):
    return Program(tmp_path, server)
