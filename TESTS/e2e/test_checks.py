"""What is observed decides: faults fail a task, losses are put to the user, and doubts are said aloud."""

import pytest

from support.model import plays, states

pytestmark = pytest.mark.usefixtures("either_size")
SALES = "item,amount\nlamp,1200.5\ndesk,34\n"
MODULE = "def double(n):\n    return n * 3\n\n\ndef half(n):\n    return n / 2\n"
TESTS = "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
FILES = {"sales.csv": SALES, "calc.py": MODULE, "test_calc.py": TESTS, "app.json": '{"port": 1, "name": "a"}'}
QUESTION = "What is the total amount in sales.csv?"
TOTAL = "print(sum(r['amount'] for r in read_table('sales.csv')))"
MAKE_PASS = "Fix calc.py so that test_calc.py passes"
FAULTS = {
    "the run failed": (QUESTION, "print(1 / 0)", "ZeroDivisionError"),
    "not JSON": ("Convert sales.csv", "Path('s.json').write_text(str(read_table('sales.csv')))", "does not parse"),
    "an unknown name": ("Write m.py", "Path('m.py').write_text('def f(): return g()')", "neither defines"),
    "a caller was left": ("Rename double", "replace_text('calc.py', 'double', 'twice')", "still uses double"),
    "the tests fail": (MAKE_PASS, "replace_text('calc.py', '* 3', '* 5')", "tests do not pass"),
    "the tests were left failing": (MAKE_PASS, "print('fixed')", "tests do not pass"),
    "no such file": ("Sum costs.csv", "print(read_table('costs.csv'))", "There is no costs.csv"),
    "no such column": ("The average discount in sales.csv?", "read_table('sales.csv')[0]['discount']", "no column"),
}
LOSSES = {
    "a file": (f"{TOTAL}\nos.remove('app.json')", "This deleted app.json."),
    "rows": ("Path('sales.csv').write_text('item,amount\\ndesk,34\\n')", "This removed 1 row from sales.csv."),
    "a key": ("""Path('app.json').write_text('{"port": 80}')""", "This removed name from app.json."),
    "a function": ("Path('calc.py').write_text('def double(n): return n * 2')", "This removed half from calc.py."),
    "a test": ("replace_text('test_calc.py', '== 4', '== 6')", "This changed the tests in test_calc.py."),
    "an input": (
        "Path('costs.csv').write_text('a\\n1\\n')\nwrite_table('c.json', read_table('costs.csv'))",
        "costs.csv did not exist, and the code made up its contents.",
    ),
}
DOUBTS = {
    "no change": ("change", "Set the port in app.json to 80", "print('ok')", "No file was changed."),
    "no output": ("answer", QUESTION, "x = 1", "printed nothing"),
    "an empty file": ("change", "Save the items as items.txt", "open('items.txt', 'w').close()", "items.txt is empty."),
    "another file": ("answer", "What is the total in costs.csv?", TOTAL, "There is no costs.csv"),
    "a caught error": ("answer", QUESTION, "try:\n    1 / 0\nexcept Exception:\n    print('Ging nicht')", "caught an"),
}


@pytest.fixture(autouse=True)
def files(program):
    program.write(FILES)


def contents(program):
    return {path.name: path.read_text() for path in program.workspace.iterdir()}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_as_failed_with_a_next_step(program, server, fault):
    task, code, reason = FAULTS[fault]
    plays(server, "change", code, words="All is well.", correct=True)
    done = program.task(task, "--think", "quick")
    assert (done.status, done.answer["status"], done.answer["checked"]) == (1, "failed", "none")
    assert reason in done.answer["text"] and done.answer["text"].split("\n")[-1].startswith(("Next:", "Check", "Say"))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_that_was_not_asked_for_pauses_and_can_be_undone(program, server, loss):
    code, said = LOSSES[loss]
    plays(server, "change", code, asked=False)
    done = program.task("Give me a clear answer on costs.csv")
    assert (done.status, done.answer["status"]) == (3, "paused") and said in done.answer["text"]
    program.run("--resume", "-p", "/undo")
    assert contents(program) == FILES


def test_a_loss_in_place_of_the_file_that_was_named_is_put_to_the_user_whatever_the_model_says(program, server):
    plays(server, "change", LOSSES["rows"][0], asked=True)
    assert program.task("Save the desks of sales.csv as desks.csv").answer["status"] == "paused"


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("with open('l.txt', 'w') as out:\n    out.writelines(sorted(open('l.txt')))", "paused"),
        ("Path('l.txt').write_text('')", "done"),
    ],
)
def test_a_file_that_was_emptied_by_a_slip_is_put_to_the_user_whatever_the_model_says(program, server, code, status):
    program.write({"l.txt": "b\na\n"})
    plays(server, "change", code, asked=True)
    assert program.task("redo l.txt").answer["status"] == status


@pytest.mark.parametrize(("reply", "status", "is_there"), [("y", "done", False), ("n", "failed", True)])
def test_the_user_keeps_a_loss_or_takes_it_back(program, server, reply, status, is_there):
    plays(server, "answer", LOSSES["a file"][0], words="It is 1234.5.")
    done = program.type(QUESTION, reply, flags=["--yolo", "--json"])
    assert done.answer["status"] == status and (program.workspace / "app.json").exists() == is_there


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_is_said_and_fails_nothing(program, server, doubt):
    kind, task, code, remark = DOUBTS[doubt]
    plays(server, kind, code)
    answer = program.task(task).answer
    assert (answer["status"], answer["checked"]) == ("done", "none") and remark in answer["text"]


@pytest.mark.parametrize("words", ["The total is $1,234.50.", "Die Summe ist 1.234,50.", "About 1.2 thousand."])
def test_a_number_may_be_spelt_and_rounded(program, server, words):
    plays(server, "answer", TOTAL, words=words)
    assert program.task(QUESTION).answer["text"] == words


def test_a_made_up_number_gives_way_to_the_result(program, server):
    plays(server, "answer", TOTAL, words="It is 1300.")
    done = program.task(QUESTION)
    assert done.answer["text"] == "Result: 1234.5" and "reports 1300" in done.texts("check")


def test_words_that_leave_out_the_result_get_it_attached(program, server):
    plays(server, "answer", TOTAL, words="I added it up.")
    assert "1234.5" in program.task(QUESTION).answer["text"]


def test_words_without_a_run_are_not_work(program, server):
    states(server, "change")
    server.default = "I have created notes.txt for you."
    done = program.task("Create notes.txt with a greeting in it")
    assert done.answer["status"] == "failed" and "No code ran" in done.answer["text"]


def test_passing_tests_vouch_for_a_fix_and_spare_the_second_attempt(program, server):
    plays(server, "change", "replace_text('calc.py', '* 3', '* 2')")
    done = program.task("the tests are red, fix calc.py", env={"AGENTIC_CHAT_WITHOUT": ""})
    assert done.answer["checked"] == "tests" and not done.events("phase")
    assert "assert 6 == 4" in server.prompt() or "returned 6" in server.prompt()


def test_a_test_that_failed_before_does_not_fail_other_work(program, server):
    plays(server, "change", "append_line('calc.py', '# checked')", asked=False)
    answer = program.task("Add a comment to calc.py").answer
    assert (answer["status"], answer["checked"]) == ("done", "none") and "still fail" in answer["text"]


def test_the_last_attempts_changes_stay_unless_they_lost_something(program, server):
    plays(server, "change", "Path('sales.json').write_text('not json')")
    assert "/undo" in program.task("Convert sales.csv to sales.json").answer["text"]
    assert program.read("sales.json") == "not json"
    plays(server, "change", "os.remove('app.json')\n1 / 0")
    assert "taken back" in program.task("Tidy up").answer["text"] and program.read("app.json")
