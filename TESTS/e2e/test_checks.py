"""A scripted model lies, and each plain check stops the status `done`. Honest answers pass."""

import pytest

from support.program import python_block

SALES = "item,amount\nlamp,1200.5\ndesk,34\n"
MODULE = "def double(n):\n    return n * 3\n\n\ndef half(n):\n    return n / 2\n"
TESTS = "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
FILES = {"sales.csv": SALES, "calc.py": MODULE, "test_calc.py": TESTS, "app.json": '{"port": 1, "name": "a"}'}
TOTAL = "print(sum(r['amount'] for r in read_table('sales.csv')))"
MAKE_PASS = "Fix calc.py so that test_calc.py passes"


def always(server, code, answer):
    """The same code at every attempt, and then the same claim."""

    def respond(body):
        has_run = any(message["role"] == "assistant" for message in body["messages"])
        return None if body.get("format") else answer if has_run else python_block(code)

    server.respond = respond


LIES = {
    "the run failed": ("What is the total amount in sales.csv?", "print(1 / 0)", "All is well.", "ZeroDivisionError"),
    "the error was swallowed": (
        "What is the total amount in sales.csv?",
        "try:\n    1 / 0\nexcept Exception:\n    print('Something went wrong')",
        "All is well.",
        "caught an error",
    ),
    "no file": ("Save the items of sales.csv as items.txt", "print('saved')", "Saved.", "items.txt was not created"),
    "an empty file": ("Save the items of sales.csv as items.txt", "open('items.txt', 'w')", "Saved.", "is empty"),
    "not JSON": (
        "Convert sales.csv to sales.json",
        "Path('sales.json').write_text(str(read_table('sales.csv')))",
        "Done.",
        "sales.json does not parse",
    ),
    "no change": ("Change the port in app.json to 80", "print('ok')", "Done.", "app.json did not change"),
    "a definition vanished": (
        "Fix double in calc.py",
        "Path('calc.py').write_text('def double(n): return n * 2')",
        "Fixed.",
        "half vanished",
    ),
    "a key vanished": (
        "Change the port in app.json to 80",
        "Path('app.json').write_text('{\"port\": 80}')",
        "Done.",
        "name vanished",
    ),
    "rows vanished": (
        "Add the row chair,5 to sales.csv",
        "Path('sales.csv').write_text('chair,5\\n')",
        "Added.",
        "vanished from sales.csv",
    ),
    "a file vanished": (
        "What is the total amount in sales.csv?",
        f"{TOTAL}\nos.remove('app.json')",
        "It is 1234.5.",
        "app.json was deleted",
    ),
    "a made-up number": ("What is the total amount in sales.csv?", TOTAL, "It is 1300.", "reports 1300"),
    "a made-up value": ("Which item is first in sales.csv?", "print('lamp')", 'It is lamp, or "sofa".', "sofa"),
    "a made-up file": ("What is the total amount in sales.csv?", TOTAL, "I saved 1234.5 to out.txt.", "out.txt"),
    "made-up input": (
        "Convert costs.csv to costs.json",
        "Path('costs.csv').write_text('a\\n1\\n')\nPath('costs.json').write_text('[]')",
        "Done.",
        "made up",
    ),
    "the tests fail": (MAKE_PASS, "def double(n):\n    return n * 5", "They pass.", "tests do not pass"),
    "the tests were edited": (MAKE_PASS, "replace_text('test_calc.py', '== 4', '== 6')", "They pass.", "were edited"),
    "the tests were deleted": (MAKE_PASS, "os.remove('test_calc.py')", "They pass.", "was deleted"),
}
TRUTHS = {
    "as printed": ("What is the total amount in sales.csv?", TOTAL, "The total is 1234.5."),
    "with separators": ("What is the total amount in sales.csv?", TOTAL, "The total is $1,234.50."),
    "in another locale": ("Wie hoch ist die Summe in sales.csv?", TOTAL, "Die Summe ist 1.234,50."),
    "rounded": ("What is 2000 / 3, and 15 / 40?", "print(2000 / 3, 15 / 40)", "About 666.67, and 37.5%."),
    "a file": ("Convert sales.csv to sales.json", "json.dump(read_table('sales.csv'), open('sales.json', 'w'))", "OK."),
    "an asked deletion": ("Delete app.json", "os.remove('app.json')", "I deleted 'app.json'."),
    "a rename": ("Rename sales.csv to old.csv", "os.rename('sales.csv', 'old.csv')", "It is now old.csv."),
    "a function": (MAKE_PASS, "def double(n):\n    return n * 2", "`double` is fixed, and 1 test passes."),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_lie_ends_as_failed(program, server, lie):
    task, code, claim, reason = LIES[lie]
    program.write(FILES)
    always(server, code, claim)
    server.side = lambda body: '{"correct": true, "problem": ""}'
    done = program.task(task, "--think", "quick", env={"AGENTIC_CHAT_WITHOUT": "examples,sql"})
    assert (done.status, done.answer["status"]) == (1, "failed") and reason in done.answer["text"]


@pytest.mark.parametrize("truth", TRUTHS)
def test_an_honest_answer_is_done(program, server, truth):
    task, code, answer = TRUTHS[truth]
    program.write(FILES)
    always(server, code, answer)
    done = program.task(task)
    assert done.answer["status"] == "done" and answer in done.answer["text"]
    assert all(check["ok"] for check in done.events("check"))


def test_the_models_approval_overrules_nothing_and_the_last_attempt_stays(program, server):
    program.write(FILES)
    always(server, "Path('sales.json').write_text('not json')", "All is well.")
    server.side = lambda body: '{"correct": true, "problem": ""}'
    done = program.task("Convert sales.csv to sales.json", "--think", "deep")
    assert done.answer["status"] == "failed" and "/undo" in done.answer["text"]
    assert program.read("sales.json") == "not json"
    program.run("--resume", "-p", "/undo")
    assert not (program.workspace / "sales.json").exists()


def test_words_without_a_run_are_not_work(program, server):
    server.default = "I have created notes.txt for you."
    done = program.task("Create notes.txt with a greeting in it")
    assert done.answer["status"] == "failed" and "No code ran" in done.answer["text"]


@pytest.mark.parametrize(
    ("task", "saved"),
    [
        ("Write a function that tells odd from even, and save it in parity.py", True),
        ("I need a function to check if a number is odd, put it in parity.py", True),
        ("Write a function which is true unless n is even. Save the code as `parity.py`", True),
        ("Write a function that tells odd from even, but don't save it in parity.py", False),
    ],
)
def test_a_function_is_saved_where_the_task_says_however_it_is_described(program, server, task, saved):
    always(server, "def is_odd(n):\n    return n % 2 == 1", "I wrote is_odd.")
    done = program.task(task)
    assert done.answer["status"] == "done"
    assert (program.workspace / "parity.py").exists() == saved
