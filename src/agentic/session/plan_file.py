"""PLAN.md: a checklist for each task. What the user makes of it in an editor is the plan.

Each step's comment repeats the status that we wrote, and the heading lists the steps that we wrote. So a
file that a crash left behind the journal differs from itself in nothing, and changes nothing.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from agentic.base.text import one_line
from agentic.session.task import Step, StepStatus, Task

STATUS_BOXES: dict[StepStatus, str] = {"pending": " ", "in_progress": "~", "completed": "x", "blocked": "!"}
BOX_STATUSES: dict[str, StepStatus] = {box: status for status, box in STATUS_BOXES.items()}
PLAN_TITLE = "# Plan"
PLAN_LEGEND = "<!-- [ ] pending, [~] in progress, [x] completed, [!] blocked. Tick, reword, reorder, add or delete. -->"


class PlanItem(NamedTuple):
    text: str
    status: StepStatus
    id: int | None
    written_status: str


@dataclass
class PlanSection:
    written_ids: set[int] | None = None
    items: list[PlanItem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def plain_line(text: str, limit: int = 2000) -> str:
    """Text on one line, in which nothing opens or closes a comment."""
    return one_line(text, limit).replace("<!--", "&lt;!--").replace("-->", "--&gt;")


def checklist_line(step: Step) -> str:
    return f"- [{STATUS_BOXES[step.status]}] {plain_line(step.text)}"


def render_plans(tasks: list[Task], sections: dict[str, PlanSection]) -> str:
    lines = [PLAN_TITLE, ""]
    for task in tasks:
        ids = ",".join(str(step.id) for step in task.steps)
        lines += [f"## {task.id}: {plain_line(task.goal, 200)} <!-- steps {ids} -->", ""]
        lines += [f"{checklist_line(step)} <!-- step {step.id} {step.status} -->" for step in task.steps]
        lines.append("")
    notes = [note for section in sections.values() for note in section.notes]
    return "\n".join([*lines, *notes, *[""] * bool(notes), PLAN_LEGEND, ""])


def parse_plans(text: str, default_id: str) -> dict[str, PlanSection]:
    """Sections by task id. Items under no task's heading are the default task's."""
    sections: dict[str, PlanSection] = {}
    current, own_heading = default_id, False
    for line in filter(None, map(str.strip, text.split("\n"))):
        if heading := re.match(r"#+\s*(t[0-9a-f]{4})\b(?:.*<!-- steps ([\d,]*) -->)?", line):
            current, own_heading = heading[1], False
            ids = None if heading[2] is None else set(map(int, re.findall(r"\d+", heading[2])))
            sections[current] = PlanSection(ids)
        elif line != PLAN_TITLE and not PLAN_LEGEND.startswith(line):
            section = sections.setdefault(current, PlanSection())
            own_heading = own_heading or (line.startswith("#") and bool(section.items))
            item = parse_plan_item(line)
            if item and (not own_heading or "[" in line[:6]):
                section.items.append(item)
            else:
                section.notes.append(line)
    return sections


def parse_plan_item(line: str) -> PlanItem | None:
    found = re.match(
        r"(?:(?:[-*+\u2022\u2013]|\d+[.)])\s*(?=\[.?\])|(?:[-*+\u2022\u2013]|\d+[.)])\s+|(?=\[.?\]))", line
    )
    if not found:
        return None
    box = re.match(r"\[\s*(\S?)\s*\]\s*", line[found.end() :])
    text, _, comment = line[found.end() + (box.end() if box else 0) :].partition("<!--")
    status = BOX_STATUSES.get(box[1].lower() or " ", "completed") if box else "pending"
    written = re.match(r" step (\d+) (\w+) -->", comment)
    text = f"{text.strip()} {comment.partition('-->')[2].strip()}".strip()
    return PlanItem(text, status, int(written[1]) if written else None, written[2] if written else "") if text else None


def apply_plan_edits(task: Task, section: PlanSection) -> bool:
    """Make the task's steps what the file says. True if that changed them."""
    before = [dict(vars(step)) for step in task.steps]
    unmatched = {step.id: step for step in task.steps}
    next_id = max([*unmatched, *(section.written_ids or ()), 0]) + 1
    steps = []
    for item in section.items:
        step = unmatched.pop(item.id or 0, None) or pop_step_by_text(unmatched, item.text)
        if step is None and item.id and all(item.id != other.id for other in task.steps):
            continue  # replaced by a new plan, which the file has not caught up with
        if step is None:
            step, next_id = Step(next_id, item.text, item.status), next_id + 1
        if item.text != plain_line(step.text):
            step.text = item.text.replace("&lt;!--", "<!--").replace("--&gt;", "-->")
        if item.status != item.written_status:
            step.status = item.status
        steps.append(step)
    if section.written_ids is not None:
        steps += [step for step in unmatched.values() if step.id not in section.written_ids]
    for index, step in enumerate(steps):  # the user's order beats the Planner's
        step.needs = [need for need in step.needs if any(need == earlier.id for earlier in steps[:index])]
    task.steps = steps
    changed = before != [vars(step) for step in steps]
    task.edited = task.edited or changed
    return changed


def pop_step_by_text(steps: dict[int, Step], text: str) -> Step | None:
    return next((steps.pop(step.id) for step in list(steps.values()) if plain_line(step.text) == text), None)
