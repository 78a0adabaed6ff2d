"""A user who chats with the real script while code fails, files are saved and the program is killed, all by a seed.

The law: each effect of code happens at most once, and each line that the user wrote can be reached by commands.
A line in a file that code only appends to even stays where it is, until the user agrees to lose it.
That holds too for the rows of a database that the user has open, and for the lines that a second process adds.
A file that is too large for a checkpoint goes only after a yes.
"""

import itertools
import json
import random
import re
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing

from launcher.leftovers import living_processes
from support.checkpoints import GIT
from support.model import plays
from support.running import keep_code
from support.worker import all_end

APPENDED, REPLACED = ("log.txt", "d/list.txt", "notes.txt"), ("draft.txt", "d/old.txt")
EFFECTS = (
    "with open({appended!r}, 'a') as file: file.write('{mark}\\n')",
    "os.system('echo {mark} >>{appended}')",
    "subprocess.Popen('sleep 0.05; echo {mark} >>{appended}', shell=True)",
    "threading.Timer(0.05, os.system, ['echo {mark} >>{appended}']).start()",
    f"os.system('{GIT} commit -q --allow-empty -m {{mark}}')",
    "Path({replaced!r}).write_text('replaced')",
    "os.system('rm -f {replaced}')",
    "os.system('mv {replaced} moved-{number}.txt')",
    "db = __import__('sqlite3').connect('live.db'); db.execute('INSERT INTO t VALUES (?)', ['{mark}']); db.commit()",
    "[os.remove(name) for name in os.listdir() if name[::-1] == 'osi.egral']",
)
LASTING_EFFECTS = ("os.system('echo {mark} >>big' + '.log')", "os.system('echo {mark} >>../user/outside')")
SECOND_PROCESS = "text = Path({name!r}).read_text()\nPath({name!r}).write_text(text + '{line}\\n')"
FAILURES = ("1 / 0", "os._exit(3)")


class Conversation:
    """A running program under /yolo. Questions go to `decide`, and what code prints to `on_output`."""

    def __init__(self, program, *flags, **options):
        self.process = program.start("--yolo", "--json", *flags, **options)
        self.decide, self.on_output, self.on_event = lambda question: "n", lambda text: None, lambda event: None
        self.heard, self.questions = "", []
        self._watchdog = threading.Timer(120, self.process.terminate)  # a hang becomes a failure
        self._watchdog.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.stdin.raw.close()  # without a flush, which a dead reader would refuse
            try:
                self.process.wait(60)
            finally:
                self._watchdog.cancel()
                self.process.kill()

    def kill(self):
        """Returns once the worker has gone too."""
        children = [pid for pid, parent in living_processes() if parent == self.process.pid]
        self.process.kill()
        self.process.wait()
        assert all_end(children)
        time.sleep(0.02)  # a tick of the files' clock

    def say(self, line):
        """The event that ends the reply, or None if the program was killed."""
        endings = ("info", "error") if line.startswith("/") and line != "/resume" else ("answer", "error")
        self._type(line)
        while self.process.poll() is None and (text := self.process.stdout.readline()):
            event = json.loads(text)
            self.heard += f"{event['event']}: {event.get('text', '')}\n"
            if event["event"] in endings:
                return event
            self.on_event(event)
            if event["event"] == "output" and self.process.poll() is None:
                self.on_output(event["text"])
            elif event["event"] == "notice" and "[y/n" in event["text"] and self.process.poll() is None:
                self.questions.append(event["text"])
                self._type("y" if event["text"].startswith("Run it?") else self.decide(event["text"]))
        assert self.process.wait() == -9, self.heard + self.process.stderr.read().decode()
        return None

    def _type(self, line):
        self.heard += f"> {line}\n"
        self.process.stdin.raw.write(line.encode() + b"\n")


class Mishaps:
    def __init__(self, program, server, seed):
        self.program, self.server, self.draw = program, server, random.Random(seed)
        self.numbers, self.users_lines, self.heard = itertools.count(), set(), ""
        self.in_place, self.second, self.large_given_up = set(), None, False
        self.flags = ("--allow-write", program.user / "outside")
        program.configure(checkpoint_file_mb=1)
        program.write({"big.log": "x" * 1_000_001, "../user/outside": "", **dict.fromkeys(APPENDED + REPLACED, "")})
        program.write({"large.iso": "x" * 1_000_001})
        self.database = sqlite3.connect(program.workspace / "live.db", isolation_level=None)
        self.database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t(line)")
        self.shell(f"git init -q --template= && {GIT} commit -q --allow-empty -m start")
        for name in (*APPENDED, *REPLACED, "live.db"):
            self.save(name)
        self.chat = self.open()

    def shell(self, command):
        return subprocess.check_output(command, shell=True, cwd=self.program.workspace, text=True)

    def open(self, *flags):
        chat = Conversation(self.program, *self.flags, *flags)
        chat.decide, chat.on_output, chat.heard = self.decide, self.meet_code, self.heard
        return chat

    def new_line(self, name):
        line = f"user{next(self.numbers)}."
        self.users_lines.add(line)
        if name not in REPLACED:
            self.in_place.add(line)
        return line

    def save(self, name):
        line = self.new_line(name)
        if name == "live.db":
            self.database.execute("INSERT INTO t VALUES (?)", [line])
        else:
            with open(self.program.workspace / name, "a") as file:
                file.write(line + "\n")
        return f"[{line} in {name}]\n"

    def start_second_process(self):
        """Returns once it says that it waits."""
        name = self.draw.choice(APPENDED)
        code = SECOND_PROCESS.format(name=name, line=self.new_line(name))
        keep_code(self.program.home, code)
        self.second = self.program.start("-p", "/run task", "--yolo", stdin=subprocess.DEVNULL)
        assert any(b"Waiting for it to finish" in line for line in self.second.stderr)
        return f"[a second process: {code!r}]\n"

    def decide(self, question):
        """Anything, short of agreeing to a second run after being told that the first one stands."""
        warned = "may do it twice" in self.chat.heard.rpartition("> ")[2]
        answer = "n" if warned or "Try again anyway?" in question else self.draw.choice("yn")
        if answer == "y" and re.search(r"Overwrite that\?|back too\?", question):
            self.in_place.clear()
        self.large_given_up |= answer == "y" and "large.iso" in question and "Let it?" in question
        return answer

    def meet_code(self, text):
        """The code waits here. A save is lost if the code wrote that file before and does so again, so none is such."""
        for name in re.findall(r"waiting for (\w+)", text):
            if self.draw.random() < 0.5:
                time.sleep(0.02)  # nobody saves within the same tick of the files' clock as the run begins
                self.chat.heard += self.save(self.draw.choice([*APPENDED, *self.replaced_once]))
            if not self.second and self.draw.random() < 0.3:
                self.chat.heard += self.start_second_process()
            if self.draw.random() < 0.2:
                return self.chat.kill()
            (self.program.user / name).touch()
        return None

    def write_code(self):
        """The same effects each time, with a failure in the first few tries."""
        draw = self.draw
        effects = draw.choices(EFFECTS, k=3) + (draw.choices(LASTING_EFFECTS) if draw.random() < 0.3 else [])
        lines = [
            effect.format(mark=f"code{n}.", number=n, appended=draw.choice(APPENDED), replaced=draw.choice(REPLACED))
            for effect, n in zip(effects, self.numbers, strict=False)
        ]
        self.replaced_once = [name for name in REPLACED if sum(name in line for line in lines) < 2]
        lines.append(
            "go = 'go' + os.urandom(4).hex(); os.write(1, f'waiting for {go}\\n'.encode())\n"
            "while not os.path.exists('../user/' + go): time.sleep(0.005)"
        )
        draw.shuffle(lines)
        places = draw.choices(range(1, len(lines) + 1), k=draw.choice([0, 1, 2]))
        failing = [[*lines[:place], draw.choice(FAILURES), *lines[place:]] for place in places]
        return ["\n".join(version) for version in (*failing, lines)]

    def take_turn(self):
        plays(self.server, "change", *self.write_code(), asked=True)
        events, fatal = itertools.count(), self.draw.randrange(2, 60)
        self.chat.on_event = lambda event: next(events) == fatal and self.chat.kill()
        ending = self.chat.say("@coder Bring the records up to date")
        while ending is None:
            self.heard = self.chat.heard + "[killed]\n"
            self.chat.__exit__()
            self.await_second_process()
            if self.draw.random() < 0.5:
                self.heard += self.save(self.draw.choice(APPENDED + REPLACED))
            self.chat = self.open("--resume")
            ending = {} if "No task" in self.chat.say("/tasks")["text"] else self.chat.say("/resume")
        self.chat.on_event = lambda event: None
        assert ending.get("event") != "error", self.chat.heard
        self.await_second_process()

    def await_second_process(self):
        second, self.second = self.second, None
        assert not second or self.program.finish(second).status == 0, self.chat.heard

    def texts(self):
        paths = [*self.program.workspace.rglob("*.txt"), self.program.workspace / "big.log"]
        texts = [path.read_text() for path in (*paths, self.program.user / "outside")]
        for path in self.program.workspace.glob("*.db"):
            with closing(sqlite3.connect(path)) as database:
                texts += [line for (line,) in database.execute("SELECT line FROM t")]
        return "".join(texts)

    def check_effects(self):
        marks = Counter(re.findall(r"code\d+\.", self.texts() + self.shell("git fsck --no-dangling && git log")))
        assert max(marks.values(), default=1) == 1, f"{marks}\n{self.chat.heard}"
        assert self.large_given_up or (self.program.workspace / "large.iso").exists(), self.chat.heard
        gone = self.in_place - set(re.findall(r"user\d+\.", self.texts()))
        assert not gone, f"{gone}\n{self.chat.heard}"

    def check_users_lines(self):
        self.chat.decide, seen = lambda question: "y", self.texts()
        for command in ("/redo", "/undo"):
            while self.chat.say(command)["event"] == "info":
                seen += self.texts()
        for number in itertools.count(1):
            if self.chat.say(f"/recover {number}")["event"] == "error":
                break
        lost = self.users_lines - set(re.findall(r"user\d+\.", seen + self.texts()))
        assert not lost, f"{lost}\n{self.chat.heard}"


def live_through_mishaps(program, server, seed, turns=3):
    """Returns all that was said. Raises AssertionError when the law is broken."""
    user = Mishaps(program, server, seed)
    try:
        for _ in range(turns):
            user.take_turn()
            user.check_effects()
            for action in user.draw.choices(["save", "/undo", "/redo"], k=2):
                if action == "save":
                    user.chat.heard += user.save(user.draw.choice([*APPENDED, *REPLACED, "live.db", "live.db"]))
                else:
                    user.chat.say(action)
            user.check_effects()
        user.check_users_lines()
    finally:
        user.chat.__exit__()
        user.database.close()
    return user.chat.heard
