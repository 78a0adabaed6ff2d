"""Which later steps of a plan can have their replies drawn while the current one runs."""

from agentic.agents.dialogue import Dialogue
from agentic.agents.orchestrator import Orchestrator
from agentic.agents.profile import Profile
from agentic.agents.work import ContractKind
from agentic.session.task import Step, Task
from agentic.workspace.survey import Glance


def independent_steps(task: Task) -> list[Step]:
    """Those not begun that wait for no other. One with an agent of its own may have another model."""
    completed = {step.id for step in task.steps if step.status == "completed"}
    waiting = (step for step in task.steps if step.status == "pending" and not step.text.startswith("@"))
    return [step for step in waiting if completed.issuperset(step.needs)]


class LabelKeeper(Orchestrator):
    """A step that was labelled ahead is not labelled again when its turn comes."""

    def __init__(self, dialogue: Dialogue, profile: Profile, labels: dict[str, ContractKind]) -> None:
        super().__init__(dialogue, profile)
        self._labels = labels

    def kind_of(self, text: str, glance: Glance, earlier: Task | None = None) -> ContractKind:
        if text not in self._labels:
            self._labels[text] = super().kind_of(text, glance, earlier)
        return self._labels[text]
