"""The Orchestrator: classifies a query, dispatches it, and writes the answer from the results."""

import contextlib
import os
from typing import Any

from agentic.agents.foreman import Foreman
from agentic.agents.intent import Intent, read_intent
from agentic.agents.prompts import CLASSIFY, CLASSIFY_SCHEMA, QUERY_TYPES, USER_CORRECTS
from agentic.agents.reviewer import Reviewer
from agentic.agents.routing import DATA_KINDS, Route, refers_back, route_by_rules, route_to_role, split_role, work_route
from agentic.agents.survey import Survey
from agentic.agents.workshop import Workshop
from agentic.base.errors import ContextOverflow, UsageError
from agentic.base.text import head_and_tail
from agentic.session.task import Step, Task


class Orchestrator:
    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.task: Task | None = None
        self.learned_route: tuple[str, tuple[object, ...]] | None = None  # what the model's classification gave

    def handle(self, query: str, attached: str, earlier: str, plan_only: bool = False) -> Foreman:
        """`earlier` is the request before this one, if that ran code."""
        shop = self.shop
        role, text = split_role(query)
        if not text.strip() and role != "reviewer":
            raise UsageError("The message is empty.", f"Say what @{role} should do." if role else "Type a task.")
        text, survey, intent = self._clarified(text)
        if plan_only or role:
            route = route_to_role("planner" if plan_only else role, intent, survey.kinds)
        else:
            recalled = " ".join(mention.text for mention in shop.memory.mentioned if mention.entry)
            ruled = route_by_rules(intent, survey.kinds, earlier, survey.text, recalled)
            route = ruled or self._classify(intent, survey)
        if attached and not role and not intent.wanted and not intent.edits and not survey.named:
            route = route._replace(certain=route.certain and not route.needs_code)  # the answer may be in plain sight
        if route.agent == "reviewer":
            text, survey = Reviewer(shop).review_request(text, survey.named), Survey("", [], set(), {})
        self.task = Task(text, kind=route.type, complexity=route.complexity, attached=attached, steps=[Step(1, text)])
        self.task.needs_code, self.task.blocks = route.needs_code and route.certain, route.blocks
        may_follow = earlier and route.needs_code and not any(name in text for name in survey.named)
        if may_follow and refers_back(text, f"{earlier}\n{survey.text}"):
            self.task.follows, survey = earlier, shop.survey(f"{earlier}\n{text}")
        foreman = self._dispatch(self.task, route)
        foreman.begin(
            survey if route.agent != "orchestrator" or survey.named else Survey("", [], set(), {}), route.agent
        )
        if not plan_only:
            foreman.carry_on()
        return foreman

    def resume(self, task: Task, correction: str) -> Foreman:
        self.task = task
        agent = "planner" if task.planned else "coder"
        foreman = self._dispatch(task, Route(task.kind, task.complexity, task.needs_code, agent))
        foreman.resume(USER_CORRECTS.format(correction=correction) if correction else "")
        return foreman

    def _dispatch(self, task: Task, route: Route) -> Foreman:
        shop = self.shop
        shop.turn.route = route.type
        shop.tracker.begin(shop.turn.model, route.type)
        foreman = Foreman(shop, task)
        fields = {name: getattr(route, name) for name in ("type", "complexity", "needs_code", "agent")}
        shop.bus.emit("route", **fields, think=foreman.engine.level)
        return foreman

    def _clarified(self, text: str) -> tuple[str, Survey, Intent]:
        """Settle a file name that is nearly right: by asking, or else by assuming and saying so."""
        shop = self.shop
        survey = shop.survey(text)
        intent = read_intent(text, shop.workspace, survey.named)
        for name in intent.missing[:2]:
            if near := self._nearest_file(name):
                answer = shop.ask_user(f"There is no {name}. Did you mean {near}? (y, n or its name)")
                if answer is None and not intent.read_only:
                    continue  # a guess is good enough to read, not to change
                shop.remarks += [f"There is no {name}, so I assumed that you mean {near}."] * (answer is None)
                if (answer or "y").lower() not in ("n", "no"):
                    text = text.replace(name, near if (answer or "y").lower() in ("y", "yes") else str(answer))
                    survey = shop.survey(text)
                    intent = read_intent(text, shop.workspace, survey.named)
        return text, survey, intent

    def _nearest_file(self, name: str) -> str:
        """A name that differs by a slip of the finger. Other digits mean another file, such as another year's."""
        import difflib

        folder, file = os.path.split(name)
        with contextlib.suppress(OSError, ValueError):
            digits = [*filter(str.isdigit, file)]
            names = [n for n in os.listdir(self.shop.workspace / folder) if [*filter(str.isdigit, n)] == digits]
            for near in difflib.get_close_matches(file, names[:5000], 1, cutoff=0.85):
                return f"{folder}/{near}" if folder else near
        return ""

    def _classify(self, intent: Intent, survey: Survey) -> Route:
        """By an earlier outcome, else by a side question. The reply itself keeps the last word on code."""
        shop = self.shop
        verdict = shop.tracker.known_route(intent.text) or self._ask_model(intent.text)
        kind, complexity, needs_code = verdict
        if kind not in QUERY_TYPES or complexity not in range(1, 6) or not isinstance(needs_code, bool):
            return work_route(intent, survey.kinds, certain=False)._replace(type="question", agent="orchestrator")
        self.learned_route = intent.text, tuple(verdict)
        if shop.small_model and kind in ("chat", "question") and not survey.kinds & DATA_KINDS:
            needs_code = False  # it says that everything does
        if not needs_code:
            return Route(kind, complexity, False, "orchestrator", certain=False)
        plans = complexity >= 4 and not shop.small_model  # a small model calls everything complex
        return Route(kind, complexity, True, "planner" if plans else "coder", certain=False)

    def _ask_model(self, text: str) -> list[Any]:
        reply = {}
        if self.shop.may_branch:
            with contextlib.suppress(ContextOverflow):
                question = CLASSIFY.format(query=head_and_tail(text, 600))
                reply = self.shop.transcript.branch_json(question, CLASSIFY_SCHEMA, 40)
        return [reply.get("type"), reply.get("complexity"), reply.get("needs_code")]
