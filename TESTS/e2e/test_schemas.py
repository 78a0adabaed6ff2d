"""What the model is shown of a database."""

import contextlib
import sqlite3

import pytest

from support.model import last_asked, last_output, plays, replies_asked

SPARE_COLUMNS = ", ".join(f"spare_column_{n} TEXT" for n in range(6))
LIBRARY = f"""
CREATE TABLE towns (id, label, {SPARE_COLUMNS});
CREATE TABLE members (id, surname, town_id REFERENCES towns (id), {SPARE_COLUMNS});
CREATE TABLE books (id, title, {SPARE_COLUMNS});
CREATE TABLE loans (borrower REFERENCES members (id), item REFERENCES books (id), {SPARE_COLUMNS});
CREATE TABLE invoices (id, amount, {SPARE_COLUMNS});
CREATE TABLE shelves (id, floor, {SPARE_COLUMNS});
INSERT INTO towns (id, label) VALUES (1, 'York'), (2, 'Mostaganem'), (3, 'Leeds');
INSERT INTO invoices (id, amount) VALUES (1, 40);
"""
TABLES = ["towns", "members", "books", "loans", "invoices", "shelves"]


def ask(program, server, question):
    with contextlib.closing(sqlite3.connect(program.workspace / "library.db")) as database:
        database.executescript(LIBRARY)
    plays(server, "answer", " SUM(amount) FROM invoices\n```", words=last_output)
    return program.task(question).answer["text"], last_asked(replies_asked(server)[0])


@pytest.mark.parametrize(
    ("question", "shown"),
    [
        ("what do the invoices come to?", ["invoices"]),
        ("which member has read the most books?", ["members", "books", "loans"]),  # with the table that joins them
        ("whose surname is listed for Leeds?", ["towns", "members"]),
        ("wie viele sind es?", TABLES),
    ],
)
def test_a_large_database_shows_the_tables_that_the_question_points_to(program, server, question, shown):
    answer, asked = ask(program, server, question)
    assert [name for name in TABLES if f"Table {name}:" in asked] == shown
    assert all(name in asked for name in TABLES) and answer == "It is 40."  # the others can be queried all the same


@pytest.mark.parametrize(("question", "is_shown"), [("who in leed?", True), ("who has the most?", False)])
def test_a_cell_is_shown_for_a_word_that_nearly_spells_it(program, server, question, is_shown):
    _, asked = ask(program, server, question)
    assert ("'Leeds'" in asked or "'Mostaganem'" in asked) == is_shown
