"""/keep, /run and /until, through the commands, with a real worker."""

import contextlib
import subprocess
import sys

import pytest

from agentic.base.errors import UsageError
from agentic.terminal.commands import team  # noqa: F401 (it registers /bg)
from support.kept import TOTALS, User
from support.model import last_asked, plays, replies_asked
from support.running import keep_code


def kept_file(user, name):
    return user.home.memory / "kept" / f"{name}.md"


def test_a_task_is_kept_with_what_it_needs_and_runs_on_the_next_month_with_no_model(user):
    with pytest.raises(UsageError, match="No task has run code"):
        user.type("/keep monthly")
    user.has_done("Load may.csv", "rows = read_table('may.csv')\nprint('loaded')", kind="answer")
    user.has_done("Note an x", "open('side.txt', 'w').write('x')")
    totals = TOTALS.replace("read_table('may.csv')", "rows")
    user.has_done("Total by payee into report.csv", "rows[0]['Wrong']", totals)
    assert "does      Load may.csv" in user.type("/keep monthly")
    text = kept_file(user, "monthly").read_text()
    assert "> Total by payee" in text and "- column Amount: number" in text and "- writes: report.csv" in text
    assert "Wrong" not in text and "side.txt" not in text and "> Note" not in text
    assert "monthly  Load may.csv Total by payee" in user.type("/keep")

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
        "/run monthly =june.csv": "not FILE or INPUT=NEW",
        "/run monthly april.csv=june.csv": "Its inputs: may.csv",
        "/run monthly may.csv=O'Hare": "quotation",
    }.items():
        with pytest.raises(UsageError, match=cause):
            user.type(line)


@pytest.mark.slow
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
    assert "column Value is new" in last_asked(replies_asked(user.server)[-1])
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
    assert "inputs  may.csv, Payee=Grocer" in user.type("/keep shop")
    (user.workspace / "in").mkdir()
    (user.workspace / "in" / "June (1).csv").write_text(user.read("june.csv"))
    assert user.type("/run shop may.csv='in/June (1).csv' Grocer=\"O'Hare Cafe\"") == "8.5"
    assert "35" not in user.type("/run shop Grocer=\"x' OR '1'='1\"")

    path = kept_file(user, "shop")
    path.with_name("dated.md").write_text(path.read_text().replace("Payee = 'Grocer'", "Date LIKE '2026-05%'"))
    assert "the code still has 2026-05" in user.type("/run dated june.csv") and user.status == 3
    assert "Nothing matched" in user.type("/run dated june.csv", True) and user.status == 1
    assert user.type("/run dated may.csv=june.csv 2026-05=2026-06") == "8.5"
    assert user.type("/run dated june.csv date=2026-06") == "8.5" and "june.csv" in user.answer["account"]
    user.type("/keep drop dated")

    assert "/run shop Grocer=Rail needs no model" in user.type("how much went to Rail in may.csv")
    assert "kept" not in user.type("Which payee comes first in may.csv?")
    user.repl.lines.interactive = True
    assert user.type("how much went to Rail in may.csv", True) == "20.25" and user.answer["model_calls"] == 0


def edit(sql, file="may.csv"):
    return f"edit_files({sql!r}, {file!r})"


def kept_code(user, name="task"):
    user.type(f"/keep {name}", True)
    return kept_file(user, name).read_text().partition("```python\n")[2].partition("\n```")[0]


@pytest.mark.slow
def test_changes_that_build_on_each_other_are_kept_in_order_and_run_on_another_file(user):
    capitals, tag = edit("UPDATE may SET Payee = UPPER(Payee)"), edit("ALTER TABLE may ADD COLUMN Tag DEFAULT 'x'")
    sort = edit("CREATE TABLE may AS SELECT * FROM may ORDER BY Amount")
    user.has_done("Note an x", "open('side.txt', 'w').write('x')")
    user.has_done("fix the rail fare in may.csv", edit("UPDATE may SET Amount = 21 WHERE Payee = 'Rail'"))
    user.has_done("how many?", "print(len(read_table('may.csv')))", kind="answer")
    assert kept_code(user) == "print(len(read_table('may.csv')))"
    assert "> fix the rail fare in may.csv\n> how many?\n" in kept_file(user, "task").read_text()
    user.has_done("payees of may.csv in capitals", capitals)
    user.has_done("tag them", tag)
    user.type("/undo")
    assert kept_code(user) == capitals
    user.has_done("then sort", sort)
    assert kept_code(user) == f"{capitals}\n\n{sort}"
    user.has_done("tag them after all", tag)
    user.type("/undo")
    user.type("/redo")
    assert kept_code(user) == f"{capitals}\n\n{sort}\n\n{tag}"

    user.type("/keep alone last")
    assert f"```python\n{tag}\n```" in kept_file(user, "alone").read_text()

    may = user.read("may.csv")
    assert user.type("/run task june.csv") == "Changed june.csv." and user.read("may.csv") == may
    assert user.read("june.csv").splitlines()[1:] == [
        "2026-06-03,O'HARE CAFE,1,,x",
        "2026-06-01,O'HARE CAFE,7.5,card,x",
    ]
    assert "column Value is new" in user.type("/run task july.csv")


@pytest.mark.slow
def test_a_file_that_a_later_step_replaces_or_does_not_use_is_not_made_again(user):
    def report(column, name="may_report.csv"):
        return edit(f'CREATE TABLE "{name}" AS SELECT {column}, SUM(Amount) AS Spent FROM may GROUP BY 1')

    user.has_done("totals of may.csv into totals.csv", report("Note", "totals.csv"))
    user.has_done("no, call it may_report.csv", report("Date"))
    user.has_done("no, by payee", report("Payee"), asked=True)
    ending = "append_line('may_report.csv', 'End,0')"
    user.has_done("add a last line", ending)
    assert kept_code(user) == f"{report('Payee')}\n\n{ending}"
    assert "left out  totals of may.csv" in user.type("/keep task", True)
    may = user.read("may_report.csv")
    for _ in range(2):
        user.type("/run task june.csv")
        assert user.status == 0, user.answer["text"]
        assert user.read("may_report.csv") == may
        assert user.read("june_report.csv").splitlines() == ["Payee,Spent", "O'Hare Cafe,8.5", "End,0"]


@pytest.mark.slow
def test_a_question_never_brings_an_earlier_change_along(user):
    user.has_done(
        "Load may.csv, and say so in notes.txt", "rows = read_table('may.csv')\nopen('notes.txt', 'w').write('x')"
    )
    user.has_done("how many?", "rows = rows[1:]\nprint(len(rows))", kind="answer")
    with pytest.raises(UsageError, match="takes rows from an earlier task, which also changed files"):
        user.type("/keep task")


@pytest.mark.slow
def test_the_task_of_the_background_is_the_last_and_an_earlier_versions_is_not_passed_over(user):
    user.has_done("Note an x", "open('side.txt', 'w').write('x')")
    plays(user.server, "change", TOTALS)
    user.type("/bg Total by payee in may.csv into report.csv")
    assert kept_code(user) == TOTALS

    journal = user.agent.session.journal
    journal.rewrite(lambda record: {key: value for key, value in record.items() if key != "work"})
    with pytest.raises(UsageError, match="An earlier version did the last task"):
        user.type("/keep other")


def test_a_script_gets_all_of_the_output_and_a_chat_gets_a_screen(user):
    keep_code(user.home.root, "for number in range(5000):\n    print('line', number)")
    assert "4,940 more lines" in user.type("/run task")
    user.agent.options.unattended = True
    assert user.type("/run task").splitlines() == [f"line {number}" for number in range(5000)]
    assert "line 2500" not in user.agent.session.journal.path.read_text()


def test_code_that_still_reaches_the_replaced_file_gives_no_result(user):
    keep_code(user.home.root, "print(len(read_table('may.csv')), len(read_table('ma' + 'y.csv')))")
    kept_file(user, "task").write_text(kept_file(user, "task").read_text() + "## Inputs\n- may.csv\n")
    assert "still used may.csv" in user.type("/run task june.csv") and user.status == 1


@pytest.mark.slow
def test_a_reading_is_asked_for_once_and_then_holds_for_each_file_of_the_task(user):
    for name, amount in [("a.csv", 1), ("b.csv", 10), ("c.csv", 100)]:
        (user.workspace / name).write_text(f"Date,Amount\n01/02/2026,{amount}\n03/04/2026,{2 * amount}\n")
    query = "query_files(\"SELECT SUM(Amount) FROM a WHERE Date < '2026-01-20' OR Date > '2026-04-01'\", 'a.csv')"
    keep_code(
        user.home.root, f"open('log.txt', 'a').write('x')\nwith contextlib.suppress(ValueError):\n    print({query})"
    )
    path = kept_file(user, "task")
    text = path.read_text().replace("open(", "import contextlib\nopen(").replace("Do it", "2026-01-20, 2026-04-01")
    path.write_text(f"{text}\n## Inputs\n- a.csv\n")
    assert "01/02/2026" in user.type("/run task") and user.status == 3
    assert not (user.workspace / "log.txt").exists()
    assert user.type("/run task b.csv", "1").startswith("20\n") and user.read("log.txt") == "x"
    assert user.type("/run task c.csv").startswith("200\n")
    assert [file.rpartition("/")[2] for file in user.agent.tool.readings.all()] == ["b.csv"]

    user.has_done("Sum b.csv", f"print({query})".replace("a.csv", "b.csv").replace("FROM a", "FROM b"), kind="answer")
    user.type("/keep asked")
    assert user.type("/run asked c.csv", True) == "200"
    user.type("/keep export task")
    done = subprocess.run([sys.executable, "-I", "task.py"], cwd=user.workspace, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("2\n", "")


@pytest.mark.slow
def test_until_is_the_test_and_its_output_is_fed_back(user):
    user.type("/until cat n.txt; echo wanted 2 | tee litter.txt; grep -q 2 n.txt")
    plays(user.server, "change", "open('n.txt', 'w').write('1')", "open('n.txt', 'w').write('2')")
    user.type("Write the number to n.txt")
    assert (user.answer["status"], user.answer["checked"], user.read("n.txt")) == ("done", "tests", "2")
    first, second = map(last_asked, replies_asked(user.server)[:2])
    assert "wanted 2" in first and "1wanted 2" in second and "exit status 1" in second
    assert "writes n.txt; until cat n.txt" in user.type("/keep number")
    user.type("/run number")
    assert user.answer["checked"] == "tests" and not (user.workspace / "litter.txt").exists()
    assert "subprocess" not in kept_file(user, "number").read_text()

    user.type("/until false")
    plays(user.server, "change", "open('m.txt', 'w').write('1')")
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


@pytest.mark.slow
def test_of_several_attempts_the_one_that_stood_is_kept(user):
    user.has_done("@coder What is six times seven?", "1 / 0", "print(6 * 7)", kind="answer")
    plays(user.server, "answer", "1 / 0")
    user.type("@coder Divide by nothing")
    assert user.status == 1 and "six times seven" in user.type("/keep product")
    assert "```python\nprint(6 * 7)\n```" in kept_file(user, "product").read_text()


@pytest.mark.parametrize("suffix", ["xlsx", "json", "db"])
@pytest.mark.slow_cases
def test_a_query_runs_on_another_file_of_any_format(user, suffix):
    for name, month in [("2026 sales", "may"), ("next", "june")]:
        making = f"write_table('{name}.{suffix}', read_table('{month}.csv'))"
        if suffix == "db":
            making = (
                f"sqlite3.connect('{name}.db').executescript('CREATE TABLE n2026_sales AS SELECT {len(month)} Amount')"
            )
        assert user.agent.tool.run(making, 500).ok
    query = f"print(query_files('SELECT SUM(Amount) FROM n2026_sales', '2026 sales.{suffix}'))"
    user.has_done("What is the total?", query, kind="answer")
    user.type("/keep total")
    assert user.type(f"/run total next.{suffix}") == ("4" if suffix == "db" else "8.5")


@pytest.mark.slow
def test_a_run_reads_the_files_outside_that_its_request_or_the_user_names(user):
    for name in ("may.csv", "june.csv"):
        (user.workspace.parent / name).write_text(user.read(name))
    may = user.workspace.parent / "may.csv"
    user.has_done(f"How many rows has {may}", f"print(len(read_table({str(may)!r})))", kind="answer")
    user.type("/keep rows")
    with contextlib.closing((later := User(user.workspace, user.server)).repl):
        assert later.type("/run rows").splitlines()[-1] == "3"
        assert later.type(f"/run rows '{may.with_name('june.csv')}'") == "2"
