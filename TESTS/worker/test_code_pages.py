"""A code page is never guessed. The user is asked once, and only when a result rests on accented text."""

import gzip
from pathlib import Path

import pytest

from agentic.base.config import Config
from agentic.base.encoding import ENCODING_SETTING, code_page_question
from agentic.base.errors import UsageError
from agentic.base.text import decode_text
from agentic.workspace.reading import encoding_doubt, text_of_file
from support.worker import shared_rig  # noqa: F401
from worker.tables.formats import read_table
from worker.text.editing import append_line, replace_text, sort_lines
from worker.text.reading import read_text
from worker.text.search import search_files

TOWNS = "town,n\r\nPlzeň,1\r\nBrno,2\r\n"


@pytest.fixture
def towns(shared_rig, tmp_path):  # noqa: F811
    """A file in cp1250, under a name of its own, and a function that runs code on it."""
    path = shared_rig.workspace / f"{tmp_path.name}.csv"
    path.write_bytes(TOWNS.encode("cp1250"))
    yield path, lambda code: shared_rig.run(f"path = {path.name!r}\n{code}"), shared_rig.tools[-1]
    path.unlink()


def doubts(result):
    return [fact for fact in result.facts if fact["kind"] == "unsure"]


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("print(read_text(path).split()[1])", "Plzeň,1"),
        ("print(read_table(path)[0]['town'].upper())", "PLZEŇ"),
        ("print(query_files(f'SELECT town FROM {path} WHERE n = 1', path))", "Plzeň"),
        ("print(sum(row['n'] for row in read_table(path) if row['town'] == 'Plzeň'))", "1"),
        ("print(len(search_files('Plzeň', path)))", "1"),
        ("Path('a.json').write_text(json.dumps(read_text(path))); print('u0148' in read_text('a.json'))", "True"),
        ("append_line(path, 'Třebíč,3'); print(len(read_table(path)))", "3"),
        ("write_table(path, [*read_table(path), {'town': 'Zlín', 'n': 3}]); print(len(read_table(path)))", "3"),
    ],
)
def test_the_user_is_asked_once_when_accented_text_matters(towns, code, output):
    path, run, tool = towns
    result = run(code)
    assert doubts(result), result.output
    [doubt] = doubts(result)
    assert not result.ok and path.read_bytes() == TOWNS.encode("cp1250")
    assert list(doubt["readings"].values())[:2] == ["Plzeò (Western European)", "Plzeň (Central European)"]
    tool.readings.choose(doubt["file"], doubt["topic"], "cp1250")
    result = run(code)
    assert result.ok and result.output.strip().endswith(output) and path.read_bytes().startswith(TOWNS.encode("cp1250"))


def test_code_that_saves_the_file_as_utf_8_is_asked_too(towns):
    _, run, _ = towns
    [doubt] = doubts(run("Path(path).write_text(read_text(path) + 'Cheb,4', 'utf-8')"))
    assert doubt["readings"]["cp1250"].startswith("Plzeň")


@pytest.mark.parametrize(
    "code",
    [
        "print('Größe: £', query_files(f'SELECT SUM(n) FROM {path}', path))",
        "print(search_files('Brno'))",
        "replace_text(path, 'Brno', 'Most'); append_line(path, 'Cheb,4')",
        "print(read_text(path, encoding='cp1250'))",
    ],
)
def test_nothing_is_asked_when_it_does_not(towns, code):
    path, run, _ = towns
    result = run(code)
    assert result.ok and not doubts(result) and b"Plze\xf2,1\r\n" in path.read_bytes(), result.output


def test_the_setting_decides_for_every_file(towns, monkeypatch):
    path, run, tool = towns
    monkeypatch.setitem(ENCODING_SETTING, "encoding", "")
    monkeypatch.setattr(tool, "config", Config())
    assert encoding_doubt(tool, path, "It is Plzeò.")["readings"]["cp1250"].startswith("Plzeň")
    assert encoding_doubt(tool, path, "Brno, voilà") is None
    tool.config.set("encoding", "windows-1250")
    assert run("print(read_table(path)[0]['town'])").output == "Plzeň\n"
    assert "Plzeň" in text_of_file(tool, path).text and "Plzeň" in decode_text(path.read_bytes())
    assert encoding_doubt(tool, path, "It is Plzeň.") is None
    for name in ("czech", "base64"):
        with pytest.raises(UsageError, match="cannot be"):
            tool.config.set("encoding", name)


@pytest.mark.parametrize(
    ("codec", "word"), [("cp1252", "Köln"), ("mac-roman", "café"), ("cp1251", "Москва"), ("cp932", "ありがとう")]
)
def test_a_given_code_page_is_used_and_each_is_among_the_samples(codec, word):
    Path("t.csv").write_bytes(data := f"a,b\n{word},1\n".encode(codec))
    assert read_table("t.csv", encoding=codec)[0]["a"] == word and word in read_text("t.csv", codec)
    assert read_text("t.csv") == data.decode("cp1252", "replace")
    assert code_page_question("t.csv", data)[1][codec].startswith(f"{word} (")


def test_an_edit_never_encodes_a_file_anew(monkeypatch):
    monkeypatch.setitem(ENCODING_SETTING, "encoding", "cp1252")
    Path("a.txt").write_bytes(b"caf\xe9 \x81\n")
    replace_text("a.txt", "café", "thé")
    with pytest.raises(ValueError, match="saved as cp1252, which has no 'Ł'"):
        append_line("a.txt", "Łódź")
    assert Path("a.txt").read_bytes() == b"th\xe9 \x81\n"


def test_a_search_finds_accents_that_come_late_in_a_file():
    data = ("plain\n" * 20_000 + "Köln\n").encode("cp1252")
    Path("a.log").write_bytes(data)
    Path("b.log.gz").write_bytes(gzip.compress(data))
    assert search_files("Köln") == [("a.log", 20_001, "Köln"), ("b.log.gz", 20_001, "Köln")]


def test_lines_are_sorted_as_a_person_would_and_keep_their_bytes():
    Path("a.txt").write_bytes("\ufeffzip\r\nÉclair\r\n\r\nbag 10\r\nFig\r\nbag 2\r\n".encode())
    sort_lines("a.txt")
    assert Path("a.txt").read_bytes() == "\ufeffbag 2\r\nbag 10\r\n\r\nÉclair\r\nFig\r\nzip\r\n".encode()
    Path("n.txt").write_text("1.5\n-3\n1.25\n10")
    sort_lines("n.txt", reverse=True)
    assert Path("n.txt").read_text() == "10\n1.5\n1.25\n-3"
