"""A model that does the right thing gets `done`, whatever the wording, the language or its size."""

import pytest

from support.model import AGREEMENT, plays, replies_asked, states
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
# the message, its Contract, the code, the answer, and what a file then holds
RIGHT_WORK = [
    ("Discard the cancelled rows", "change", DISCARD, "Gone.", ("o.csv", "10.456\n3,paid")),
    ("Schmeiß die stornierten Zeilen aus o.csv raus", "change", DISCARD, "Erledigt.", ("o.csv", "10.456\n3,paid")),
    ("Inline helper into main", "change", INLINE, "Inlined.", ("calc.py", "def main():\n    return 2")),
    ("Round the total column", "change", ROUND, "Rounded.", ("o.csv", "1,paid,10")),
    ("What did it cost to replace the lamp?", "answer", TOTAL, "It cost 22.956.", ("o.csv", ORDERS)),
    ("Audit o.csv and compute the total", "answer", TOTAL, "22,96 in all.", ("o.csv", ORDERS)),
    ("What does job.log say?", "answer", "print(read_text('job.log'))", "The backup could not be completed.", None),
    ("Why is my disk so full?", "answer", "print(max(os.listdir(), key=os.path.getsize))", "It is calc.py.", None),
]


@pytest.mark.parametrize(("message", "kind", "code", "words", "holds"), RIGHT_WORK, ids=[row[0] for row in RIGHT_WORK])
def test_right_work_is_done(program, server, message, kind, code, words, holds):
    program.write(FILES)
    plays(server, kind, code, words=words, asked=True)
    done = program.task(message, env=AGREEMENT)
    assert done.answer["status"] == "done" and done.answer["text"].startswith(words)
    assert done.answer["checked"] != "none" and (not holds or holds[1] in program.read(holds[0]))


@pytest.mark.parametrize("kind", ["talk", "answer", "change", "unstated"])
def test_a_wrong_contract_stops_no_work(program, server, kind):
    program.write(FILES)
    plays(server, kind, DISCARD, asked=True)
    done = program.task("Sort it by city, then by name, and drop what was cancelled")
    assert done.answer["status"] == "done" and not done.events("step")
    assert "o.csv: 1 row removed" in done.answer["text"] and "cancelled" not in program.read("o.csv")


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
def test_code_runs_as_it_was_written(program, server, message, kind, code):
    program.write(FILES)
    plays(server, kind, code)
    done = program.task(message)
    assert code in [event["code"] for event in done.events("code")] and program.read("calc.py") == CALC


def test_code_like_a_learned_skill_is_not_taken_for_a_copy(program, server):
    program.write(FILES)
    plays(server, "answer", TOTAL, words="It is 22.956.")
    for message in ("What is the total of o.csv?", "What is the total of o.csv now?"):
        assert program.task(message, "--learn").answer["status"] == "done"


@pytest.mark.parametrize("message", ["btw im Ana, im vegetarian and i live in Leeds", "你好"])
def test_talk_gets_talk(program, server, message):
    program.write(FILES)
    states(server, "talk")
    server.add("Hello.")
    done = program.run("-p", message, "--yolo")
    (asked,) = replies_asked(server)
    assert done.stdout == "Hello.\n" and "complexity" not in done.stderr and "checked" not in done.stderr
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
