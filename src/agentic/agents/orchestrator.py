"""The Orchestrator: from a message to its Contract. The model reads the words, and plain code the names."""

import re
from collections.abc import Sequence

from agentic.agents.dialogue import Dialogue
from agentic.agents.profile import Profile
from agentic.agents.prompts import (
    CONTRACT_LABELS,
    DOES_IT_FOLLOW,
    NEEDS_PLAN,
    NEEDS_PLAN_SCHEMA,
    NO_FILE,
    STATE_CONTRACT,
    WHICH_FILE,
    WHOLE_FOLDER,
    choice_schema,
    object_schema,
)
from agentic.agents.survey.facts import Glance
from agentic.agents.work import Contract, ContractKind
from agentic.base.text import head_and_tail, one_line
from agentic.session.task import Task

LONGEST_CLASSIFIED_CHARS = 600


def split_role(query: str) -> tuple[str, str]:
    """The role that a message is addressed to, if any, and the rest."""
    found = re.match(r"(?i)\s{0,20}@(planner|coder|reviewer)\b[:,]?", query)
    return (found[1].lower(), query[found.end() :].strip()) if found else ("", query)


def contract_kind(stated: object) -> ContractKind:
    kinds: tuple[ContractKind, ...] = ("talk", "answer", "change")
    return next((kind for kind in kinds if kind == stated), "unstated")


class Orchestrator:
    def __init__(self, dialogue: Dialogue, profile: Profile) -> None:
        self._dialogue, self._profile = dialogue, profile
        # Where a side question would cost the cached prefix, the reply itself has to say what the message is.
        self._may_ask = dialogue.transcript.backend.info.rewinds_cheaply

    def contract(self, text: str, glance: Glance, earlier: Task | None, is_work: bool) -> Contract:
        """`earlier` is the task just before, if that was work. `is_work` is the user's own word for this one."""
        kind = self.kind_of(text, glance, earlier)
        kind = "unstated" if is_work and kind == "talk" else kind
        follows = earlier is not None and kind != "talk" and self.follows(text, glance, earlier)
        if kind == "talk":
            return Contract(kind, tuple(glance.named))
        files = glance.named or (earlier.files if earlier and follows else ()) or self.files_meant(text, glance, kind)
        return Contract(kind, tuple(files), follows, kind == "change" and not is_work and self._needs_plan(text))

    def kind_of(self, text: str, glance: Glance, earlier: Task | None = None) -> ContractKind:
        if not self._may_ask:
            return "unstated"
        known = {kind: label for label, kind in CONTRACT_LABELS.items()}
        before = (
            [(one_line(earlier.goal, 150), known[earlier.contract])] if earlier and earlier.contract in known else []
        )
        question = STATE_CONTRACT._replace(examples=(*STATE_CONTRACT.examples, *before))
        label = self._dialogue.label(question, head_and_tail(text, LONGEST_CLASSIFIED_CHARS), glance.listing)
        return contract_kind(CONTRACT_LABELS.get(label))

    def files_meant(self, text: str, glance: Glance, kind: ContractKind) -> Sequence[str]:
        """Those named; else those that the words point to; else the model's choice."""
        files = [path for path in glance.choices if not path.endswith("/")]
        if glance.missing and kind == "answer":  # no other file is to stand in for it
            return glance.named or glance.likely
        if glance.named or glance.likely or len(files) < 2:
            return glance.named or glance.likely or files
        question = WHICH_FILE.format(listing=glance.listing, text=head_and_tail(text, LONGEST_CLASSIFIED_CHARS))
        schema = object_schema(file=choice_schema(*files, WHOLE_FOLDER, NO_FILE))
        chosen = self._dialogue.ask(question, schema, 60).get("file") if kind != "unstated" else None
        if chosen in (WHOLE_FOLDER, NO_FILE):
            return ["./"] if chosen == WHOLE_FOLDER else []
        return [chosen] if chosen in files else files if len(files) < 5 else []

    def follows(self, text: str, glance: Glance, earlier: Task) -> bool:
        """A small model takes most messages for follow-ups, so it is not asked about one that names other files."""
        if not self._may_ask or (glance.named and earlier.files and set(glance.named).isdisjoint(earlier.files)):
            return False
        return self._dialogue.label(DOES_IT_FOLLOW, f"{one_line(earlier.goal, 200)} / {text[:300]}") == "same"

    def _needs_plan(self, text: str) -> bool:
        question = NEEDS_PLAN.format(text=head_and_tail(text, 2 * LONGEST_CLASSIFIED_CHARS))
        return self._profile.plans and self._dialogue.ask(question, NEEDS_PLAN_SCHEMA, 12).get("plan") is True
