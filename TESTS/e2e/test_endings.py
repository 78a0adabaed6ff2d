"""How a task ends, with default settings: done, a question, or failed. And that checking it does no harm."""

import contextlib
import sqlite3
import sys

import pytest

from support.model import last_asked, plays, replies_asked, shown_to_coder, sql_block, states

SALES = "region,amount\nnorth,400\nsouth,250\nnorth,100\n"
LIB = "def one():\n    return 0\n\n\ndef two():\n    return 2\n"
FILES = {"s.csv": SALES, "lib.py": LIB, "app.ini": "port = 8000\n", "other.ini": "port = 1\n"}
TOTAL = sql_block("SELECT SUM(amount) FROM s")
NORTH, SOUTH = (sql_block(f"SELECT SUM(amount) FROM s WHERE region = '{name}'") for name in ("north", "south"))
SET_SOUTH = "UPDATE s SET amount = {} WHERE region = 'south'"
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="checks in Python need the sandbox")


def sets_south(amount):
    return f"edit_files({SET_SOUTH.format(amount)!r}, 's.csv')"


@pytest.fixture(autouse=True)
def files(program):
    program.write(FILES)


@pytest.mark.parametrize(
    ("kind", "message", "words"),
    [
        ("change", "save the total as result.txt", "I saved result.txt."),
        ("unstated", "save the total as result.txt", "I saved result.txt."),
        ("change", "set the port in app.ini to 80", "I updated the port."),
        ("answer", "what is the total of s.csv?", "It is 1300."),
    ],
)
def test_words_are_not_work(either_size, program, server, chat, kind, message, words):
    states(server, kind)
    server.default = words
    assert chat.say(message)["status"] == "failed" and program.files() == FILES


@pytest.mark.parametrize(
    "code",
    [
        "print('I updated the port.')",
        "Path('app.ini').write_text(read_text('app.ini').replace('8080', '80'))",
        "for name in []:\n    os.remove(name)",
    ],
)
def test_a_change_that_changes_nothing_fails(either_size, server, chat, code):
    plays(server, "change", code, words="I updated the port.", labels=["change"])
    answer = chat.say("set the port in app.ini to 80")
    assert answer["status"] == "failed" and "No file was changed." in answer["text"]


@pytest.mark.parametrize("kind", ["change", "unstated"])
def test_a_change_is_done_already_only_if_its_rows_are_there(server, chat, kind):
    plays(server, kind, sets_south(250), subject="table")
    assert chat.say("south is 250")["text"] == "It was so already, so nothing changed."
    plays(server, kind, "edit_files('UPDATE s SET amount = 1 WHERE amount > 999', 's.csv')", subject="table")
    assert chat.say("the one over 999 is 1")["status"] == "failed"


def test_an_edit_of_which_one_statement_finds_no_row_is_not_done(program, server, chat):
    both = f"{SET_SOUTH.format(1)}; UPDATE s SET amount = 2 WHERE amount = 999"
    plays(server, "change", sql_block(both), subject="table")
    assert chat.say("south is 1, and the 999 is 2")["status"] != "done" and program.files() == FILES


def test_results_that_differ_are_a_numbered_question_which_a_script_can_answer(program, server):
    plays(server, "answer", NORTH, checks=[TOTAL, SOUTH], subject="table")
    asking = program.task("how much did we sell?")
    assert asking.status == 3 and [option.split("\n")[0] for option in asking.answer["options"]] == [
        "500",
        "750",
        "250",
        "None of these",
    ]
    assert "2. 750\n   (sum of amount in s.csv" in asking.answer["text"] and "/resume t" in asking.answer["text"]
    assert program.task("/resume", "--resume").answer["options"] == asking.answer["options"]
    assert program.task("7", "--resume").status == 2
    chosen = program.run("--resume", "-p", "2", "--json").answer
    assert (chosen["status"], chosen["text"], chosen["checked"]) == ("done", "750", "none")


def test_a_question_can_be_turned_down_or_answered_in_words(server, chat):
    plays(server, "answer", NORTH, checks=[TOTAL, SOUTH], subject="table")
    chat.say("how much did we sell?")
    assert chat.say("no")["status"] == "failed" and "No task" in chat.say("/tasks")["text"]
    plays(server, "answer", NORTH, TOTAL, checks=[TOTAL, SOUTH], subject="table", follows=True)
    chat.say("how much did we sell?")
    assert chat.say("i meant all regions")["text"] == "750" and "No task" in chat.say("/tasks")["text"]


def test_another_column_in_the_place_of_a_missing_one_is_a_question(either_size, server, chat):
    profit, amount = (f"print(sum(r['{name}'] for r in read_table('s.csv')))" for name in ("profit", "amount"))
    plays(server, "answer", profit, amount, subject="table", labels=["no"])
    asking = chat.say("total profit in s.csv?")
    assert asking["status"] == "paused" and asking["text"].startswith("There is no column for profit in s.csv.")
    assert chat.say("yes")["text"] == "750"


@pytest.mark.parametrize(
    ("name", "label", "status"), [("profit", "no", "failed"), ("amount", "no", "done"), ("sales", "yes", "done")]
)
def test_the_models_claim_that_something_is_missing_is_checked(server, chat, name, label, status):
    claim = sql_block(f"SELECT MISSING('{name}')")
    plays(server, "answer", claim, claim if status == "failed" else TOTAL, subject="table", labels=[label])
    answer = chat.say(f"total {name}?")
    assert answer["status"] == status and ("Say which column to use: region, amount" in answer["text"]) == (
        status == "failed"
    )


def test_cells_that_can_be_read_in_two_ways_are_asked_about_once(program, server, chat):
    program.write({"d.csv": "day,n\n01/02/2025,1\n03/04/2025,2\n"})
    plays(server, "answer", sql_block("SELECT strftime('%m', day) FROM d WHERE n = 2"), subject="table")
    asking = chat.say("in which month was n 2, in d.csv?")
    day_first = next(number for number, option in enumerate(asking["options"], 1) if "2025-02-01" in option)
    assert chat.say(str(day_first))["text"] == "04"
    assert chat.say("in which month was n 2, in d.csv?")["text"] == "04"


UNWANTED = {
    "a function lost": (
        "change",
        "fix one() in lib.py",
        "Path('lib.py').write_text('def one():\\n    return 1\\n')",
        "two",
    ),
    "an empty file": ("change", "write my todos to todo.md", "Path('todo.md').touch()", "todo.md is empty"),
    "another file": (
        "change",
        "set the port in app.ini to 80",
        "Path('other.ini').write_text('port = 80\\n')",
        "leaves app.ini",
    ),
    "a question's edit": (
        "answer",
        "total of s.csv?",
        "replace_text('s.csv', '400', '4')\nprint(354)",
        "changes s.csv",
    ),
    "a file that is not there": ("answer", "total of costs.csv?", "print(len(read_table('s.csv')))", "no costs.csv"),
    "a file that was not read": ("answer", "total of s.csv?", "print(750)", "did not read s.csv"),
}


@pytest.mark.parametrize("case", UNWANTED)
def test_a_doubt_is_a_question_with_the_files_as_they_were_whatever_the_model_says(
    either_size, program, server, chat, case
):
    kind, message, code, said = UNWANTED[case]
    plays(server, kind, code, asked=True, words="Done: all is well.")
    asking = chat.say(message)
    assert asking["status"] == "paused" and said in asking["text"] and "all is well" not in asking["text"]
    assert program.files() == FILES
    assert chat.say("1")["status"] == "done" and (program.files() == FILES) == (
        "print" in code and "replace" not in code
    )


def test_a_rename_that_fails_halfway_leaves_every_name(either_size, program, server, chat):
    plays(
        server,
        "change",
        "for name in sorted(os.listdir()):\n    os.rename(name, name.upper())\n    assert name < 'lib'",
        subject="files",
    )
    answer = chat.say("make the names upper case")
    assert answer["status"] == "failed" and "The files are as they were." in answer["text"] and program.files() == FILES


def test_the_table_of_the_last_question_does_not_stand_in_for_the_one_that_is_named(program, server, chat):
    program.write({"costs.csv": "amount\n1\n"})
    plays(server, "answer", TOTAL, subject="table")
    chat.say("total of s.csv?")
    assert chat.say("and of costs.csv?")["text"].startswith("The code did not read costs.csv.")


BY_REGION = "SELECT {}, SUM(amount) FROM s GROUP BY region"
SWAPPED = BY_REGION.format("CASE region WHEN 'north' THEN 'south' ELSE 'north' END")


def test_a_correction_that_ends_in_a_question_is_not_lost(server, chat):
    plays(server, "answer", TOTAL, NORTH, checks=[NORTH, SOUTH, TOTAL, SOUTH], subject="table")
    assert [chat.say(text)["status"] for text in ("total amount?", "only up there")] == ["paused", "paused"]
    chat.say("as a percentage")
    assert "total amount?\nonly up there" in shown_to_coder(server) and "paused" not in shown_to_coder(server)


def test_each_shop_that_a_follow_up_names_is_pointed_out_and_none_from_before(program, server, chat):
    shops = ["RENT J SMITH", "TESCO 41", "ALDI 77", "LIDL GB", "SPAR EXPRESS"]
    program.write({"bank.csv": "payee,amount\n" + "".join(f"{shop},5\n" for shop in shops)})
    plays(server, "answer", sql_block("SELECT SUM(amount) FROM bank"), subject="table")
    chat.say("amount in bank.csv with the rent?")
    chat.say("just tesco, aldi, lidl and spar")
    hint = last_asked(replies_asked(server)[-1]).partition("\nQ:")[0]
    assert [shop in hint for shop in shops] == [False, True, True, True, True]


@pytest.mark.parametrize(("label", "last_line"), [("total", "500"), ("each", "100")])
def test_a_column_of_bare_figures_is_added_up_if_a_total_is_wanted(server, chat, label, last_line):
    amounts = sql_block("SELECT amount FROM s WHERE region = 'north'")
    plays(server, "answer", amounts, NORTH, checks=[amounts] * 2, subject="table", labels=[label])
    answer = chat.say("amount up north?")
    assert (answer["status"], answer["text"].split()[-1]) == ("done", last_line)


def test_the_usual_slips_with_paths_and_lines_do_what_was_meant(server, chat):
    tables = "[f for f in list_files('.') if f.endswith('.csv') and 's.' in f and f == 's.csv']"
    code = f"print([f.replace('.csv', '') for f in {tables} for line in read_text(f) if 'south' in line])"
    plays(server, "answer", code, subject="files")
    assert chat.say("which table has the south?")["text"] == "s"


@pytest.mark.parametrize(("label", "status"), [("remove", "done"), ("keep", "paused")])
def test_a_few_rows_may_go_if_the_message_asks_for_a_removal(server, chat, label, status):
    plays(server, "change", sql_block("DELETE FROM s WHERE amount = 250"), subject="table", labels=[label], asked=False)
    assert chat.say("the southern shop has shut")["status"] == status


def test_a_removal_after_a_question_is_shown_its_result_and_is_asked_about(server, chat):
    plays(server, "answer", sql_block("SELECT region FROM s ORDER BY amount LIMIT 1 OFFSET 1"), subject="table")
    chat.say("which region has the middle amount?")
    deleting = sql_block("DELETE FROM s WHERE amount = 250")
    plays(server, "change", deleting, subject="table", labels=["change", "remove"], asked=False)
    assert chat.say("take it out")["status"] == "paused" and "That gave: south" in shown_to_coder(server)


def test_a_change_that_was_taken_for_a_question_and_found_nothing_is_made(program, server, chat):
    nothing = sql_block("SELECT * FROM s WHERE amount = 7")
    plays(server, "answer", nothing, nothing, sql_block(SET_SOUTH.format(7)), subject="table", labels=["change"])
    assert chat.say("south is down to 7")["status"] == "done" and "south,7" in program.read("s.csv")


def test_an_edit_that_passes_over_the_cell_that_was_named_gives_way_to_another(program, server, chat):
    of_column, of_cell = "ALTER TABLE s RENAME COLUMN region TO up", "UPDATE s SET region = 'up' WHERE region = 'north'"
    plays(server, "change", sql_block(of_column), f"edit_files({of_cell!r}, 's.csv')", subject="table")
    assert chat.say("rename the region north to up")["status"] == "done"
    assert program.read("s.csv") == SALES.replace("north", "up")


def test_labels_are_compared_with_their_values(server, chat):
    plays(server, "answer", sql_block(BY_REGION.format("region")), checks=[sql_block(SWAPPED), TOTAL], subject="table")
    assert chat.say("totals by region?")["status"] == "paused"


@pytest.mark.parametrize("unread", ["print(500)", sql_block("SELECT 500")])
def test_code_that_read_none_of_the_files_has_no_vote(server, chat, unread):
    plays(server, "answer", NORTH, checks=[unread] * 2, subject="table")
    assert chat.say("how much up north?")["checked"] == "none"
    plays(server, "answer", unread, checks=[NORTH, "1 / 0"], subject="table")
    assert chat.say("how much up north?")["checked"] == "none"


def test_python_that_sums_nothing_has_no_vote(program, server):
    program.write({"jobs.log": "ok 4 g\nok 5 g\n"})
    summing = "print(sum(map(int, re.findall(r'{}', read_text('jobs.log')))))".format
    plays(server, "answer", summing(r"(\d) g"), checks=[summing(r"(\d) kg")], labels=["count"])
    answer = program.task("how many grams does jobs.log come to?").answer
    assert (answer["status"], answer["text"], answer["checked"]) == ("done", "9", "none")


def test_a_result_that_outvotes_the_first_is_applied_like_any_change(program, server, chat):
    first, better = map(sets_south, (1, 275))
    plays(server, "change", first, checks=[better, better], subject="table")
    assert chat.say("south goes up 10%")["checked"] == "agreed" and program.read("s.csv") == SALES.replace("250", "275")
    assert "275" in [event["code"] for event in chat.events("code") if not event.get("folded")][-1]
    chat.say("/undo")
    assert program.files() == FILES


def test_edits_that_differ_wait_for_the_user_with_the_table_as_it_was(program, server, chat):
    first, *others = map(sets_south, (1, 2, 3))
    plays(server, "change", first, checks=others, subject="table")
    assert chat.say("south goes up")["status"] == "paused" and program.files() == FILES
    assert chat.say("3")["status"] == "done" and program.read("s.csv") == SALES.replace("250", "3")


def test_the_unseen_code_of_a_check_needs_approval_when_it_is_chosen_without_yolo(program, server):
    plays(server, "change", sets_south(1), checks=map(sets_south, (2, 3)), subject="table")
    assert program.task("south goes up").status == 3
    done = program.run("--resume", "-p", "2", "--json")
    assert "not approved" in done.answer["text"] and done.events("code")[0]["code"] == sets_south(2)
    assert program.files() == FILES


def test_a_check_cannot_write_in_the_folder_and_the_first_result_stays_in_place(program, server, chat):
    program.write({"node_modules/x/a.js": "kept", "big.bin": "x" * 100})
    paths = [str(program.workspace / name) for name in ("big.bin", "node_modules/x/a.js")]
    harm = f"for path in {paths!r}:\n    try:\n        os.remove(path)\n    except OSError:\n        pass\n"
    plays(server, "answer", TOTAL, checks=[f"{harm}print(sum(read_table('s.csv')['amount']))"], subject="table")
    assert chat.say("total?")["checked"] == "agreed"
    edit = sets_south(1)
    plays(server, "change", edit, checks=[harm + edit], subject="table")
    assert chat.say("south is 1")["checked"] == "agreed" and len(chat.events("changes")) == 1
    assert (
        program.read("node_modules/x/a.js") == "kept"
        and program.read("big.bin")
        and "Rolled" not in chat.texts("notice")
    )


def test_rows_that_are_committed_to_a_database_during_a_check_stay(program, server, chat):
    with contextlib.closing(sqlite3.connect(program.workspace / "live.db", check_same_thread=False)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1);")
        plays(server, "change", sql_block("UPDATE t SET n = 2 WHERE n = 1"), subject="table")
        scripted = server.respond

        def respond(body):
            if body.role.startswith("checker"):
                database.executescript("INSERT INTO t VALUES (9)")
            return scripted(body)

        server.respond = respond
        assert chat.say("in live.db, 1 becomes 2")["status"] == "done"
        checks = len(replies_asked(server, "checker"))
        assert [n for (n,) in database.execute("SELECT n FROM t")] == [2, *[9] * checks]


def test_those_who_approve_each_run_get_checked_answers_and_no_other_code_runs_unasked(program, server):
    plays(server, "answer", TOTAL, subject="table")
    assert program.type("total?", "y", flags=["--json"]).answer["checked"] == "agreed"
    plays(server, "answer", TOTAL, checks=["print(sum(read_table('s.csv')['amount']))"] * 2, subject="table")
    done = program.type("total?", "y", flags=["--json"])
    assert (done.answer["status"], done.answer["checked"], len(done.events("result"))) == ("done", "none", 1)


def test_a_look_at_a_table_is_not_taken_for_the_answer(large_model, server, chat):
    plays(server, "answer", "print(list(read_table('s.csv')[0]))", subject="table", words="There is no profit column.")
    assert chat.say("total profit in s.csv?")["text"] == "There is no profit column."


def test_a_schema_is_filled_from_the_whole_result_and_not_from_one_screen(program, server):
    program.write({"n.csv": "name\n" + "".join(f"member_number_{n}\n" for n in range(100))})
    (schema := program.user / "list.json").write_text('{"type": "array"}')
    plays(server, "answer", "print(json.dumps([len(name) for name in read_table('n.csv')['name']]))", subject="table")
    assert program.task("lengths in n.csv?", "--schema", schema).answer["text"] == str([15] * 10 + [16] * 90)
    plays(server, "answer", sql_block("SELECT name FROM n"), subject="table")
    server.side, scripted = (lambda body: "[]" if body.role == "schema" else scripted(body)), server.side
    program.task("names in n.csv?", "--schema", schema)
    assert all(f"member_number_{n}" in server.prompt() for n in range(100))


def test_a_question_that_only_makes_a_file_is_not_done(program, server, chat):
    plays(server, "answer", "Path('sorted.txt').write_text('x')", subject="text", file="app.ini", labels=["count"])
    assert chat.say("which port is it?")["status"] == "paused" and program.files() == FILES


def test_an_edit_of_another_row_than_the_one_named_is_a_question(program, server, chat):
    program.write({"camps.csv": "name,theme\n12th summer camp,sea\n13th summer camp,sky\n"})
    named, other = (sql_block(f"UPDATE camps SET theme = 'art' WHERE name = '{n}th summer camp'") for n in (14, 12))
    plays(server, "change", named, other, subject="table", file="camps.csv")
    assert chat.say("the theme of the 14th summer camp is art")["text"].startswith("No row has 14th summer camp.")
    assert "art" not in program.read("camps.csv")


@pytest.mark.parametrize("code", [TOTAL, "print(sum(r['amount'] for r in read_table('s.csv')))"])
def test_a_column_that_stands_in_for_what_the_table_lacks_is_a_question(server, chat, code):
    plays(server, "answer", code, subject="table", labels=["no"], needed_column="no weight")
    assert chat.say("what is the total weight?")["text"].startswith("There is no column for weight in s.csv. Use this")
    assert chat.say("1")["text"] == "750"


def test_nothing_matches_is_no_answer_where_the_table_lacks_what_is_asked(server, chat):
    nothing = sql_block("SELECT region FROM s WHERE amount < 0")
    plays(server, "answer", nothing, subject="table", labels=["no"], needed_column="no overdue")
    answer = chat.say("which region has an amount that is overdue?")
    assert answer["status"] == "failed" and "There is no column for overdue" in answer["text"]


@pytest.mark.parametrize("claim", ["amount", "no region", "no profit", "no"])
def test_a_lack_that_the_columns_or_the_question_do_not_bear_out_is_no_doubt(server, chat, claim):
    plays(server, "answer", TOTAL, subject="table", labels=["no"], needed_column=claim)
    assert chat.say("what did every region take together?")["status"] == "done"


def test_a_follow_up_is_not_doubted_for_the_columns_that_its_topic_or_a_named_cell_gives(server, chat):
    south = sql_block("SELECT SUM(amount) FROM s WHERE region = 'south'")
    plays(server, "answer", TOTAL, south, subject="table", labels=["no"], needed_column="no south")
    assert [chat.say(message)["status"] for message in ("total amount?", "and just south?")] == ["done", "done"]


@pytest.mark.parametrize(("label", "kept"), [("see", True), ("change", False)])
def test_a_correction_after_a_question_changes_the_file_only_if_that_is_meant(program, server, chat, label, kept):
    plays(server, "answer", TOTAL, subject="table")
    chat.say("total amount?")
    before = program.read("s.csv")
    code = NORTH if kept else sql_block("UPDATE s SET amount = 7 WHERE region = 'north'")
    plays(server, "change", code, subject="table", labels=[label])
    assert chat.say("no, north")["status"] == "done"
    assert (program.read("s.csv") == before) == kept


def test_a_message_that_names_a_new_file_is_read_again_before_it_is_taken_for_a_question(program, server, chat):
    plays(server, "answer", "Path('all.txt').write_text('s.csv')", subject="files", labels=["change"])
    assert chat.say("make an all.txt that lists the files")["status"] == "done"
    assert program.read("all.txt") == "s.csv"


def test_a_column_that_code_made_up_is_named_in_plain_words(server, chat):
    plays(server, "answer", "print([r['due'] for r in read_table('s.csv')])", subject="table")
    assert "The code looked for due, and the columns are region, amount" in chat.say("which are late?")["text"]
