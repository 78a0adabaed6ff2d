"""What is observed decides: faults fail a task, and losses are put to the user."""

import pytest

from support.model import plays, shown_to_coder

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
    "the tests were left failing": (MAKE_PASS, "append_line('calc.py', '# fixed')", "tests do not pass"),
    "no output": (QUESTION, "x = 1", "printed nothing"),
    "a caught error": (QUESTION, "try:\n    1 / 0\nexcept Exception:\n    print('Ging nicht')", "caught an"),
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


@pytest.fixture(autouse=True)
def files(program):
    program.write(FILES)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow_cases
def test_a_fault_ends_as_failed_with_a_next_step(program, server, fault):
    task, code, reason = FAULTS[fault]
    plays(server, "answer" if task.endswith("?") else "change", code, words="All is well.", asked=True)
    done = program.task(task, "--think", "quick")
    assert (done.status, done.answer["status"], done.answer["checked"]) == (1, "failed", "none")
    assert reason in done.answer["text"] and done.answer["text"].split("\n")[-1].startswith(("Next:", "Check", "Say"))
    assert program.files() == FILES


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.slow_cases
def test_a_loss_that_was_not_asked_for_is_taken_back_and_put_to_the_user(program, server, chat, loss):
    code, said = LOSSES[loss]
    plays(server, "change", code, asked=False)
    asking = chat.say("Give me a clear answer on costs.csv")
    assert asking["status"] == "paused" and said in asking["text"] and program.files() == FILES
    assert chat.say("no")["status"] == "failed" and program.files() == FILES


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
@pytest.mark.slow_cases
def test_a_file_that_was_emptied_by_a_slip_is_put_to_the_user_whatever_the_model_says(program, server, code, status):
    program.write({"l.txt": "b\na\n"})
    plays(server, "change", code, asked=True)
    assert program.task("redo l.txt").answer["status"] == status


def test_passing_tests_vouch_for_a_fix_and_spare_the_second_attempt(program, server):
    plays(server, "change", "replace_text('calc.py', '* 3', '* 2')")
    done = program.task("the tests are red, fix calc.py")
    assert done.answer["checked"] == "tests" and not done.events("phase")
    assert "assert 6 == 4" in shown_to_coder(server, 0) or "returned 6" in shown_to_coder(server, 0)


def test_a_test_that_failed_before_does_not_fail_other_work(program, server):
    plays(server, "change", "append_line('calc.py', '# checked')", asked=False)
    answer = program.task("Add a comment to calc.py").answer
    assert (answer["status"], answer["checked"]) == ("done", "none") and "still fail" in answer["account"]
