"""A model that does the right thing gets `done`, whatever the wording, the language or its size."""

import pytest

from support.model import plays, replies_asked, states
from support.program import python_block

pytestmark = pytest.mark.usefixtures("either_size")
ORDERS = "id,status,total\n1,paid,10.456\n2,cancelled,5.5\n3,paid,7\n"
CALC = "def helper(n):\n    return n + 1\n\n\ndef main():\n    return helper(1)\n"
FILES = {
    "o.csv": ORDERS,
    "calc.py": CALC,
    "test_calc.py": "from calc import main\n\n\ndef test_main():\n    assert main() == 2\n",
    "job.log": "backup could not be completed\n",
}
DISCARD = "write_table('o.csv', [r for r in read_table('o.csv') if r['status'] != 'cancelled'])"
ROUND = "rows = read_table('o.csv')\nfor r in rows:\n    r['total'] = round(r['total'])\nwrite_table('o.csv', rows)"
TOTAL = "print(round(sum(r['total'] for r in read_table('o.csv')), 3))"
INLINE = "Path('calc.py').write_text('def main():\\n    return 2\\n')"
# the message, its kind, the code, what the answer holds, and what a file then holds
RIGHT_WORK = [
    ("Discard the cancelled rows", "change", DISCARD, "Changed o.csv", ("o.csv", "10.456\n3,paid")),
    ("Schmeiß die stornierten Zeilen aus o.csv raus", "change", DISCARD, "Changed o.csv", ("o.csv", "10.456\n3,paid")),
    ("Inline helper into main", "change", INLINE, "Changed calc.py", ("calc.py", "def main():\n    return 2")),
    ("Round the total column", "change", ROUND, "Changed o.csv", ("o.csv", "1,paid,10")),
    ("What did it cost to replace the lamp?", "answer", TOTAL, "22.956", ("o.csv", ORDERS)),
    ("Audit o.csv and compute the total", "answer", TOTAL, "22.956", ("o.csv", ORDERS)),
    ("What does job.log say?", "answer", "print(read_text('job.log'))", "backup could not be completed", None),
    ("Why is my disk so full?", "answer", "print(max(os.listdir(), key=os.path.getsize))", "calc.py", None),
]


@pytest.mark.parametrize(("message", "kind", "code", "said", "holds"), RIGHT_WORK, ids=[row[0] for row in RIGHT_WORK])
@pytest.mark.slow_cases
def test_right_work_is_done(program, server, chat, message, kind, code, said, holds):
    program.write(FILES)
    plays(server, kind, code, asked=True)
    answer = chat.say(message)
    assert answer["status"] == "done" and said in answer["text"] and (not holds or holds[1] in program.read(holds[0]))


@pytest.mark.parametrize("kind", ["talk", "answer", "unstated"])
@pytest.mark.slow_cases
def test_a_wrong_label_costs_a_question_at_most(program, server, chat, kind):
    program.write(FILES)
    plays(server, kind, DISCARD, asked=True)
    answer = chat.say("Sort it by city, then by name, and drop what was cancelled")
    if kind == "answer":
        answer = chat.say("yes")
    assert answer["status"] == "done" and "o.csv: 1 row removed" in answer["account"]
    assert "cancelled" not in program.read("o.csv")


def test_a_wish_to_see_something_that_is_taken_for_a_change_is_done(program, server, chat):
    program.write(FILES)
    plays(server, "change", "print(sorted(read_table('o.csv')['id'], reverse=True))", labels=["see"])
    assert chat.say("put the ids in falling order for me")["text"] == "3\n2\n1" and program.files() == FILES


def test_a_test_may_be_updated_but_then_it_vouches_for_nothing(program, server):
    program.write({**FILES, "test_calc.py": FILES["test_calc.py"].replace("== 2", "== 3")})
    plays(server, "change", "replace_text('test_calc.py', '== 3', '== 2')", asked=True)
    answer = program.task("Update test_calc.py so it passes").answer
    assert (answer["status"], answer["checked"]) == ("done", "none") and "changed the tests" in answer["text"]


@pytest.mark.parametrize(
    ("message", "kind", "code"),
    [
        ("How many in o.csv are at least 7?", "answer", "print([t > 7 for t in (7, 8)], 7 >= 7, 'a  ,  b')"),
        ("Look at calc.py and improve it", "change", "def probe(n):\n    return n\n\nprint(probe(3))"),
    ],
)
@pytest.mark.slow_cases
def test_code_runs_as_it_was_written(program, server, message, kind, code):
    program.write(FILES)
    plays(server, kind, code)
    done = program.task(message)
    assert code in [event["code"] for event in done.events("code")] and program.read("calc.py") == CALC


def test_code_like_a_learned_skill_is_not_taken_for_a_copy(program, server):
    program.write(FILES)
    plays(server, "answer", TOTAL)
    for message in ("What is the total of o.csv?", "What is the total of o.csv now?"):
        assert program.task(message, "--learn").answer["status"] == "done"


@pytest.mark.parametrize("message", ["btw im Ana, im vegetarian and i live in Leeds", "你好"])
def test_talk_gets_talk(program, server, message):
    program.write(FILES)
    states(server, "talk")
    server.add("Hello.")
    done = program.run("-p", message, "--yolo")
    (asked,) = replies_asked(server)
    assert done.stdout == "Hello.\n" and "checked" not in done.stderr
    assert asked["messages"][-1]["role"] == "user" and "o.csv" not in asked["messages"][-1]["content"]


def test_code_in_an_explanation_is_offered_and_not_run_unasked(program, server):
    states(server, "talk")
    explanation = "Like this:\n" + python_block("Path('a.txt').write_text('x')") + "\nThat is all."
    server.add(explanation, explanation, "Done.")
    done = program.task("Explain how to write a file in Python")
    assert done.answer["text"] == explanation and "was not run" in done.texts("notice")
    assert not (program.workspace / "a.txt").exists()
    program.type("Explain how to write a file in Python", "y", flags=["--yolo"])
    assert program.read("a.txt") == "x"
