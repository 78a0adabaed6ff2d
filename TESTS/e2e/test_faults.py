"""Faults that users of other agents have met, each through the real script."""

import json

import pytest

from support.model import replies_asked, states
from support.program import python_block
from support.server import Reply

CODE = "Path('a.txt').write_text('x')"
TASK = "Create a.txt"
CALL = json.dumps({"name": "python_exec", "arguments": {"code": CODE}})


def stored_text(program):
    return "\n".join(path.read_text() for path in program.home.rglob("*.md"))


def test_talk_beyond_the_window_is_never_trimmed_in_silence(program, server):
    program.configure(num_ctx=2048)
    server.default = "Noted."
    filler = [f"I saw {number} " + "grey herons by the old mill and " * 50 for number in range(8)]
    done = program.type("My code word is heliotrope.", *filler, "What is my code word?", flags=["--json"])
    assert [answer["status"] for answer in done.events("answer")] == ["done"] * 10
    assert "heliotrope" in server.prompt() and server.overflows == 0
    assert all(body["truncate"] is False for body in server.chats)


def test_the_task_is_in_every_request_however_much_is_printed(large_model, program, server):
    program.configure(num_ctx=4096)
    server.add(*(python_block(f"print('{letter} 1, ' * 1200)") for letter in "abcde"), "Printed.")
    done = program.task("Run the five long printouts")
    assert done.answer["status"] == "done" and server.overflows == 0
    assert all("five long printouts" in str(body["messages"]) for body in server.chats)


@pytest.mark.slow
def test_a_long_session_resumes_in_a_small_window(program, server):
    server.window, server.default = 32768, "Noted."
    program.configure(num_ctx=32768, compaction_token_threshold=100_000)
    program.type(*(f"I saw {number} " + "grey herons by the old mill and " * 250 for number in range(10)))
    program.configure(num_ctx=2048)
    done = program.task("hi", "--resume")
    assert done.answer["status"] == "done" and all(body["truncate"] is False for body in server.chats)
    assert "Noted." in (program.sessions()[0] / "L0_SUMMARY.md").read_text()


@pytest.mark.parametrize("code", ["print('start', 'x' * 50_000_000, 'end')", "while True: print('start end')"])
@pytest.mark.slow_cases
def test_after_huge_output_the_next_turn_works(program, server, code):
    program.configure(python_exec_timeout=2)
    server.add(python_block(code))
    server.default = "I cannot say more."
    done = program.type("Run the printout", "hi", flags=["--yolo", "--think", "quick"])
    told = server.prompt()
    assert "start" in told and "characters cut" in told and len(told) < 12_000
    assert done.status == 0 and len(done.output) < 60_000


@pytest.mark.parametrize(
    "reply",
    [
        CALL,
        Reply(calls=({"name": "PYTHON_EXEC", "arguments": {"code": CODE}},)),
        Reply(python_block(CODE), calls=({"name": "python_exec", "arguments": {"code": CODE}},)),
        python_block(f">>> {CODE}"),
        python_block(f"`{CODE}`"),
    ],
)
@pytest.mark.slow_cases
def test_a_call_in_any_form_is_offered_once(program, server, reply):
    server.add(reply, "Done.")
    done = program.type(TASK, "y", flags=["--json"])
    assert [event["code"] for event in done.events("code")] == [CODE] and done.answer["status"] == "done"


def test_a_shell_line_is_run_as_one(program, server):
    server.add(python_block("!echo hi > a.txt"), "Done.")
    assert program.task(TASK).status == 0 and program.read("a.txt").strip() == "hi"


@pytest.mark.parametrize("fault", [Reply(status=500, error="cannot parse"), Reply("Hel", error="cannot parse")])
def test_a_failing_server_is_retried_a_few_times_and_then_named(program, server, fault):
    server.default = fault
    done = program.task("hi")
    assert done.answer["status"] == "failed" and "cannot parse" in done.answer["text"]
    assert 1 < len(replies_asked(server)) < 10


@pytest.mark.parametrize("empty", [Reply(thinking="Hmm."), Reply("<think>Hmm.</think>"), Reply("Hel", done=False)])
@pytest.mark.slow_cases
def test_an_empty_reply_is_retried_and_is_never_success(program, server, empty):
    server.add(empty, "Hello.")
    assert program.task("hi").answer["text"] == "Hello."
    server.default = empty
    assert program.task("hi").status != 0


def test_thoughts_are_never_answers_memories_or_code(program, server):
    thought = f"<think>ruminating\n{python_block('Path(`b.txt`).touch()'.replace('`', chr(34)))}\n</think>"
    server.add(Reply(thought + python_block(CODE), piece=3), Reply("<think>ruminating</think>Hello.", piece=3))
    done = program.type(TASK, "hi", flags=["--yolo", "--json"])
    assert done.answer["text"] == "Hello." and "ruminating" not in stored_text(program) + server.prompt()
    assert not (program.workspace / "b.txt").exists()


def test_a_fence_inside_code_is_written_whole_and_the_session_reads_back(program, server):
    page = "# Use\n```python\nprint(1)\n```\nEnd\n"
    server.add(python_block(f'Path("use.md").write_text("""{page}""")'), "Hello.")
    assert program.task("Create use.md").status == 0 and program.read("use.md") == page
    program.task("hi", "--resume")
    before, resumed = (body["messages"] for body in replies_asked(server))
    assert resumed[:2] == before and page in resumed[2]["content"]


def test_half_a_program_never_runs(program, server):
    server.add(Reply(f"```python\n{CODE}\nprint(", finish="length"), Reply(f"```python\n{CODE}\n", finish="length"))
    done = program.task(TASK, "--think", "quick")
    assert done.answer["status"] == "failed" and "length limit" in done.answer["text"] and not done.events("code")


@pytest.mark.parametrize(
    ("reply", "reason"), [(python_block("1 / 0"), "ZeroDivisionError"), (Reply("on and ", endless=True), "length")]
)
@pytest.mark.slow_cases
def test_a_loop_stops_with_its_reason(program, server, reply, reason):
    program.configure(max_reply_tokens=50)
    states(server, "change")
    server.default = reply
    done = program.task(TASK)
    assert done.answer["status"] == "failed" and reason in done.answer["text"]


@pytest.mark.parametrize("limit", ["max_iterations", "max_tool_calls"])
def test_at_a_limit_the_user_gets_what_is_known(large_model, program, server, limit):
    program.configure(**{limit: 2})
    server.add(*(python_block(f"print('found', {number})") for number in range(5)))
    done = program.task(TASK)
    assert (done.status, done.answer["status"]) == (3, "paused")
    assert limit in done.answer["text"] and "found 1" in done.answer["text"]


@pytest.mark.slow
def test_a_fact_is_recalled_in_a_new_session_until_its_line_is_deleted(program, server):
    server.default = "Noted."
    program.type("/remember The staging port is 5433", "hi")
    program.task("Which port does staging use?")
    assert "5433" in server.prompt()
    (program.user / "other").mkdir()
    program.task("Which port does staging use?", "--workspace", program.user / "other")
    assert "5433" not in server.prompt()
    (program.sessions()[0] / "MEMORY.md").write_text("# Memory\n")
    program.task("Which port does staging use?")
    assert "5433" not in server.prompt()
