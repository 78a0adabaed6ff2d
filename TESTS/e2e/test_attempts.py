"""Retries, the attempts that check the first, and the fallback model."""

import signal
import subprocess
import sys

import pytest

from support.model import plays, replies_asked, sql_block
from support.program import python_block
from support.server import FOREVER, Reply, model_entry

SALES = "item,amount\nlamp,1200.5\ndesk,34\n"
QUESTION = "What is the total amount in sales.csv?"
TOTAL = "print(sum(r['amount'] for r in read_table('sales.csv')))"
DOUBLE = sql_block("UPDATE sales SET amount = 68 WHERE item = 'desk'")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs the sandbox and POSIX signals")


def appends(text):
    return f"with open('n.txt', 'a') as file:\n    file.write({text!r})"


def prints(values):
    return f"names = read_table('sales.csv')['item']\nprint({values})"


def attempts(done):
    return 1 + sum(event["name"].startswith("Attempt") for event in done.events("phase"))


@pytest.fixture(autouse=True)
def sales(program):
    program.write({"sales.csv": SALES})


@pytest.mark.parametrize("flag", ["--yolo", pytest.param("--read-only", marks=posix_only)])
@pytest.mark.slow_cases
def test_two_routes_to_one_value_are_agreed_and_the_first_shows_at_once(either_size, program, server, flag):
    plays(server, "answer", TOTAL, checks=[prints("'Total: {:,.2f}'.format(1234.5)")])
    done = program.run("-p", QUESTION, flag, "--json")
    kinds = [event["event"] for event in done.events()]
    assert (done.answer["text"], done.answer["checked"]) == ("1234.5", "agreed")
    assert kinds.index("provisional") < kinds.index("phase")


@posix_only
@pytest.mark.parametrize(
    ("outputs", "answer"),
    [(["41", "42", "6 * 7"], "42"), (["names[0], 5", "names[1], 5", "names[0]"], "lamp 5"), (["3, 4", "4", "4"], "4")],
)
@pytest.mark.slow_cases
def test_a_third_attempt_decides(server, chat, outputs, answer):
    first, *checks = map(prints, outputs)
    plays(server, "answer", first, checks=checks)
    ended = chat.say(QUESTION)
    assert (ended["text"], ended["checked"]) == (answer, "agreed")


@pytest.mark.parametrize(("later", "status"), [(TOTAL, "done"), ("1 / 0", "failed")])
@pytest.mark.slow_cases
def test_an_empty_result_gives_way_to_another_and_alone_is_no_success(server, chat, later, status):
    plays(server, "answer", prints(None), later)
    answer = chat.say(QUESTION)
    assert answer["status"] == status and "None" not in answer["text"]


def test_an_empty_result_is_no_answer_for_a_column_that_is_not_there(server, chat):
    plays(server, "answer", "read_table('sales.csv')[0]['discount']", prints([]))
    answer = chat.say("The average discount in sales.csv?")
    assert answer["status"] == "failed" and "There is no column for discount in sales.csv." in answer["text"]


@pytest.mark.parametrize("rest", ["", "\nprint('Average:', None)"])
def test_an_error_that_the_code_caught_is_no_answer(server, chat, rest):
    caught = 'try:\n    print(open("wind.csv").read())\nexcept OSError:\n    print("It is not there.")' + rest
    plays(server, "answer", caught, 'print(open("wind.csv").read())')
    answer = chat.say("What is the average in wind.csv?")
    assert answer["status"] == "failed" and "There is no wind.csv" in answer["text"]


def test_checks_that_do_the_earlier_task_again_do_not_outvote_a_follow_up(server, chat):
    earlier = sql_block("SELECT COUNT(*) FROM sales WHERE amount > 100")
    plays(server, "answer", earlier)
    chat.say("how many are dear?")
    plays(server, "answer", sql_block("SELECT COUNT(*) FROM sales"), checks=[earlier] * 2, follows=True)
    answer = chat.say("and in total?")
    assert (answer["text"], answer["checked"]) == ("2", "none")


def test_a_slip_that_empties_a_file_earns_another_attempt(program, server, chat):
    program.write({"l.txt": "b\na\n"})
    slip = "with open('l.txt', 'w') as out:\n    out.writelines(sorted(open('l.txt')))"
    plays(server, "change", slip, "Path('l.txt').write_text(''.join(sorted(open('l.txt'))))")
    assert chat.say("redo l.txt")["status"] == "done" and program.read("l.txt") == "a\nb\n"


def test_the_variables_are_those_of_the_attempt_that_stands(server, chat):
    plays(server, "answer", f"mine = 7\n{TOTAL}", checks=[f"other = 7\n{TOTAL}"])
    chat.say(QUESTION)
    plays(server, "answer", "print(mine, 'other' in dir())", follows=True)
    assert chat.say("And now?")["text"] == "7 False"


@pytest.mark.parametrize(
    ("lines", "flags", "runs"),
    [([], ["--yolo", "--think", "quick"], 1), pytest.param(["y", "y"], ["--think", "exhaustive"], 2, marks=posix_only)],
)
@pytest.mark.slow_cases
def test_the_level_says_who_gets_a_check(program, server, lines, flags, runs):
    plays(server, "answer", TOTAL)
    server.default = "It wants the total."
    done = program.type(QUESTION, *lines, flags=["--json", *flags])
    assert len(done.events("result")) == runs and done.answer["checked"] == ("agreed" if runs > 1 else "none")


@pytest.mark.slow
def test_the_time_limit_ends_the_check_and_keeps_the_result(program, server):
    plays(server, "change", DOUBLE, checks=[Reply(silence=FOREVER)])
    done = program.task("double the desk", "--timeout", "12")
    assert (done.status, done.answer["checked"]) == (0, "none") and "desk,68" in program.read("sales.csv")


@posix_only
@pytest.mark.slow
def test_ctrl_c_in_a_check_keeps_the_first_result(program, server):
    plays(server, "change", DOUBLE, checks=["print('checking', flush=True)\ntime.sleep(60)"])
    process = program.start("-p", "double the desk", "--yolo", "--json", stdin=subprocess.DEVNULL)
    next(line for line in process.stdout if line.startswith(b'{"event": "output", "text": "checking'))
    process.send_signal(signal.SIGINT)
    assert program.finish(process).answer["status"] == "done" and "desk,68" in program.read("sales.csv")


def test_a_correction_does_not_repeat_what_the_failed_run_did(either_size, program, server, chat):
    plays(server, "change", appends("a") + "\n1 / 0", appends("a"))
    assert chat.say("Add a letter to n.txt")["status"] == "done" and program.read("n.txt") == "a"


def test_a_fresh_attempt_starts_from_the_same_files_and_variables(either_size, program, server):
    wrong = "stray = 1\nPath('junk.txt').write_text('x')\nread_table('sales.csv')[0]['price']"
    plays(server, "answer", wrong, wrong, f"assert 'stray' not in globals()\n{TOTAL}")
    done = program.task(QUESTION)
    assert done.answer["text"] == "1234.5" and attempts(done) == 2 and "junk" not in str(replies_asked(server)[-1])
    assert not (program.workspace / "junk.txt").exists() and "Rolled back: junk.txt" in done.texts("notice")


@pytest.mark.parametrize(("flags", "most"), [(["--yolo"], 4), (["--yolo", "--think", "quick"], 1), ([], 2)])
@pytest.mark.slow_cases
def test_attempts_are_limited(program, server, flags, most):
    plays(server, "change", "1 / 0")
    done = program.type("Create a.txt", *["y", "y"] * (not flags), flags=["--json", *flags])
    assert done.answer["status"] == "failed" and attempts(done) == len(done.events("result")) == most


@pytest.mark.parametrize(("ending", "status"), [("1 / 0", "failed"), ("print('sent')", "done")])
def test_what_cannot_be_rolled_back_is_never_repeated(either_size, program, server, tmp_path, ending, status):
    outside = tmp_path / "outside.txt"
    plays(server, "change", appends("x").replace("'n.txt'", repr(str(outside))) + f"\n{ending}")
    done = program.task("Send it off", "--no-sandbox")
    assert done.answer["status"] == status and outside.read_text() == "x"
    assert ("cannot be undone" in done.answer["text"]) == (status == "failed")


def two_models(program, server, second_writes):
    program.configure(model="first", fallback_model="second")
    server.models = [model_entry("first"), model_entry("second", billions=14)]
    first = server.respond

    def respond(body):
        return python_block(second_writes) if body["model"].startswith("second") and not body.is_side else first(body)

    server.respond = respond


def test_the_fallback_model_takes_over_one_task_with_its_own_profile(program, server):
    plays(server, "answer", "1 / 0")
    two_models(program, server, TOTAL)
    done = program.type(QUESTION, QUESTION, flags=["--yolo", "--json", "--think", "quick"])
    asked = [(body["model"][:5], body.role) for body in replies_asked(server)]
    assert [answer["text"] for answer in done.events("answer")] == ["1234.5"] * 2
    assert asked[0] == ("first", "coder/sql") and asked[0] in asked[asked.index(("secon", "coder/plain")) :]


@posix_only
def test_the_fallback_model_settles_a_difference(program, server):
    plays(server, "answer", prints(41), checks=[prints(42)])
    two_models(program, server, prints("6 * 7"))
    answer = program.task(QUESTION).answer
    assert (answer["text"], answer["checked"]) == ("42", "agreed")


def test_a_missing_package_is_offered_once_when_it_is_wanted_again(program, server):
    plays(server, "answer", *["import no_such_module\nprint(1)"] * 3, TOTAL)
    done = program.type(QUESTION, "n", flags=["--yolo", "--json"])
    assert done.answer["text"] == "1234.5" and done.texts("notice").count("outside the sandbox") == 1
    assert "no_such_module is not installed" in done.texts("check") and "no_such" not in str(done.events("code"))


def test_a_remedy_for_an_earlier_attempt_says_what_it_is_for(server, chat):
    plays(server, "answer", "import no_such_module\nprint(1)", "print(1 / 0)")
    text = chat.say(QUESTION)["text"]
    assert "ZeroDivisionError" in text
    assert "Another attempt met this: no_such_module is not installed.\nTo install" in text


def test_with_nobody_there_the_failure_says_how_to_install_it(program, server):
    plays(server, "answer", Reply("```python\nimport no_such_module\n" + "print(1)\n" * 500 + "```", delay=0.01))
    done = program.task(QUESTION, "--think", "quick")
    assert done.answer["status"] == "failed" and "To install it" in done.answer["text"]
    assert max(event["reply_tokens"] for event in done.events("reply")) < 50, "the reply is cut off at the import"
