"""What a small model is given follows from the files' format, and what it writes from there runs."""

import contextlib
import sqlite3

import pytest

from support.model import plays, replies_asked, shown_to_coder, states
from support.server import Reply

STATEMENT = "My Bank plc\n\nDate,Shop,Amount\n2025-01-03,Aldi,10\n2025-01-09,Lidl,5\n2025-02-01,Aldi,7\n"
SHAPES = {
    "shapes.py": "def area(r):\n    return r\n\n\ndef other():\n    return 1\n",
    "test_shapes.py": "from shapes import area\n\n\ndef test_area():\n    assert area(1) > 3\n",
    "README.md": "x",
}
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


def continues(server, kind, by_approach, **intent):
    """A model that goes on from the opening of its reply by these approaches, and fails by the others."""

    def respond(body):
        return None if body.is_side else by_approach.get(body.role.partition("/")[2], "1 / 0") + "\n```"

    states(server, kind, **intent)
    server.respond = respond


def test_a_question_on_a_table_is_asked_in_sql_whatever_its_words(program, server, chat):
    program.write({"bank statement.csv": STATEMENT, "todo.txt": "x"})
    continues(server, "answer", {"sql": " substr(Date, 1, 7), SUM(Amount) FROM bank_statement GROUP BY 1"})
    assert ["2025-01", "15"] in map(str.split, chat.say("wie viel pro Monat? steht im statement")["text"].split("\n"))
    assert "all in 2025" in shown_to_coder(server) and "todo.txt" not in shown_to_coder(server)


def test_a_file_name_and_a_query_stay_text(program, server, chat):
    program.write({"""it's "x").csv""": "a,b\n1,2\n3,4\n"})
    continues(server, "answer", {"sql": """ SUM("b") || '\\n''' FROM it_s_x"""})
    assert chat.say("sum of b")["text"] == "6\\n'"


@pytest.mark.parametrize(
    ("name", "text", "approach", "rest", "holds"),
    [
        ("s.csv", STATEMENT, "rows", "write_table('s.csv', rows[1:2])", "Amount\n2025-01-09"),
        ("d.json", '[{"n": 1}]', "rows", "write_table('d.json', [{'n': rows[0]['n'] + 1}])", "2"),
        ("c.json", '{"a": [{"n": 1}]}', "json", "Path(path).write_text(json.dumps({**data, 'b': 2}))", '"b": 2'),
        ("l.txt", "on Monday", "text", "replace_text(path, 'Monday', 'Friday')", "Friday"),
    ],
    ids=range(4),
)
@pytest.mark.slow_cases
def test_the_opening_loads_what_is_meant(program, server, chat, name, text, approach, rest, holds):
    program.write({name: text})
    continues(server, "change", {approach: rest}, asked=True)
    assert chat.say("bring it up to date")["status"] == "done" and holds in program.read(name)
    assert "title row" not in shown_to_coder(server), "told of rows that are left out, a model leaves out more"


def test_a_database_is_changed_in_sql_with_the_spelling_of_what_the_message_names(program, server, chat):
    with contextlib.closing(sqlite3.connect(program.workspace / "club.db")) as database:
        database.executescript("CREATE TABLE t (who, paid); INSERT INTO t VALUES ('Al Ng', 0), ('Eva Lindqvist', 0);")
        continues(server, "change", {"sql": "UPDATE t SET paid = 1 WHERE who = 'Eva Lindqvist'"})
        assert chat.say("ms lindqvist has paid")["text"] == "Changed club.db."
        assert database.execute("SELECT paid FROM t").fetchall() == [(0,), (1,)]
    assert "'Eva Lindqvist'" in shown_to_coder(server)


def test_a_large_database_shows_the_tables_and_cells_that_the_question_points_to(program, server, chat):
    with contextlib.closing(sqlite3.connect(program.workspace / "library.db")) as database:
        database.executescript(LIBRARY)
    continues(server, "answer", {"sql": " SUM(amount) FROM invoices"})
    for question, shown in {
        "what do the invoices come to?": ["invoices"],
        "which member has read the most books?": ["members", "books", "loans"],  # with the table that joins them
        "whose surname is listed for Leeds?": ["towns", "members"],
        "wie viele sind es?": TABLES,
    }.items():
        chat.api.command("/new")
        assert chat.say(question)["text"] == "40"  # the others can be queried all the same
        asked = shown_to_coder(server)
        assert [name for name in TABLES if f"Table {name}:" in asked] == shown and all(name in asked for name in TABLES)
        assert "Leeds" not in question or "'Leeds'" in asked


@pytest.mark.parametrize(
    "by_approach",
    [
        {"module": " r is not squared.\ndef area(r):\n    return math.pi * r * r\n\nprint(area(2))"},
        {"module": "\ndef area(r):\n    return 2 * r", "text": "replace_text(path, 'return r', 'return 3.14 * r * r')"},
    ],
    ids=["as a function", "then as a replacement"],
)
@pytest.mark.slow_cases
def test_the_module_that_the_failing_test_imports_is_mended(program, server, chat, by_approach):
    program.write(SHAPES)
    continues(server, "change", by_approach, subject="code")
    assert chat.say("tests are failing")["checked"] == "tests"
    assert " * r * r\n\n\ndef other" in program.read("shapes.py") and "print" not in program.read("shapes.py")


@pytest.mark.parametrize(
    ("label", "by_approach"),
    [
        ("rename", {"module-rename": 'add", "plus")'}),
        ("edit", {"module": "def plus(a, b):\n    return a + b", "text": "rename_symbol('add', 'plus')"}),
    ],
    ids=["at once", "after an attempt that only made a copy"],
)
def test_a_rename_reaches_the_callers(program, server, chat, label, by_approach):
    files = {
        "sums.py": "def add(a, b):\n    return a + b\n",
        "bill.py": "from sums import add\n\n\ndef due():\n    return add(1, 2)\n",
    }
    program.write(files)
    continues(server, "change", by_approach, subject="code", labels=[label])
    assert chat.say("add in sums.py soll plus heißen")["status"] == "done"
    assert program.files() == {name: text.replace("add", "plus") for name, text in files.items()}


@pytest.mark.parametrize(("body", "status"), [("n % 2 == 1", "done"), ("n > 5", "failed")])
def test_a_new_module_is_saved_and_held_to_the_messages_asserts(program, server, body, status):
    continues(server, "change", {"module": f"def is_odd(n):\n    return {body}"})
    answer = program.task("Write is_odd in parity.py\nassert is_odd(3)", "--think", "quick").answer
    assert (answer["status"], answer["checked"] == "tests") == (status, status == "done")


def test_the_model_picks_the_file_when_no_word_points_to_one(program, server, chat):
    program.write({"a.txt": "one", "b.txt": "two words"})
    continues(server, "answer", {"text": "print(len(read_text(path).split()))"}, file="b.txt", labels=["count"])
    assert chat.say("quantas palavras?")["text"] == "2"


@pytest.mark.parametrize(
    "stuck", [Reply("totals = totals + [1, 2, 3, 4]\n", endless=True), Reply("1234", endless=True)]
)
@pytest.mark.slow_cases
def test_a_reply_that_goes_in_circles_is_cut_off_and_not_run(program, server, stuck):
    program.write({"s.csv": STATEMENT})
    states(server, "change")
    server.default = stuck
    done = program.task("sort it", "--think", "quick")
    assert done.answer["status"] == "failed" and not done.events("code")


def test_no_check_has_the_prompt_of_another_attempt_or_sees_its_result(program, server, chat):
    program.write({"s.csv": STATEMENT})
    counts = [f"print(len(read_table('s.csv')) + {n})" for n in (4000, 4001, 4002)]
    plays(server, "answer", counts[0], checks=counts[1:], subject="table")
    chat.say("how much?")
    prompts = [str(body["messages"]) for body in [*replies_asked(server), *replies_asked(server, "checker")]]
    assert len(set(prompts)) == len(prompts) == 3 and "4003" not in str(prompts)
