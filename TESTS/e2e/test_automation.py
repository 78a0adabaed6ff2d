"""Kept tasks, ticks, notices and --schema, through the script."""

import json
import sys

import pytest

from support.kept import BANK_EXPORTS, TOTALS
from support.model import last_asked, plays, sql_block
from support.program import closed_port_url, python_block
from support.terminal import Terminal

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its commands are a POSIX shell's")
SCHEMA = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def make_due(program, name):
    path = program.home / "agentic_memory" / ".jobs" / f"{name}.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "start": 0.0, "last": 0.0}))


@pytest.mark.slow
def test_a_kept_task_runs_with_no_server_from_three_ticks_at_once_and_in_an_idle_chat(program, server, tmp_path):
    program.write(BANK_EXPORTS)
    program.environment["PATH"] = str(tmp_path)  # no scheduler of the developer's
    program.configure(notify_command=f"/bin/cat >> {tmp_path}/notices", notify_after=0)
    plays(server, "change", TOTALS)
    assert program.task("Total by payee in may.csv into report.csv", "--until", "test -s report.csv").status == 0
    lines = ["/keep monthly", "/every 1w /run monthly may.csv=june.csv", "y", "/every 1w Tidy up", "y"]
    assert "Scheduled as job" in program.type(*lines).stdout

    make_due(program, "monthly")
    asked, elsewhere = len(server.requests), {"cwd": program.user, "env": {"OLLAMA_HOST": closed_port_url()}}
    ticks = [program.start("--tick", **elsewhere) for _ in range(3)]
    assert sum(program.finish(tick).stdout.count("Job monthly, done") for tick in ticks) == 1
    assert "Cafe,8.5" in program.read("report.csv") and len(server.requests) == asked

    make_due(program, "job")
    server.respond, server.default = None, python_block("print(1)")
    with Terminal(program) as terminal:
        terminal.expect("/jobs resume job", 60)
        terminal.enter("/run monthly")
        terminal.expect("Run it?")
        assert b"\a" in terminal.raw
        terminal.send("n\r")
        terminal.expect("declined")
    notices = (tmp_path / "notices").read_text()
    assert "Code waits for your approval:\ntotals" in notices
    assert notices.count("Task done") == 1 and "Job monthly, done: 8.5" in notices
    assert "Job job, paused:\nthe code was not approved" in notices


def test_a_query_is_kept_from_another_session_and_gives_all_its_rows_for_another_file(program, server):
    program.write({"may.csv": "Item,Cost\na,1\n", "june.csv": "Item,Cost\n" + "item,2\n" * 5000})
    plays(server, "answer", sql_block("SELECT Item, Cost FROM may WHERE Cost > 0"), subject="table")
    assert program.task("What cost something in may.csv?").status == 0
    assert "Kept as costs" in program.run("-p", "/keep costs").stdout
    done = program.run("-p", "/run costs june.csv", "--yolo")
    assert (done.status, done.stdout) == (0, "item, 2\n" * 5000) and "june.csv" in done.stderr


def test_schema_gives_json_that_fits_or_nothing(program, server):
    program.write({**BANK_EXPORTS, "s.json": json.dumps(SCHEMA), "bad.json": '{"if": {}}'})
    plays(server, "answer", "print(35.0)", words="It is 35.")
    side, fills = server.side, ['{"total": "35"}', '{"total": 99}', '{"total": 35}', *["{}"] * 3]
    server.side = lambda body: fills.pop(0) if body.schema == SCHEMA else side(body)
    flags = ["-p", "@coder What is the total?", "--yolo", "--schema"]
    done = program.run(*flags, "s.json")
    assert (done.status, done.stdout) == (0, '{"total": 35}\n') and "no output holds 99" in last_asked(server.chats[-1])
    done = program.run(*flags, "s.json")
    assert (done.status, done.stdout) == (1, "") and "$ lacks 'total'" in done.stderr
    fills += ['{"total": 99}'] * 3
    done = program.run(*flags, "s.json")
    assert (done.status, done.stdout) == (1, "") and "no output holds 99. Ask in the task" in done.stderr
    done = program.run(*flags, "bad.json")
    assert (done.status, done.stdout) == (2, "") and "'if' at # is not supported" in done.stderr


def test_a_kept_run_whose_tests_are_declined_is_taken_back(program):
    (kept := program.home / "agentic_memory" / "kept").mkdir(parents=True)
    code = "```python\nPath('a.txt').write_text('new')\n```"
    (kept / "note.md").write_text(f"## Code\n\n{code}\n\n## Checks\n\n- tests: test_a.py\n")
    done = program.type("/run note", "y", "n", flags=["--json"])
    assert done.answer["status"] == "failed" and "as they were" in done.answer["text"] and not program.files()
