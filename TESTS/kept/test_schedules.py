"""Schedules, JOBS.md and ticks, on a clock of the test's own."""

import configparser
import plistlib
import subprocess
import sys
import threading
import time
from datetime import datetime

import pytest

from agentic.base.errors import AgenticError, UsageError
from agentic.base.events import EventBus
from agentic.base.home import find_home
from agentic.features.schedule.jobs import JobList
from agentic.features.schedule.relaunch import Relaunch
from agentic.features.schedule.system import Crontab, launchd_agent, systemd_units
from agentic.features.schedule.when import parse_schedule, split_schedule
from agentic.terminal.notices import launch_line
from agentic.terminal.scheduling.tick import JobOutcome, Ticker, job_search_path
from support.kept import TOTALS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it sets the time zone")


@pytest.fixture(autouse=True)
def central_european_time(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def at(text):
    return datetime.fromisoformat(text).timestamp()


def next_runs(every, start, count):
    moments = [at(start)]
    for _ in range(count):
        moments.append(parse_schedule(every).next_after(moments[-1], moments[0]))
    return [time.strftime("%m-%d %H:%M", time.localtime(moment)) for moment in moments[1:]]


@pytest.mark.parametrize(
    ("every", "runs"),
    [
        ("1m", ["01-01 10:01", "01-01 10:02"]),
        ("2 hours", ["01-01 12:00", "01-01 14:00"]),
        ("hour", ["01-01 11:00"]),
        ("day 08:00", ["01-02 08:00", "01-03 08:00"]),
        ("weekday 8:00", ["01-04 08:00", "01-05 08:00"]),
        ("Mon, Friday at 17:30", ["01-01 17:30", "01-04 17:30", "01-08 17:30"]),
        ("sat-mon 09:00", ["01-02 09:00", "01-03 09:00", "01-04 09:00", "01-09 09:00"]),
        ("*/20 10-11 * * *", ["01-01 10:20", "01-01 10:40", "01-01 11:00"]),
        ("0 8 1 feb,dec *", ["02-01 08:00", "12-01 08:00"]),
        ("0 8 5 * 7", ["01-03 08:00", "01-05 08:00", "01-10 08:00"]),
        ("0 0 29 2 *", ["02-29 00:00"]),
    ],
)
def test_the_forms_of_a_schedule(every, runs):
    assert split_schedule(f"{every} /run a b=c") == (every, "/run a b=c")
    assert split_schedule(f'"{every}" Count 5 files at 08:00') == (every, "Count 5 files at 08:00")
    assert next_runs(every, "2027-01-01 10:00:30", len(runs)) == runs  # a Friday


@pytest.mark.parametrize(
    "every",
    ["0m", "30s", "day", "1 month", "day 25:00", "fun 08:00", "0 8 30 2 *", "*/0 * * * *", "5-1 * * * *", "0 8 * *"],
)
def test_a_bad_schedule_is_told_the_good_forms(every):
    with pytest.raises(UsageError, match="is not a schedule.*day 08:00"):
        parse_schedule(split_schedule(f"{every} /run a")[0])


def test_daylight_saving_neither_skips_nor_doubles_a_run():
    assert next_runs("day 02:30", "2027-03-27 12:00", 2) == ["03-28 03:30", "03-29 02:30"]
    assert next_runs("day 02:30", "2027-10-30 12:00", 2) == ["10-31 02:30", "11-01 02:30"]
    assert next_runs("30 * * * *", "2027-10-31 01:00", 4) == [f"10-31 0{hour}:30" for hour in (1, 2, 2, 3)]
    assert next_runs("30 * * * *", "2027-03-28 01:00", 3) == [f"03-28 0{hour}:30" for hour in (1, 3, 4)]


class Ticks:
    def __init__(self):
        (home := find_home()).prepare()
        self.jobs, self.now, self.outcome = JobList(home), time.time(), JobOutcome("done", "fine")
        self.started, self.notices, self.events = [], [], []

    def start(self, job, home):
        self.started.append(job.name)
        time.sleep(0.01)
        if isinstance(self.outcome, BaseException):
            raise self.outcome
        return self.outcome

    def after(self, seconds):
        self.now += seconds
        bus, notify = EventBus(self.events.append), lambda text, is_bad: self.notices.append(text)
        return Ticker(self.jobs, bus, notify, self.start, lambda: self.now).tick()


def test_a_job_runs_once_however_many_ticks_come_or_were_missed():
    ticks = Ticks()
    ticks.now = at("2027-01-01 10:00:40")
    ticks.jobs.add("a", {"every": "1m", "do": "Count", "workspace": "/w"}, ticks.now)
    for seconds, runs in [(10, 0), (11.3, 1), (59.8, 2), (5, 2), (7 * 86400, 3), (1, 3)]:
        assert (ticks.after(seconds), len(ticks.started)) == (0, runs)
    ticks.now += 60
    threads = [threading.Thread(target=ticks.after, args=(0,)) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(ticks.started) == 4 and ticks.notices == ["Job a, done: fine"]

    ticks.outcome = JobOutcome("failed", "no server")
    assert (ticks.after(60), ticks.after(60), len(ticks.started), len(ticks.notices)) == (1, 1, 6, 2)
    ticks.outcome = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        ticks.after(60)
    assert (ticks.after(60), ticks.after(60), len(ticks.started)) == (3, 0, 7)
    assert "cut off" in ticks.notices[-1] and "cut off" in ticks.jobs.find("a").get("paused")


def test_a_bad_line_stops_only_its_own_job_and_the_users_notes_stay():
    ticks, good = Ticks(), "- every: 1h\n- do: Count: all\n* Workspace: /w\n"
    bad = [
        good.replace("1h", "often"), good.replace("- do", "- od"), good + "- every: 2h\n", good + "paused: yes\n",
        good + "- allowed: --resume\n", good + "- allowed: '--yolo\n", good.replace("/w", "here"), "",
    ]  # fmt: skip
    sections = [f"## bad{number}\n{lines}" for number, lines in enumerate(bad)]
    text = "\n".join(
        [*sections, f"## ../x\n{good}", f"## good\nMy note.\n{good}<!--\n- every: 2h\n-->", f"## Good\n{good}"]
    )
    ticks.jobs.path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert (ticks.after(0), len(ticks.events), ticks.after(3600), ticks.started) == (1, len(bad) + 2, 1, ["good"])
    ticks.jobs.set_field("good", "paused", "by you")
    assert ticks.jobs.find("good").get("paused") == "by you"
    ticks.jobs.set_field("good", "paused", "")
    assert ticks.jobs.path.read_text() == text


def test_a_job_keeps_what_was_confirmed_and_pauses_when_its_code_changes(user):
    user.has_done("Total by payee in may.csv into report.csv", TOTALS)
    user.type("/keep monthly")
    user.agent.gate.require()
    for line, cause in {
        "/every 1m /run monthly": "needs your yes",
        "/every 1m /run nothing": "No task is kept",
        "/every 1m /rn monthly": "Did you mean /run",
        "/every 1m !ls": "request or a slash command",
        "/jobs drop monthly": "There is no job",
    }.items():
        with pytest.raises(UsageError, match=cause):
            user.type(line)
    assert "Nothing was scheduled" in user.type("/every 1m /run monthly", False)
    assert "--tick" in user.type("/every 1m /run monthly may.csv=june.csv", True)
    user.type("/every day 08:00 Count the rows\n## and <!-- more", True)
    ticks = Ticks()
    monthly, request = ticks.jobs.jobs()
    assert (monthly.get("workspace"), monthly.get("allowed")) == (str(user.workspace), "--yolo")
    assert (request.get("do"), request.get("allowed")) == ("Count the rows\n## and <!-- more", "nothing")
    assert user.server.url in request.get("uses")

    user.type("/jobs pause job")
    ticks.after(86400)
    assert ticks.started == ["monthly"] and "last       done" in user.type("/jobs")
    path = user.home.memory / "kept" / "monthly.md"
    path.write_text(path.read_text().replace("print(", "print(1 + "))
    assert (ticks.after(60), ticks.after(60), len(ticks.started)) == (3, 0, 1)
    user.type("/later Call the bank")
    assert launch_line(user.agent) == "1 to-do due: /next. Jobs: monthly paused. See /jobs."
    user.type("/jobs resume monthly", False)
    assert "not those that you confirmed" in user.type("/jobs")
    user.type("/jobs resume monthly", True)
    assert (ticks.after(120), len(ticks.started)) == (0, 2)
    user.type("/jobs drop monthly")
    assert [job.name for job in ticks.jobs.jobs()] == ["job"]


def test_the_schedulers_entries_survive_awkward_paths(tmp_path, monkeypatch):
    (folder := tmp_path / "it's 100% mine").mkdir()
    program = "import os, sys; open('seen', 'w').write(os.environ['AGENTIC_CHAT_HOME'] + sys.argv[1])"
    launch = Relaunch([sys.executable, "-c", program], folder, {"AGENTIC_CHAT_HOME": "/a b/$c"})
    table = tmp_path / "table"
    (tmp_path / "crontab").write_text(
        f'#!/bin/sh\nif [ "$1" = -l ]; then /bin/cat {table}; else /bin/cat > {table}; fi\n'
    )
    (tmp_path / "crontab").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    table.write_text("0 1 * * * backup\n")
    (crontab := Crontab(launch)).install()
    crontab.install()
    mine, ours = table.read_text().splitlines()
    assert crontab.is_installed() and mine == "0 1 * * * backup" and "%" not in ours.replace("\\%", "")
    subprocess.run(["/bin/sh", "-c", ours.removeprefix("* * * * * ").replace("\\%", "%")], check=True)
    assert (folder / "seen").read_text() == "/a b/$c--tick"
    crontab.uninstall()
    assert table.read_text() == "0 1 * * * backup\n"

    assert plistlib.loads("".join(launchd_agent(launch).files.values()).encode())["WorkingDirectory"] == str(folder)
    (units := configparser.ConfigParser()).read_string("".join(systemd_units(launch).files.values()))
    assert (units["Service"]["WorkingDirectory"], units["Timer"]["OnCalendar"]) == (str(folder), "minutely")


def test_an_agent_that_launchd_did_not_load_is_not_installed(tmp_path, monkeypatch):
    (tmp_path / "launchctl").write_text('#!/bin/sh\n[ "$1" != print ] || { echo "no such service" >&2; exit 113; }\n')
    (tmp_path / "launchctl").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    agent = launchd_agent(Relaunch([sys.executable], tmp_path, {"AGENTIC_CHAT_HOME": str(tmp_path)}))
    with pytest.raises(AgenticError, match="no such service"):
        agent.install()
    assert not agent.is_installed()


def test_a_job_finds_the_programs_that_were_on_path_when_it_was_scheduled(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTIC_CHAT_HOME", str(tmp_path))
    find_home().memory.mkdir()
    monkeypatch.setenv("PATH", "/opt/homebrew/bin:.:/usr/bin")
    job = JobList(find_home()).add("job", {"every": "1h", "do": "Count.", "workspace": str(tmp_path)}, 0)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert job_search_path(job, find_home()) == "/opt/homebrew/bin:/usr/bin:/bin"
