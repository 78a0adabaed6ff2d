import pytest

from support.program import Program
from support.server import ScriptedServer, model_entry


@pytest.fixture
def server():
    """A 1.7B model with no replies yet."""
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture(params=[1.7, pytest.param(14, marks=pytest.mark.slow)], ids=["small", "large"])
def either_size(request, server):
    server.models = [model_entry("scripted", billions=request.param)]


@pytest.fixture
def program(tmp_path, server):
    return Program(tmp_path, server)
