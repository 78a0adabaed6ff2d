"""What a small model is given follows from the files' format, and what it writes from there runs."""

import contextlib
import sqlite3

import pytest

from support.model import AGREEMENT, last_asked, last_output, plays, replies_asked, states
from support.server import Reply

STATEMENT = "My Bank plc\n\nDate,Shop,Amount\n2025-01-03,Aldi,10\n2025-01-09,Lidl,5\n2025-02-01,Aldi,7\n"


def continues(server, kind, *rests, words=last_output, **fields):
    """A model that goes on from the opening of its reply."""
    plays(server, kind, *(f"{rest}\n```" for rest in rests), words=words, **fields)


def test_a_question_on_a_table_is_asked_in_sql_whatever_its_words(program, server):
    program.write({"bank statement.csv": STATEMENT, "todo.txt": "x"})
    continues(server, "answer", " substr(Date, 1, 7), SUM(Amount) FROM bank_statement GROUP BY 1", words="See below.")
    done = program.task("wie viel pro Monat? steht im statement")
    asked = replies_asked(server)[0]
    assert "2025-01, 15" in done.answer["text"] and "query_files(" in done.events("code")[0]["code"]
    assert "all in 2025" in last_asked(asked) and "todo.txt" not in last_asked(asked)


def test_a_file_name_and_a_query_stay_text(program, server):
    name = """it's "x").csv"""
    program.write({name: "a,b\n1,2\n3,4\n"})
    continues(server, "answer", """ SUM("b") || '\\n''' FROM it_s_x""")
    assert "6\\n'" in program.task("sum of b").texts("output")


@pytest.mark.parametrize(
    ("files", "message", "rest", "changed", "holds"),
    [
        ({"s.csv": STATEMENT}, "drop aldi", "write_table(path, rows[1:2])", "s.csv", "Amount\n2025-01-09"),
        ({"c.json": '{"a": 1}'}, "a is 2", "Path(path).write_text(json.dumps({**data, 'a': 2}))", "c.json", "2"),
        ({"l.txt": "on Monday"}, "change it to Friday", "replace_text(path, 'Monday', 'Friday')", "l.txt", "Friday"),
        (
            {"in/A.md": "x", "b.md": "y"},
            "lower case names in in/",
            "(folder / 'A.md').rename('in/a.md')",
            "in/a.md",
            "x",
        ),
    ],
)
def test_the_opening_loads_what_is_meant(program, server, files, message, rest, changed, holds):
    program.write(files)
    continues(server, "change", rest, words="Done.")
    assert program.task(message).answer["status"] == "done" and holds in program.read(changed)


def test_a_database_is_opened_for_a_change(program, server):
    with contextlib.closing(sqlite3.connect(program.workspace / "shop.db")) as database:
        database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1);")
    continues(server, "change", "db.execute('UPDATE t SET n = 2')\ndb.commit()", words="Done.")
    assert "changed shop.db" in program.task("set n to 2").texts("changes")


def test_a_function_is_put_into_the_module_that_the_failing_test_imports(program, server):
    module = "def area(r):\n    return r\n\n\ndef other():\n    return 1\n"
    test = "from shapes import area\n\n\ndef test_area():\n    assert area(1) > 3\n"
    program.write({"shapes.py": module, "test_shapes.py": test, "README.md": "x"})
    continues(server, "change", "def area(r):\n    return math.pi * r * r\n\nprint(area(2))", words="Fixed.")
    assert program.task("tests are failing").answer["checked"] == "tests"
    assert program.read("shapes.py") == "import math\n" + module.replace("return r\n", "return math.pi * r * r\n")


@pytest.mark.parametrize(
    "tests", [{}, {"test_sums.py": "import bill\n\n\ndef test_due():\n    assert bill.due() == 3\n"}]
)
def test_a_rename_that_only_made_a_copy_is_tried_again_across_the_callers(program, server, tests):
    files = {
        "sums.py": "def add(a, b):\n    return a + b\n",
        "bill.py": "from sums import add\n\n\ndef due():\n    return add(1, 2)\n",
    }
    program.write(files | tests)
    everywhere = 'for f in ("sums.py", "bill.py"):\n    replace_text(f, "add", "plus")'
    by_opening = {"# sums.py": "def plus(a, b):\n    return a + b", 'folder = Path(".")': everywhere}

    def respond(body):
        opening = body["messages"][-1]["content"].strip().rpartition("\n")[2]
        return None if body.is_side else by_opening.get(opening, "1 / 0") + "\n```"

    states(server, "change")
    server.respond = respond
    assert program.task("add soll plus heißen", env=AGREEMENT).answer["status"] == "done"
    assert {name: program.read(name) for name in files} == {n: t.replace("add", "plus") for n, t in files.items()}


def test_rows_that_are_left_out_already_are_not_mentioned_beside_the_rows(program, server):
    program.write({"s.csv": STATEMENT})
    continues(server, "change", "write_table(path, rows[:1])", words="Done.")
    program.task("drop aldi")
    assert "s.csv (3 rows) columns" in last_asked(replies_asked(server)[0])


def test_a_repair_that_failed_is_tried_as_a_replacement_with_no_example_to_copy(program, server):
    test = "from shapes import area\n\n\ndef test_area():\n    assert area(1) > 3\n"
    program.write({"shapes.py": "def area(r):\n    return r\n", "test_shapes.py": test})
    wrong = "def area(r):\n    return 2 * r"
    continues(server, "change", wrong, wrong, 'replace_text(path, "return r", "return 3.14 * r * r")', words="Fixed.")
    assert program.task("tests are failing").answer["checked"] == "tests"
    assert not any("Example of" in str(body["messages"]) for body in replies_asked(server))


@pytest.mark.parametrize(("body", "status"), [("n % 2 == 1", "done"), ("n > 5", "failed")])
def test_a_new_module_is_saved_and_held_to_the_messages_asserts(program, server, body, status):
    continues(server, "change", f"def is_odd(n):\n    return {body}", words="Done.")
    answer = program.task("Write is_odd in parity.py\nassert is_odd(3)", "--think", "quick").answer
    assert (answer["status"], answer["checked"] == "tests") == (status, status == "done")


def test_the_model_picks_the_file_when_no_word_points_to_one(program, server):
    program.write({"a.csv": "x\n1\n", "b.csv": "kilos\n5\n"})
    continues(server, "answer", " SUM(kilos) FROM b", file="b.csv")
    assert program.task("quanto pesa tudo?").answer["text"] == "It is 5."


def test_a_follow_up_sees_the_task_and_the_code_that_it_follows(program, server):
    program.write({"bank statement.csv": STATEMENT, "other.csv": "x\n1\n"})
    query = " SUM(Amount) FROM bank_statement WHERE Shop = '{}'"
    continues(server, "answer", query.format("Aldi"), query.format("Lidl"), follows=True)
    program.task("what did i spend at aldi, in the statement")
    assert program.task("and the other one?", "--resume").answer["text"] == "It is 5."
    asked = replies_asked(server)[-2]
    assert "Shop = 'Aldi'" in str(asked["messages"]) and "Earlier task: what did i spend" in last_asked(asked)


@pytest.mark.parametrize("stuck", [Reply("totals = totals + [1, 2, 3, 4]\n", endless=True), Reply("1", endless=True)])
def test_a_reply_that_goes_in_circles_is_cut_off_and_not_run(program, server, stuck):
    program.write({"s.csv": STATEMENT})
    states(server, "change")
    server.default = stuck
    done = program.task("sort it", "--think", "quick")
    assert done.answer["status"] == "failed" and not done.events("code")


def test_a_change_is_shown_how_the_data_spells_what_the_message_names(program, server):
    with contextlib.closing(sqlite3.connect(program.workspace / "club.db")) as database:
        database.executescript("CREATE TABLE t (who, paid); INSERT INTO t VALUES ('Al Ng', 0), ('Eva Lindqvist', 0);")
    continues(server, "change", "db.execute('UPDATE t SET paid = 1')\ndb.commit()", words="Done.")
    program.task("ms lindqvist has paid")
    assert "who has the value 'Eva Lindqvist'" in last_asked(replies_asked(server)[0])


@pytest.mark.parametrize(
    ("text", "opening"), [('{"a": [{"n": 1}, {"n": 2}]}', "data = json"), ('[{"n": 1}]', "rows = ")]
)
def test_json_is_loaded_in_the_shape_that_its_description_shows(program, server, text, opening):
    program.write({"d.json": text})
    continues(server, "change", "print(1)")
    assert opening in program.task("double each n").events("code")[0]["code"]


def test_a_follow_up_is_never_checked_by_the_same_prompt_twice(program, server):
    program.write({"s.csv": STATEMENT})
    continues(server, "answer", " 1", "print(1)", " 2", "print(3)", "print(4)", follows=True)
    program.type("how much?", "and at aldi?", flags=["--yolo", "--json"], env=AGREEMENT)
    prompts = [str(body["messages"]) for body in replies_asked(server)]
    assert len(set(prompts)) == len(prompts) >= 7


def test_many_files_are_opened_as_a_folder(program, server):
    program.write({f"{name}.txt": name for name in ("alpha", "beta", "gamma")})
    continues(server, "answer", "print(3)")
    assert program.task("alpha.txt, beta.txt, gamma.txt?").events("code")[0]["code"].startswith("folder = ")
