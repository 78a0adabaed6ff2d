"""Retries, the second attempt that checks the first, and the fallback model."""

import signal
import subprocess
import sys

import pytest

from support.model import AGREEMENT, last_output, plays, replies_asked
from support.program import python_block
from support.server import FOREVER, Reply, model_entry

SALES = "item,amount\nlamp,1200.5\ndesk,34\n"
QUESTION = "What is the total amount in sales.csv?"
TOTAL = "print(sum(r['amount'] for r in read_table('sales.csv')))"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs the sandbox and POSIX signals")


def appends(text):
    return f"with open('n.txt', 'a') as file:\n    file.write({text!r})"


def attempts(done):
    return 1 + sum(event["name"].startswith("Attempt") for event in done.events("phase"))


@pytest.fixture(autouse=True)
def sales(program):
    program.write({"sales.csv": SALES})


def test_attempts_that_all_do_nothing_are_no_success(program, server):
    plays(server, "change", "for name in []:\n    os.remove(name)", words="I removed the old files.")
    answer = program.task("get rid of the old files", env=AGREEMENT).answer
    assert answer["status"] == "failed" and "printed nothing and changed nothing" in answer["text"]


@pytest.mark.parametrize("code", ["Path('sales.csv').write_text(read_text('sales.csv'))", "Path('n.txt').touch()"])
def test_a_silent_run_that_is_doubted_is_not_put_into_words(program, server, code):
    plays(server, "change", code, words="I saved it all.")
    text = program.task("save the lamps", env=AGREEMENT).answer["text"]
    assert "saved" not in text and text.endswith(("No file was changed.", "n.txt is empty."))


@pytest.mark.parametrize("flag", ["--yolo", pytest.param("--read-only", marks=posix_only)])
def test_two_routes_to_one_value_are_agreed_and_the_first_shows_at_once(either_size, program, server, flag):
    plays(server, "answer", TOTAL, "print('Total: {:,.2f}'.format(1234.5))", words=last_output)
    done = program.run("-p", QUESTION, flag, "--json", env=AGREEMENT)
    kinds = [event["event"] for event in done.events()]
    assert (done.answer["text"], done.answer["checked"]) == ("It is 1234.5.", "agreed")
    assert kinds.index("text") < kinds.index("phase")
    first, second = (body["messages"] for body in replies_asked(server) if len(body["messages"]) <= 3)
    assert first != second and "1234.5" not in str(second), "the second has another prompt, and sees no result"


@pytest.mark.parametrize(
    ("outputs", "answer", "checked"),
    [
        (["41", "42", "6 * 7"], "It is 42.", "agreed"),
        (["'Bob', 5", "'Ann', 5", "'Bob'"], "It is Bob 5.", "agreed"),
        (["3, 4", "4", "4"], "It is 4.", "agreed"),
        (["41", "42", "43"], "It is 41.\nThe attempts disagree, so check this. Another gave: 42; 43", "none"),
    ],
)
def test_a_third_attempt_decides_or_all_readings_are_shown(either_size, program, server, outputs, answer, checked):
    program.write({"names.txt": "Bob Ann"})
    spelt = [
        out.replace("'Bob'", "read_text('names.txt')[:3]").replace("'Ann'", "'ANN'.title()[::-1]") for out in outputs
    ]
    plays(server, "answer", *(f"print({values})" for values in spelt), words=last_output)
    done = program.task(QUESTION, env=AGREEMENT)
    assert (done.answer["status"], done.answer["text"], done.answer["checked"]) == ("done", answer, checked)


@pytest.mark.parametrize(("later", "status"), [(TOTAL, "done"), ("1 / 0", "failed")])
def test_an_empty_result_gives_way_to_another_and_alone_is_no_success(program, server, later, status):
    plays(server, "answer", "print(None)", later, words=last_output)
    answer = program.task(QUESTION, env=AGREEMENT).answer
    assert answer["status"] == status and "None" not in answer["text"]


def test_words_about_an_empty_result_are_no_answer_for_a_column_that_is_not_there(program, server):
    program.write({"sales.csv": "item,amount\nnut,3\n"})
    plays(server, "answer", "read_table('sales.csv')[0]['discount']", "print(None)", words=last_output)
    answer = program.task("The average discount in sales.csv?").answer
    assert answer["status"] == "failed" and "The data has no column 'discount'." in answer["text"]


@pytest.mark.parametrize("rest", ["", "\nprint('Average:', None)"])
def test_an_error_that_the_code_caught_is_no_answer_when_the_other_attempts_fail(program, server, rest):
    caught = 'try:\n    print(open("wind.csv").read())\nexcept OSError:\n    print("It is not there.")' + rest
    plays(server, "answer", caught, 'print(open("wind.csv").read())', words=last_output)
    answer = program.task("What is the average in wind.csv?", env=AGREEMENT).answer
    assert answer["status"] == "failed" and "There is no wind.csv" in answer["text"]


@pytest.mark.parametrize(
    ("outputs", "answer", "checked"),
    [
        ((7, 3, "'Sum:', 3.0"), "It is 7.", "none"),
        ((7, 3, 7), "It is 7.", "agreed"),
        ((3, 3), "It is 3.", "agreed"),
        ((3, 7, 7), "It is 7.", "agreed"),
    ],
)
def test_attempts_that_do_the_earlier_task_again_do_not_outvote_a_follow_up(program, server, outputs, answer, checked):
    plays(server, "answer", *(f"print({value})" for value in (3, 3, *outputs)), words=last_output, follows=True)
    last = program.type("how many are open?", "and in total?", flags=["--yolo", "--json"], env=AGREEMENT).answer
    assert (last["text"], last["checked"]) == (answer, checked)


def test_a_slip_that_empties_a_file_does_not_stand_for_being_made_twice(program, server):
    program.write({"l.txt": "b\na\n"})
    slip = "with open('l.txt', 'w') as out:\n    out.writelines(sorted(open('l.txt')))"
    plays(server, "change", slip, slip, "Path('l.txt').write_text(''.join(sorted(open('l.txt'))))")
    assert program.task("redo l.txt", env=AGREEMENT).answer["status"] == "done" and program.read("l.txt") == "a\nb\n"


@pytest.mark.parametrize(("texts", "kept"), [("aa", "a"), ("abb", "b"), ("aba", "a"), ("abc", "a")])
def test_the_files_of_one_attempt_stand_and_one_undo_takes_them_back(either_size, program, server, texts, kept):
    program.write({"n.txt": "-"})
    plays(server, "change", *map(appends, texts))
    done = program.task("Add a letter to n.txt", env=AGREEMENT)
    assert program.read("n.txt") == f"-{kept}" and (done.answer["checked"] == "agreed") == (texts != "abc")
    program.run("--resume", "-p", "/undo")
    assert program.read("n.txt") == "-"


def test_the_variables_are_those_of_the_attempt_that_stands(program, server):
    plays(server, "answer", "mine = 7\nprint(mine)", "other = 7\nprint(other)", "print(mine, 'other' in dir())")
    done = program.type("What is it?", "And now?", flags=["--yolo", "--json"], env=AGREEMENT)
    assert "7 False" in done.texts("output")


@pytest.mark.parametrize(
    ("lines", "flags", "runs"),
    [(["y"], [], 1), ([], ["--yolo", "--think", "quick"], 1), (["y", "y"], ["--think", "exhaustive"], 2)],
)
def test_who_gets_a_second_attempt(program, server, lines, flags, runs):
    plays(server, "answer", TOTAL, words=last_output)
    done = program.type(QUESTION, *lines, flags=["--json", *flags], env=AGREEMENT)
    assert len(done.events("result")) == runs and done.answer["checked"] == ("agreed" if runs > 1 else "none")


def test_the_time_limit_ends_the_check_and_keeps_the_result(program, server):
    plays(server, "change", appends("a"), Reply(silence=FOREVER))
    done = program.task("Add a letter to n.txt", "--timeout", "12", env=AGREEMENT)
    assert (done.status, done.answer["checked"], program.read("n.txt")) == (0, "none", "a")


@posix_only
def test_ctrl_c_in_the_second_run_brings_the_first_result_back(program, server):
    plays(server, "change", appends("a"), appends("b") + "\ntime.sleep(60)")
    process = program.start("-p", "Add to n.txt", "--yolo", "--json", env=AGREEMENT, stdin=subprocess.DEVNULL)
    server.wait_for(lambda: b"b" in b"".join(path.read_bytes() for path in program.workspace.glob("n.txt")), 50)
    process.send_signal(signal.SIGINT)
    assert program.finish(process).answer["status"] == "done" and program.read("n.txt") == "a"


def test_a_correction_does_not_repeat_what_the_failed_run_did(either_size, program, server):
    plays(server, "change", appends("a") + "\n1 / 0", appends("a"))
    assert program.task("Add a letter to n.txt").answer["status"] == "done" and program.read("n.txt") == "a"


def test_a_fresh_attempt_starts_from_the_same_files_and_variables(either_size, program, server):
    wrong = "stray = 1\nPath('junk.txt').write_text('x')\nread_table('sales.csv')[0]['price']"
    plays(server, "answer", wrong, wrong, f"assert 'stray' not in globals()\n{TOTAL}", words=last_output)
    done = program.task(QUESTION)
    assert done.answer["text"] == "It is 1234.5." and attempts(done) == 2 and "junk" not in server.prompt()
    assert not (program.workspace / "junk.txt").exists() and "Rolled back: junk.txt" in done.texts("notice")


@pytest.mark.parametrize(("flags", "most"), [(["--yolo"], 5), (["--yolo", "--think", "quick"], 1), ([], 2)])
def test_attempts_are_limited(program, server, flags, most):
    plays(server, "change", "1 / 0")
    done = program.type("Create a.txt", *["y", "y"] * (not flags), flags=["--json", *flags])
    assert done.answer["status"] == "failed" and attempts(done) == len(done.events("result")) == most


@pytest.mark.parametrize(("ending", "status"), [("1 / 0", "failed"), ("print('sent')", "done")])
def test_what_cannot_be_rolled_back_is_never_repeated(either_size, program, server, tmp_path, ending, status):
    outside = tmp_path / "outside.txt"
    plays(server, "change", appends("x").replace("'n.txt'", repr(str(outside))) + f"\n{ending}")
    done = program.task("Create a.txt", "--no-sandbox", env=AGREEMENT)
    assert done.answer["status"] == status and outside.read_text() == "x"
    assert ("cannot be undone" in done.answer["text"]) == (status == "failed")


def two_models(program, server, second_writes):
    program.configure(model="first", fallback_model="second")
    server.models = [model_entry("first"), model_entry("second", billions=14)]
    first = server.respond

    def respond(body):
        is_asked_for_code = body["model"].startswith("second") and len(body["messages"]) == 2
        return python_block(second_writes) if is_asked_for_code and not body.is_side else first(body)

    server.respond = respond


def test_the_fallback_model_takes_over_one_task_with_its_own_profile(program, server):
    plays(server, "answer", "1 / 0", words=last_output)
    two_models(program, server, TOTAL)
    done = program.type(QUESTION, QUESTION, flags=["--yolo", "--json", "--think", "quick"])
    asked = [(body["model"][:5], body["messages"][-1]["role"]) for body in replies_asked(server)]
    assert done.events("answer")[0]["text"] == "It is 1234.5."
    assert asked[0] == ("first", "assistant") and ("secon", "user") in asked and ("first", "assistant") in asked[4:]


def test_the_fallback_model_settles_a_difference(program, server):
    plays(server, "answer", "print(41)", "print(42)", words=last_output)
    two_models(program, server, "print(6 * 7)")
    answer = program.task(QUESTION, env=AGREEMENT).answer
    assert (answer["text"], answer["checked"]) == ("It is 42.", "agreed")


def test_a_missing_package_is_offered_once_when_it_is_wanted_again(program, server):
    plays(server, "answer", *["import no_such_module\nprint(1)"] * 3, TOTAL, words=last_output)
    done = program.type(QUESTION, "n", flags=["--yolo", "--json"])
    assert done.answer["text"] == "It is 1234.5." and done.texts("notice").count("outside the sandbox") == 1
    assert "no_such_module is not installed" in done.texts("check") and len(done.events("code")) == 1


def test_a_remedy_for_an_earlier_attempt_says_what_it_is_for(program, server):
    plays(server, "answer", "import no_such_module\nprint(1)", "print(1 / 0)")
    text = program.task(QUESTION).answer["text"]
    assert "ZeroDivisionError" in text
    assert "Another attempt met this: no_such_module is not installed.\nTo install" in text


def test_with_nobody_there_the_failure_says_how_to_install_it(program, server):
    plays(server, "answer", Reply("```python\nimport no_such_module\n" + "print(1)\n" * 500 + "```", delay=0.01))
    done = program.task(QUESTION, "--think", "quick")
    assert done.answer["status"] == "failed" and "To install it" in done.answer["text"]
    assert max(event["reply_tokens"] for event in done.events("reply")) < 50, "the reply is cut off at the import"
