import json
import os
import sqlite3
from pathlib import Path

import pytest

from worker.helpers.describe import describe_file
from worker.sql.query import query_files
from worker.tables.formats import read_table
from worker.tables.write.saving import write_table
from worker.text.editing import append_line, replace_function, replace_text
from worker.text.listing import list_files
from worker.text.reading import read_text
from worker.text.search import search_files

MODULE = """\
\"\"\"Café.\"\"\"
import os


@cached
def area(w, h):
    return w + h  # wrong


class Box:
    def area(self):
        return 0

    def size(self):
        return 1


if __name__ == "__main__":
    print(area(1, 2))
"""


def save(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def edited(*arguments, source=MODULE):
    replace_function(save("m.py", source), *arguments)
    return Path("m.py").read_text("utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_keeps_encoding_line_endings_and_all_else(encoding, newline):
    save("m.py", MODULE.replace("\n", newline).encode(encoding))
    replace_function("m.py", "def area(w, h):\n    return w * h")
    replace_text("m.py", "return 1\n", "return 2\n")
    expected = MODULE.replace("w + h  # wrong", "w * h").replace("return 1", "return 2")
    assert Path("m.py").read_bytes() == expected.replace("\n", newline).encode(encoding)
    assert read_text("m.py") == expected


def test_mixed_line_endings_stay_mixed():
    replace_text(save("a.txt", "a\r\nb\nc\r\nd\n"), "c", "x\ny")
    assert Path("a.txt").read_bytes() == b"a\r\nb\nx\ny\nd\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["def area(self):\n    return 5"],
        ["\n    def area(self):\n        return 5\n    "],
        ["```python\ndef area(self):\n    return 5\n```"],
        ["Box.area", "def area(self):\n    return 5"],
        ["class Box:\n    def area(self):\n        return 5"],
    ],
)
def test_a_method_is_replaced_however_it_is_passed(arguments):
    assert edited(*arguments) == MODULE.replace("return 0", "return 5")


def test_new_definitions_and_their_imports_go_where_they_belong():
    text = edited("import math\nimport os\n\ndef disc(r):\n    return math.pi * r\n\nprint(disc(1))")
    assert text == MODULE.replace("os\n", "os\nimport math\n").replace(
        "if __name__", "def disc(r):\n    return math.pi * r\n\n\nif __name__"
    )
    text = edited('def label(self):\n    return """a\nb"""')
    assert text == MODULE.replace("return 1\n", 'return 1\n\n    def label(self):\n        return """a\nb"""\n')


def test_a_function_that_does_not_parse_can_be_mended():
    broken = "def f(x)\n\treturn x\n\n# g\ndef g():\n\tpass\n"
    assert edited("def f(x):\n    return 1", source=broken) == broken.replace("(x)\n\treturn x", "(x):\n\treturn 1")


@pytest.mark.parametrize(
    ("source", "cause"),
    [("def f(:", "syntax"), ("x = 1", "whole function"), ("def run(self): pass", "A.run and B.run")],
)
def test_a_bad_replacement_leaves_the_file_alone(source, cause):
    original = "class A:\n    def run(self): ...\nclass B:\n    def run(self): ...\n"
    with pytest.raises((ValueError, SyntaxError), match=cause):
        edited(source, source=original)
    assert Path("m.py").read_text() == original


def test_replace_text_forgives_whitespace_and_points_to_the_nearest_passage():
    save("m.py", MODULE)
    assert replace_text("m.py", "def size( self ):\n  return 1", "def size(self):\n    return 9") == 1
    assert read_text("m.py") == MODULE.replace("return 1", "return 9")
    with pytest.raises(ValueError, match="nearest passage is 'return w \\+ h  # wrong'"):
        replace_text("m.py", "return width + h # wrong", "")


def test_search_reads_any_encoding_and_skips_what_is_not_the_users_text():
    save("a.py", "x = f(1)\n# TODO é\n")
    save("docs/b.txt", "TODO é\n".encode("utf-16"))
    save(".git/c", "TODO é")
    save("d.bin", b"\0\1\2TODO \xc3\xa9")
    assert search_files("TODO é") == [("a.py", 2, "# TODO é"), ("docs/b.txt", 1, "TODO é")]
    for arguments in (("TODO", "*.txt"), ("TODO", "**/*.txt"), ("TODO", "docs"), ("docs", "TODO"), (r"^TO\w+",)):
        assert [hit.path for hit in search_files(*arguments)] == ["docs/b.txt"]
    assert str(search_files("f(")[0]) == "a.py:1: x = f(1)"
    assert search_files("absent") == []
    with pytest.raises(FileNotFoundError, match="no file matches"):
        search_files("TODO", "*.rs")


def test_a_table_is_described_as_read_table_gives_it():
    text = "Report\n\nOrt;Preis;Tag\nKöln;1.234,50;2024-01-05\nBonn;;2024-01-06\nKöln;2,00;2024-01-07\n"
    assert describe_file(save("s.csv", text.encode("cp1252")), 600) == (
        "s.csv (3 rows, not Unicode, so not for open(), delimiter ';', decimal comma, "
        "left out 1 row above the table) columns: "
        "'Ort' (Köln|Bonn), 'Preis' (float, '' in 1 rows), 'Tag' (date text)\n"
        "row 1: 'Köln', 1234.5, '2024-01-05'\nrow 2: 'Bonn', '', '2024-01-06'"
    )


def test_other_kinds_are_described_by_their_shape():
    users = [{"id": n, "role": "ab"[n % 2], "home": {"city": None if n else "Oslo"}} for n in range(9)]
    assert describe_file(save("u.json", json.dumps({"users": users}))) == (
        'u.json (JSON): {"users": list of 9 {"id": 0, "role": "a"|"b", "home": {"city": "Oslo"|null}}}'
    )
    assert "a line): list of 9" in describe_file(save("u.jsonl", "\n".join(map(json.dumps, users))))
    assert "does not parse" in describe_file(save("bad.json", '{"a": 1,}'))
    assert describe_file(save("m.py", MODULE)).endswith(MODULE.rstrip())
    assert describe_file("m.py", 150).endswith("def area(w, h)\nclass Box\n    def area(self)\n    def size(self)")
    assert "(50 lines) starts:\nINFO, ok" in describe_file(save("d/a.log", "INFO, ok\n" * 50))
    assert describe_file("d") == "d/ (1 entries): a.log"
    assert describe_file(save("p.png", b"\x89PNG\0\0\0\r")) == "p.png (binary, 8 bytes)"
    assert "cannot be read" in describe_file(save("x.xlsx", b"PK\x03\x04 torn"))
    write_table("b.xlsx", [{"n": 1}])
    assert describe_file("b.xlsx") == "b.xlsx (1 rows) columns: 'n' (int)\nrow 1: 1"


def test_describing_a_database_leaves_no_trace():
    database = sqlite3.connect("a b#.db")
    database.executescript('PRAGMA journal_mode=wal; CREATE TABLE "t""x"(id INTEGER, o REFERENCES u);')
    database.executescript('INSERT INTO "t""x" VALUES (1, 2)')
    database.close()
    assert describe_file("a b#.db").endswith('t"x(id INTEGER, o -> u): 1 rows, first (1, 2)')
    assert os.listdir() == ["a b#.db"]


@pytest.mark.parametrize(
    ("name", "start", "line", "expected"),
    [("b.csv", "a,b\n", "x,1\n", "'b' (int)"), ("b.json", '{"rows": [', '{"a": "]"},', '{"a": "]"}')],
)
def test_only_the_start_of_a_huge_file_is_read(name, start, line, expected):
    save(name, start + line * 70_000)
    os.truncate(name, 10**9)
    text = describe_file(name, 300)
    assert "1.0 GB" in text and expected in text and len(text) <= 300


@pytest.mark.parametrize(("old", "new"), [(b"a", b"a\nb\n"), (b"a\r\n", b"a\r\nb\r\n"), (b"", b"b\n")])
def test_a_line_is_appended_on_a_line_of_its_own(old, new):
    Path("list.txt").write_bytes(old)
    append_line("list.txt", "b")
    assert Path("list.txt").read_bytes() == new


def test_files_are_listed_without_regard_to_case_and_without_hidden_ones():
    os.mkdir("sub")
    for name in ("b.JPG", "a.jpg", ".c.jpg", "d.txt", "sub/e.jpg"):
        Path(name).touch()
    assert [path.name for path in list_files(".", "*.jpg")] == ["a.jpg", "b.JPG"]
    assert [path.name for path in list_files(".", "**/*.jpg")] == ["a.jpg", "b.JPG", "e.jpg"]


def test_a_cell_stays_text_in_a_markdown_table():
    write_table("t.md", [{"name": "a|b\nc"}])
    assert Path("t.md").read_text() == "| name |\n| --- |\n| a\\|b c |\n"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_no_helper_opens_a_pipe():
    os.mkfifo("p.csv")
    assert describe_file("p.csv") == "p.csv: not a regular file"
    for helper, *arguments in (
        (read_text, "p.csv"),
        (read_table, "p.csv"),
        (write_table, "p.csv", [{"a": 1}]),
        (query_files, "SELECT * FROM p", "p.csv"),
        (append_line, "p.csv", "x"),
        (replace_text, "p.csv", "x", "y"),
    ):
        with pytest.raises(ValueError, match="a pipe or a device"):
            helper(*arguments)


def test_curly_quotes_in_cp1252_are_not_taken_for_another_code_page():
    assert read_text(save("q.txt", "He said “hello” today".encode("cp1252"))) == "He said “hello” today"


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("port=80\nadmin_port=8080\nssl-port=80\ndb.port=80\nport=80.5", "port=80", "port=81", None),
        ("v 1.2, 1.2.3 and 0.1.2, 11.2.", "1.2", "1.3", None),
        ("cat category bobcat", "cat", "dog", None),
        ('Acme\'s Acme-based "\\nAcme"', "Acme", "Apex", 'Apex\'s Apex-based "\\nApex"'),
        ("self.port = 80", "port = 80", "port = 81", "self.port = 81"),
        ("old_a old_b", "old_", "new_", "new_a new_b"),
        ("Straße", "ß", "ss", "Strasse"),
        ("私は東京に住む", "東京", "大阪", "私は大阪に住む"),
        ("cafe\u0301 cafe", "cafe", "bar", "cafe\u0301 bar"),
        ("cafe\u0301 cafe", "café", "bar", "bar cafe"),
    ],
)
def test_a_part_of_a_longer_word_or_number_is_left(text, old, new, expected):
    replace_text(save("a.conf", text), old, new)
    assert read_text("a.conf") == (expected or text.replace(old, new, 1))


def test_a_passage_that_is_only_a_part_is_refused_unless_asked_for():
    with pytest.raises(ValueError, match="only inside 'admin_port=8080'"):
        replace_text(save("a.conf", "admin_port=8080"), "port=80", "port=81")
    assert replace_text("a.conf", "port=80", "port=81", inside_words=True) == 1


YAML = "web:\n  port: 80\nlog: on\n"
TABS = "def f(x):\n\tif x:\n\t\treturn 1\n"


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "fitted"),
    [
        ("a.yml", YAML, "port: 80", "port: 81\nhost: a", "port: 81\n  host: a"),
        ("a.yml", YAML, "port: 80", "port: 81\n  host: a", "port: 81\n  host: a"),
        ("a.yml", YAML, "  port: 80", "  port: 81\n  host: a", "  port: 81\n  host: a"),
        ("a.yml", YAML, "port: 80\n", "port: 81\nhost: a\n", "port: 81\n  host: a\n"),
        ("a.yml", YAML, "port: 80", "  port: 81\n  host: a", "port: 81\n  host: a"),
        ("a.yml", YAML, "80", "81\nhost: a", "81\n  host: a"),
        ("a.yml", YAML, "port: 80", "ports:\n  - 80", "ports:\n    - 80"),
        ("a.yml", YAML, "port: 80", "ports:\n    - 80", "ports:\n    - 80"),
        ("a.yml", YAML, "port: 80", "port: 80\n\thost: a", "port: 80\n  host: a"),
        ("a.yml", YAML, "port: 80", "port: 80\n\ndb:\n  port: 5", "port: 80\n\ndb:\n  port: 5"),
        ("a.yml", "s:\n  - port: 80\n", "port: 80", "port: 80\nhost: a", "port: 80\n    host: a"),
        ("a.yml", "s:\n  - port: 80\n", "port: 80", "port: 80\n- port: 81", "port: 80\n  - port: 81"),
        ("a.js", "if (a) {\n  b();\n}\n", "b();", "b();\n}\nif (c) {\n  d();", "b();\n}\nif (c) {\n  d();"),
        ("a.py", "if a:\n    b()\n", "b()", "b()\nelse:\n    c()", "b()\nelse:\n    c()"),
        ("a.py", TABS, "return 1", "for y in x:\n    print(y)", "for y in x:\n\t\t\tprint(y)"),
        ("a.py", TABS, "return 1", "x += 1\n        return x", "x += 1\n\t\treturn x"),
        ("a.py", TABS, "\t", "    ", "    "),
        ("Makefile", "all: a\n", "all: a", "all: a\n    cc a.c", "all: a\n\tcc a.c"),
    ],
)
def test_an_edit_takes_the_indentation_of_its_place(name, text, old, new, fitted):
    replace_text(save(name, text), old, new)
    assert read_text(name) == text.replace(old, fitted)


def test_an_edit_written_with_spaces_is_found_and_saved_in_a_file_of_tabs():
    replace_text(save("a.py", TABS), "    if x:\n        return 1", "    if x:\n        return 2\n    y = 3")
    append_line("a.py", "    return y")
    assert read_text("a.py") == "def f(x):\n\tif x:\n\t\treturn 2\n\ty = 3\n\treturn y\n"


def test_patterns_and_names_are_taken_as_people_write_them():
    for name in (
        ".github/workflows/ci.yml",
        "a.yml",
        "docs/b.yml",
        "docs/old/c.yml",
        "Cafe\u0301/re\u0301sume\u0301.txt",
    ):
        save(name, "on: push")
    assert [hit.path for hit in search_files("push", ".github/workflows/*.yml")] == [".github/workflows/ci.yml"]
    assert list_files(".", ".github/workflows/*.yml") == list_files(".github/*/*") == [Path(".github/workflows/ci.yml")]
    assert list_files(".", "docs/*.yml") == [Path("docs/b.yml")] and len(list_files("**/*.yml")) == 3
    assert list_files(os.getcwd(), "docs/**") == [Path(name).absolute() for name in ("docs/b.yml", "docs/old/c.yml")]
    replace_text("Café/résumé.txt", "push", "pull")
    assert read_text("Café/résumé.txt") == "on: pull" and len(list_files("Café", "résumé*")) == 1
