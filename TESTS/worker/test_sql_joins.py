import sqlite3
from contextlib import closing

import pytest

from worker.sql.query import query_files

LIBRARY = """
CREATE TABLE writer (id INTEGER PRIMARY KEY, name TEXT, land TEXT);
CREATE TABLE book (id INTEGER PRIMARY KEY, title TEXT, pages INT, writer_id INT REFERENCES writer);
CREATE TABLE letter (sender INT REFERENCES writer(id), receiver INT REFERENCES writer(id), words INT);
CREATE TABLE prize (cup TEXT, home TEXT REFERENCES writer(land));
INSERT INTO writer VALUES (1, 'Ama', 'Ghana'), (2, 'Bo', 'Ghana'), (3, 'Cy', 'Peru');
INSERT INTO book VALUES (1, 'Tide', 100, 1), (2, 'Salt', 50, 2), (3, 'Dune', 400, 3), (4, 'Lays', 7, NULL);
INSERT INTO letter VALUES (1, 3, 90);
INSERT INTO prize VALUES ('gold', 'Ghana');
"""


@pytest.fixture
def library(tmp_path):
    with closing(sqlite3.connect(tmp_path / "library.db")) as database:
        database.executescript(LIBRARY)
    return tmp_path / "library.db"


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT land FROM book GROUP BY land ORDER BY COUNT(*) DESC LIMIT 1", [{"land": "Ghana"}]),
        ("SELECT SUM(pages) AS n FROM book AS b WHERE b.land = 'Ghana'", [{"n": 150}]),
        ("SELECT SUM(pages) AS n FROM book WHERE writer.land = 'Peru'", [{"n": 400}]),
        ("SELECT title, land AS land FROM book WHERE id = 4", [{"title": "Lays", "land": None}]),
        ("SELECT * FROM book WHERE land = 'Peru'", [{"id": 3, "title": "Dune", "pages": 400, "writer_id": 3}]),
        ("SELECT b.land FROM book b LEFT JOIN writer w ON b.writer_id = w.id WHERE w.pages > 200", [{"land": "Peru"}]),
    ],
)
def test_a_column_is_taken_from_the_one_table_that_can_give_it(library, capsys, sql, rows):
    assert query_files(sql, library) == rows
    assert "land is taken from writer" in capsys.readouterr().err


@pytest.mark.parametrize(
    "sql",
    [
        pytest.param("SELECT land FROM letter", id="two keys lead there"),
        pytest.param("SELECT title FROM writer", id="a writer has many books"),
        pytest.param("SELECT name FROM prize", id="the key repeats"),
        pytest.param("SELECT title FROM book b JOIN writer w ON b.writer_id = w.writer_id", id="it is a join's key"),
        pytest.param("SELECT title FROM book WHERE id IN (SELECT words FROM letter WHERE land = 'x')", id="a subquery"),
    ],
)
def test_a_column_with_no_single_way_to_it_is_an_error_that_names_its_table(library, sql):
    with pytest.raises(sqlite3.OperationalError, match=r"no such column: \S+; \w+ is in (writer|book)"):
        query_files(sql, library)


def test_a_table_may_be_named_behind_its_database(library):
    sql = "SELECT title FROM library.book JOIN library.writer ON book.writer_id = writer.id WHERE name = 'Bo'"
    assert query_files(sql, library) == [{"title": "Salt"}]
