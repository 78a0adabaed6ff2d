"""/keep, /run and /until, through the commands, with a real worker."""

import contextlib
import subprocess
import sys

import pytest

from agentic.base.errors import UsageError
from support.kept import TOTALS, User
from support.model import last_asked, plays, replies_asked


def kept_file(user, name):
    return user.home.memory / "kept" / f"{name}.md"


def test_a_task_is_kept_with_what_it_needs_and_runs_on_the_next_month_with_no_model(user):
    with pytest.raises(UsageError, match="No task has run code"):
        user.type("/keep monthly")
    user.has_done("Load may.csv", "rows = read_table('may.csv')\nopen('side.txt', 'w').write('x')\nprint(len(rows))")
    failing = "totals = defaultdict(float)\nrows[0]['Wrong']"
    user.has_done(
        "Total by payee into report.csv", failing, TOTALS.partition("\n")[2].replace("read_table('may.csv')", "rows")
    )
    assert "1 of them from earlier turns" in user.type("/keep monthly")
    text = kept_file(user, "monthly").read_text()
    assert "> Total by payee" in text and "- column Amount: number" in text and "- writes: report.csv" in text
    assert "Wrong" not in text and "side.txt" not in text and "print(len" not in text
    assert "monthly  Total by payee" in user.type("/keep")

    user.agent.tool.run("del rows, totals", 100)
    asked, may = len(user.server.requests), user.read("report.csv")
    assert user.type("/run monthly may.csv=june.csv").startswith("8.5\n")
    assert (user.status, user.answer["model_calls"], len(user.server.requests)) == (0, 0, asked)
    assert user.read("report.csv").splitlines() == ["Payee,Spent", "O'Hare Cafe,8.50"]
    assert next(user.agent.session.journal.backwards("turn"))["query"] == "/run monthly may.csv=june.csv"
    user.type("/undo")
    assert user.read("report.csv") == may

    user.type("/keep export monthly")
    (user.workspace / "report.csv").unlink()
    done = subprocess.run([sys.executable, "-I", "monthly.py"], cwd=user.workspace, capture_output=True, text=True)
    assert (done.stdout, done.stderr, user.read("report.csv")) == ("35.0\n", "", may)
    for line, cause in {
        "/keep export monthly": "exists",
        "/keep monthly": "kept already",
        "/keep ../x": "cannot be a name",
        "/run montly": "Did you mean monthly",
        "/run monthly june.csv": "not OLD=NEW",
        "/run monthly april.csv=june.csv": "It has: may.csv",
        "/run monthly may.csv=O'Hare": "quotation",
    }.items():
        with pytest.raises(UsageError, match=cause):
            user.type(line)


def test_kept_code_can_ask_the_model_in_a_session_that_has_had_no_turn(user):
    user.has_done("judge the cafe", "print(1)", kind="answer")
    user.type("/keep judge")
    path = kept_file(user, "judge")
    path.write_text(path.read_text().replace("print(1)", "print(ask_model('Is a cafe food?', ['yes', 'no']))"))
    user.server.side = lambda body: '"yes"'
    with contextlib.closing((later := User(user.workspace, user.server)).repl):
        assert later.type("/run judge").splitlines()[-1] == "yes" and later.answer["model_calls"] == 1


def test_a_changed_input_stops_the_run_and_the_model_can_adapt_it(user):
    user.has_done("Total by payee in may.csv into report.csv", TOTALS)
    user.type("/keep monthly")
    may = user.read("report.csv")
    shown = user.type("/run monthly may.csv=july.csv")
    assert "column Amount is gone; column Value is new; separator was ',', and is now ';'" in shown
    assert user.status == 1 and not any(event.kind == "code" for event in user.events)
    assert "There is no august.csv" in user.type("/run monthly may.csv=august.csv") and user.read("report.csv") == may

    plays(user.server, "change", TOTALS.replace("may", "july").replace("Amount", "Value"))
    assert "/keep monthly keeps the adapted code" in user.type("/run monthly may.csv=july.csv", True)
    assert "column Value is new" in last_asked(replies_asked(user.server)[-2])
    user.type("/keep monthly", True)
    assert user.type("/run monthly").startswith("4.75")


def test_a_run_needs_approval_passes_the_checks_of_its_edited_file_and_leaves_nothing_half_done(user):
    user.has_done("Total by payee in may.csv into report.csv", TOTALS)
    user.type("/keep monthly")
    path, may = kept_file(user, "monthly"), user.read("report.csv")
    text = path.read_text()

    def run_with(old, new, *answers):
        path.write_bytes(text.replace(old, new).replace("\n", "\r\n").encode("utf-8-sig"))
        return user.type("/run monthly may.csv=june.csv", *answers)

    last = "print(sum(totals.values()))"
    for old, new, reason in [
        (last, "1 / 0", "ZeroDivisionError"),
        (last, "os.remove('report.csv')", "did not write report.csv"),
        (last, "open('x.json', 'w').write('{')", "x.json does not parse"),
        (last, "os.remove('july.csv')", "This deleted july.csv"),
        (last, "write_table('may.csv', read_table('may.csv')[:1])", "This removed 1 row from june.csv"),
        (last, "open('../outside.txt', 'w')", "PermissionError"),
        ("## Checks", "## Checks\n- until: grep Rail report.csv", "exit status 1"),
    ]:
        assert reason in run_with(old, new) and user.status == 1
        assert user.read("report.csv") == may and user.read("july.csv")
    run_with("## Checks", "## Checks\n* until: grep Cafe report.csv")
    assert (user.answer["status"], user.answer["checked"]) == ("done", "tests")
    with pytest.raises(UsageError, match="'untl' is no check"):
        run_with("## Checks", "## Checks\n- untl: true")

    path.write_text(text)
    user.agent.gate.require()
    assert "not approved" in user.type("/run monthly") and user.status == 3
    assert "Cafe" in user.read("report.csv") and not user.agent.paused_line()


def test_a_query_takes_values_as_data_and_a_like_request_is_offered(user):
    query = "query_files(\"SELECT SUM(may.Amount) FROM may WHERE Payee = 'Grocer'\")"
    user.has_done("How much went to Grocer in may.csv?", query, kind="answer")
    user.type("/keep shop")
    (user.workspace / "in").mkdir()
    (user.workspace / "in" / "June (1).csv").write_text(user.read("june.csv"))
    assert user.type("/run shop may.csv='in/June (1).csv' Grocer=\"O'Hare Cafe\"") == "8.5"
    assert "35" not in user.type("/run shop Grocer=\"x' OR '1'='1\"")

    path = kept_file(user, "shop")
    path.with_name("dated.md").write_text(path.read_text().replace("Payee = 'Grocer'", "Date LIKE '2026-05%'"))
    assert "the code still has 2026-05" in user.type("/run dated may.csv=june.csv")
    assert user.type("/run dated may.csv=june.csv 2026-05=2026-06") == "8.5"
    user.type("/keep drop dated")

    assert "/run shop Grocer=Rail needs no model" in user.type("how much went to Rail in may.csv")
    assert "kept" not in user.type("Which payee comes first in may.csv?")
    user.repl.lines.interactive = True
    assert user.type("how much went to Rail in may.csv", True) == "20.25" and user.answer["model_calls"] == 0


def test_a_file_made_in_an_earlier_turn_is_made_again_and_one_edited_in_place_keeps_its_earlier_shape(user):
    user.has_done("Make big.csv", "write_table('big.csv', [r for r in read_table('may.csv') if r['Amount'] > 5])")
    user.has_done("Count big.csv", "len(read_table('big.csv'))", "print(len(read_table('big.csv')))", kind="answer")
    assert "inputs   may.csv\n" in user.type("/keep big")
    assert user.type("/run big may.csv=june.csv").startswith("1\n")

    tagging = "rows = read_table('may.csv')\nfor row in rows:\n    row['Tag'] = 'x'\nwrite_table('may.csv', rows)"
    user.has_done("Add a Tag column to may.csv", tagging)
    user.type("/keep tag")
    assert "Done: changed june.csv" in user.type("/run tag may.csv=june.csv") and "Tag" in user.read("june.csv")
    assert "column Value is new" in user.type("/run tag may.csv=july.csv")


def test_until_is_the_test_and_its_output_is_fed_back(user):
    user.type("/until cat n.txt; echo wanted 2; grep -q 2 n.txt")
    plays(user.server, "change", "open('n.txt', 'w').write('1')", "open('n.txt', 'w').write('2')")
    user.type("Write the number to n.txt")
    assert (user.answer["status"], user.answer["checked"], user.read("n.txt")) == ("done", "tests", "2")
    first, second = map(last_asked, replies_asked(user.server)[:2])
    assert "wanted 2" in first and "1wanted 2" in second and "exit status 1" in second
    assert "checks   writes n.txt; until cat n.txt" in user.type("/keep number")
    assert "subprocess" not in kept_file(user, "number").read_text()

    user.type("/until false")
    user.type("@coder Write the number to m.txt")
    assert user.status == 1 and "`false` fails" in user.answer["text"]
    user.server.respond, user.server.default = None, "It is all fine already."
    user.type("Is it fine?")
    assert user.status == 1

    user.type("/until test -e a.txt -a -e b.txt")
    codes = ["open('a.txt', 'w').write('a')", "open('b.txt', 'w').write('b')"]
    user.has_done("@planner 1. Create a.txt 2. Create b.txt", *codes)
    assert user.answer["checked"] == "tests"
    user.type("/until off")
    user.type("/keep both")
    assert all(code in kept_file(user, "both").read_text() for code in codes)
    user.has_done("Create c.txt", "open('c.txt', 'w').write('c')")
    assert user.answer["checked"] == "none"


def test_of_several_attempts_the_one_that_stood_is_kept(user, monkeypatch):
    monkeypatch.setenv("AGENTIC_CHAT_WITHOUT", "")
    user.has_done("@coder What is six times seven?", "print(6 * 7)", "print(41)", "print(7 * 6)", kind="answer")
    assert user.answer["checked"] == "agreed"
    plays(user.server, "answer", "1 / 0")
    user.type("@coder Divide by nothing")
    assert user.status == 1 and "six times seven" in user.type("/keep product")
    assert "```python\nprint(6 * 7)\n```" in kept_file(user, "product").read_text()
