"""Kills the real script at random moments of a five-step task, and resumes it until the task is done."""

import json
import random
import re
import threading
import time

from support.model import classified, last_asked
from support.program import Program, python_block
from support.server import ScriptedServer

WORDS = ("one", "two", "three", "four", "five")
TASK = "@planner " + " ".join(f"{n}. append the line {word} to log.txt" for n, word in enumerate(WORDS, 1))
LONGEST_LIFE = 0.35  # seconds from the first input; about as long as the whole task takes


def respond(body):
    """Each step appends its word, with time to be killed before and after the write."""
    if body.is_side:
        return "write log.txt" if body.role == "orchestrator" and "append" in classified(body) else "chat"
    if body.role == "coder/talk":
        return "Hello."
    word = re.findall(r"append the line (\w+)", last_asked(body))[-1]
    return python_block(
        f"time.sleep(0.02)\nwith open('log.txt', 'a') as log:\n    log.write('{word}\\n')\ntime.sleep(0.02)"
    )


class CrashTrial:
    def __init__(self, folder, server, draw):
        self.program, self.draw = Program(folder, server), draw
        self.kills, self.done = 0, False
        self.facts, self.answers = [], 0  # that the program acknowledged

    def run(self, most_kills):
        self.program.write({"log.txt": "zero\n"})
        self.program.type("hi")
        while not self.done:
            self._live(self.draw.uniform(0, LONGEST_LIFE) if self.kills < most_kills else None)
        self._verify()

    def _live(self, seconds):
        """One process. It must open the session, whatever the last one left."""
        process = self.program.start("--resume", "--yolo", "--json")
        killer = threading.Timer(seconds or 60, process.kill)
        with process:
            try:
                self._say(process, "/status", "info")  # waits for the worker, so that the kills fall on the task
                paused = "No task" not in self._say(process, "/tasks", "info")["text"]
                self.done = not paused and self.program.read("log.txt") != "zero\n"
                killer.start()
                self._work(process, paused)
            except (EOFError, BrokenPipeError):
                assert seconds is not None and process.wait() == -9, process.stderr.read()
                self.kills += 1
            finally:
                killer.cancel()
                process.kill()
                process.stdin.raw.close()  # without a flush, which a dead reader would refuse
        time.sleep(0.05)  # nobody restarts faster than the dead program's worker is ended

    def _work(self, process, paused):
        fact = f"Locker {len(self.facts)}x{self.kills} opens with code {self.draw.randrange(10**9)}"
        self._say(process, f"/remember {fact}", "remembered")
        self.facts.append(fact)
        if not self.done:
            answer = self._say(process, "/resume" if paused else TASK, "answer")
            assert answer["status"] == "done", answer
            self.answers += 1
            self.done = True

    def _say(self, process, line, awaited):
        process.stdin.write(line.encode() + b"\n")
        process.stdin.flush()
        while (text := process.stdout.readline()).endswith(b"\n"):
            event = json.loads(text)
            assert event["event"] != "error", event
            if event["event"] == awaited:
                return event
            if "run it again?" in event.get("text", ""):
                return self._say(process, "y", awaited)
        raise EOFError

    def _verify(self):
        assert self.program.read("log.txt").split() == ["zero", *WORDS]
        shown = self.program.type("/memory", "/archive", "/history", "/tasks", flags=["--resume"]).stdout
        assert all(fact in shown for fact in self.facts), shown
        assert shown.count("you: ") >= 1 + self.answers and "No task is paused" in shown, shown


def survive_kills(folder, kills, seed):
    """Returns how many tasks it took. Raises AssertionError at the first loss or repeat."""
    draw, tasks = random.Random(seed), 0
    with ScriptedServer() as server:
        server.respond = respond
        while kills > 0:
            tasks += 1
            trial = CrashTrial(folder / str(tasks), server, draw)
            trial.run(kills)
            kills -= trial.kills
            del server.chats[:], server.requests[:]
    return tasks
