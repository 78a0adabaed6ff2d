"""What memory keeps of sixty messages, half of which only steer a task.

    python bench/memory_learning.py --host http://127.0.0.1:8080/v1 --model smollm3:3b --replies FILE [--seconds 200]

The model's labels are added to FILE as they come, so a run that was cut short goes on where it stopped, and a change
that leaves the questions alone is scored without the model. A message that the Orchestrator takes for work
is recorded as a task that ran code.
"""

import argparse
import contextlib
import functools
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / folder) for folder in ("TESTS", "src", "tools", "."))
from agentic.agents.orchestrator import classify
from agentic.agents.prompts import INTENT_EXAMPLES
from agentic.agents.thread import Thread
from agentic.agents.work import Intent
from agentic.base.config import Config
from agentic.base.errors import AgenticError
from agentic.base.events import EventBus
from agentic.base.home import Home
from agentic.execution.policy import SandboxPolicy
from agentic.execution.python_exec import PythonExec
from agentic.memory.asking.model import MemoryModel
from agentic.memory.facts import holds_everywhere
from agentic.memory.words import text_key
from agentic.model.connect import connect_model
from agentic.model.dialogue import Dialogue
from agentic.model.transcript import Transcript
from agentic.session.turn import WorkDone
from agentic.workspace.survey import Surveyor
from memory_messages import ABOUT_THE_PROJECT, ABOUT_THE_USER, STEERING
from support.memory import MemoryHome

FIRST_TASK = WorkDone("total the orders by month", "print(12)", (), ("orders.csv",), "answer", "table")


class StoredLabels(MemoryModel):
    """Asks the server only for what the file lacks."""

    def __init__(self, arguments, home):
        self.arguments, self.home, self.cancel = arguments, home, None
        self.deadline = time.monotonic() + arguments.seconds
        lines = arguments.replies.read_text(encoding="utf-8").splitlines() if arguments.replies.exists() else []
        self.known = {tuple(row[:3]): row[3] for row in map(json.loads, lines)}

    @functools.cached_property
    def transcript(self):
        config = Config(host=self.arguments.host, model=self.arguments.model)
        return Transcript(connect_model(config, self.home, EventBus(), None), EventBus(), [])

    def stored(self, prompt, text, ask):
        key = (self.arguments.model, text_key(repr(prompt)), text)
        if key not in self.known:
            if time.monotonic() > self.deadline:
                sys.exit("Out of time. Run it again to go on.")
            try:
                self.known[key] = ask()
            except AgenticError as error:  # learning would absorb it, and the fact would count as lost
                sys.exit(str(error))
            with open(self.arguments.replies, "a", encoding="utf-8") as file:
                file.write(json.dumps([*key, self.known[key]]) + "\n")
        return self.known[key]

    def _label(self, question, text):
        return self.stored(question, text, functools.partial(super()._label, question, text))

    def intent(self, text):
        """What the Orchestrator makes of a message that comes after the first task."""

        def ask():
            (workspace := self.home.root.with_name("work")).mkdir(exist_ok=True)
            (workspace / "orders.csv").write_text("date,customer,amount\n2025-01-05,Ames,12\n")
            clues = Surveyor(workspace, lambda path: True, lambda path, room: "", 6000).clues_in(text)
            tool = PythonExec(workspace, self.home, Config(), EventBus(), SandboxPolicy())
            with contextlib.closing(tool):
                return classify(text, Thread((FIRST_TASK,)), clues, tool, Dialogue(self.transcript, [], ()))

        return Intent(*self.stored(INTENT_EXAMPLES, text, ask))


def outcome(model, message, later, intent=None):
    """The facts that a message leaves, and what joins a later message of the project, before and after learning."""
    with tempfile.TemporaryDirectory() as folder, MemoryHome(Path(folder)) as place:
        talk = place.open()
        talk.say(FIRST_TASK.request, "Done: 12 rows.", code=FIRST_TASK.code, route="data")
        if intent and intent.kind != "talk":
            talk.say(message, "12", code="print(12)", route="data", steers=intent.follows)
        else:
            talk.say(message, "All right.", route="chat")
        before = place.open(learn=False).say(later).removesuffix(later)
        talk.memory.learn_now(model)
        facts, after = talk.memory.facts.live(), place.open().say(later).removesuffix(later)
    if facts and not intent and not model.arguments.labels_only:  # elsewhere its reply could not add a fact
        return outcome(model, message, later, model.intent(message))
    return facts, before, after


def measure(model):
    counts = Counter()
    for case in (*ABOUT_THE_PROJECT, *ABOUT_THE_USER):
        message, word, later = case
        facts, before, given = outcome(model, message, later)
        kept = [fact for fact in facts if word in fact.text]
        everywhere = any(map(holds_everywhere, kept))
        faults = {
            "facts lost": not kept,
            "facts with a request or chatter stored beside them": len(facts) > len(kept),
            "facts of the project stored for all projects": everywhere and case in ABOUT_THE_PROJECT,
            "facts of the user stored for one project": bool(kept) and not everywhere and case in ABOUT_THE_USER,
        }
        for fault, found in faults.items():
            counts[fault] += found
            if found:
                print(f"{fault}: {message}")
        counts["facts given when asked, before learning"] += word in before
        counts["facts given when asked, after learning"] += word in given
    for message, later in STEERING:
        facts, _, given = outcome(model, message, later)
        counts["steering stored"] += bool(facts)
        counts["steering given to a later task"] += any(part in given for part in message.split(". "))
        if facts:
            print(f"stored: {message}")
    print(*(f"{count:>2} of 30 {name}" for name, count in counts.items()), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--host", default="127.0.0.1:11434")
    parser.add_argument("--model", required=True)
    parser.add_argument("--replies", type=Path, required=True, help="the file that keeps the model's labels")
    parser.add_argument("--seconds", type=float, default=3600, help="ask the model for no longer than this")
    parser.add_argument("--labels-only", action="store_true", help="take every message for talk")
    with tempfile.TemporaryDirectory() as folder:
        measure(StoredLabels(parser.parse_args(), Home(Path(folder, "home"))))


if __name__ == "__main__":
    main()
