import pytest

from support.program import OpenChat, ProgramInProcess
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
def large_model(server):
    server.models = [model_entry("scripted", billions=14)]


@pytest.fixture
def program(tmp_path, server):
    return ProgramInProcess(tmp_path, server)


@pytest.fixture
def chat(program):
    with program.surroundings():
        opened = OpenChat()
        with opened.api:
            yield opened
