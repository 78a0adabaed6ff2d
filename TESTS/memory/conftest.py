import pytest

from support.memory import MemoryHome


@pytest.fixture
def place(tmp_path):
    with MemoryHome(tmp_path) as home:
        yield home


@pytest.fixture
def talk(place):
    return place.open()
