"""The Orchestrator: from a message to its Contract. The model reads the words, and plain code the names."""

import re
from collections.abc import Callable, Sequence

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
)
from agentic.agents.work import Contract, ContractKind
from agentic.base.text import head_and_tail, one_line
from agentic.model.backend import Message
from agentic.model.labels import Labelling, choice_schema, label_request, object_schema
from agentic.model.transcript import Transcript
from agentic.session.task import Task
from agentic.workspace.survey import Glance

LONGEST_CLASSIFIED_CHARS = 600
FileSearch = Callable[[str], Sequence[str]]


def split_role(query: str) -> tuple[str, str]:
    """The role that a message is addressed to, if any, and the rest."""
    found = re.match(r"(?i)\s{0,20}@(planner|coder|reviewer)\b[:,]?", query)
    return (found[1].lower(), query[found.end() :].strip()) if found else ("", query)


def contract_kind(stated: object) -> ContractKind:
    kinds: tuple[ContractKind, ...] = ("talk", "answer", "change")
    return next((kind for kind in kinds if kind == stated), "unstated")


def contract_question(listing: str, *more_examples: tuple[str, str]) -> Labelling:
    """Without the files in view, a small model takes a question about the project for talk."""
    return Labelling(f"{listing}\n\n{STATE_CONTRACT.instruction}", (*STATE_CONTRACT.examples, *more_examples))


def first_question(listing: str, transcript: Transcript) -> list[Message]:
    """How the next turn's first request will go on from the history, as far as that is known before the message."""
    return label_request(contract_question(listing), "", transcript.info)[0] if transcript.info.rewinds_cheaply else []


class Orchestrator:
    def __init__(self, dialogue: Dialogue, profile: Profile) -> None:
        self._dialogue, self._profile = dialogue, profile
        # Where a side question would cost the cached prefix, the reply itself has to say what the message is.
        self._may_ask = dialogue.transcript.backend.info.rewinds_cheaply

    def contract(self, text: str, glance: Glance, earlier: Task | None, is_work: bool, search: FileSearch) -> Contract:
        """`earlier` is the task just before, if that was work. `is_work` is the user's own word for this one."""
        kind = self.kind_of(text, glance, earlier)
        kind = "unstated" if is_work and kind == "talk" else kind
        if kind == "talk":
            return Contract(kind, tuple(glance.named))
        if earlier and earlier.cited and kind != "change":  # another question gets a search by its own words
            earlier = None
        follows = earlier is not None and self.follows(text, glance, earlier)
        inherited = (earlier.cited or earlier.files) if earlier and follows else ()
        files = glance.named or inherited or self._files_meant(text, glance, kind, search)
        return Contract(kind, tuple(files), follows, kind == "change" and not is_work and self._needs_plan(text))

    def kind_of(self, text: str, glance: Glance, earlier: Task | None = None) -> ContractKind:
        if not self._may_ask:
            return "unstated"
        known = {kind: label for label, kind in CONTRACT_LABELS.items()}
        before = (
            [(one_line(earlier.goal, 150), known[earlier.contract])] if earlier and earlier.contract in known else []
        )
        question = contract_question(glance.listing, *before)
        label = self._dialogue.label(question, head_and_tail(text, LONGEST_CLASSIFIED_CHARS))
        return contract_kind(CONTRACT_LABELS.get(label))

    def _files_meant(self, text: str, glance: Glance, kind: ContractKind, search: FileSearch) -> Sequence[str]:
        """Those whose names the words point to; else the one whose text they match; else the model's choice."""
        files = [path for path in glance.choices if not path.endswith("/")]
        if glance.missing and kind == "answer":  # no other file is to stand in for it
            return glance.named or glance.likely
        if glance.named or glance.likely or len(files) < 2:
            return glance.named or glance.likely or files
        if kind != "unstated" and (matching := search(text)):
            return matching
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
