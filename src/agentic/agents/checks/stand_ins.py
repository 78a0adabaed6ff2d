"""A result may rest on another column than the one asked for, and raise nothing.

Asked whether a query fits a question, a small model often says no to a right one. It does far better at naming what
a table lacks, and that claim can be checked against the columns.
"""

import re
from collections.abc import Mapping, Sequence

from agentic.agents.aids.table_choice import name_stems
from agentic.agents.prompts import NEEDED_COLUMN_EXAMPLES, NEEDED_COLUMN_INSTRUCTION
from agentic.agents.work import Job
from agentic.base.text import one_line
from agentic.model.dialogue import Dialogue

NEEDED_COLUMN_TOKENS = 6


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.lower()).strip()


def unasked_columns(job: Job, columns: Sequence[str]) -> list[str]:
    """Those that neither the user's words, a cell that they name, a join nor the topic's earlier steps account for."""
    known = [link["on"] for table in job.tables for link in table["links"]]
    known += [step.code for step in job.thread.topic if job.intent.follows]
    for column in (column for table in job.tables for column in table["columns"]):
        if any(f" {plain_name(str(cell))} " in f" {plain_name(job.text)} " for cell in column["values"]):
            known.append(column["name"])
    spelt, said = f" {plain_name(' '.join(known))} ", name_stems(job.text)
    return [name for name in columns if not name_stems(name) <= said and f" {plain_name(name)} " not in spelt]


def thing_lacking(question: str, columns_by_table: Mapping[str, Sequence[str]], dialogue: Dialogue) -> str:
    """What the model says that the tables lack, if the question has that word and no table or column does."""
    listed = "\n".join(f"Table {name}: {one_line(', '.join(names), 400)}" for name, names in columns_by_table.items())
    begun = f"{NEEDED_COLUMN_EXAMPLES}\n{listed}\n- {one_line(question, 400)}\n=>"
    said = dialogue.next_line(NEEDED_COLUMN_INSTRUCTION, begun, NEEDED_COLUMN_TOKENS, "columns")
    word, _, thing = said.partition(" ")
    stems = name_stems(thing)
    is_asked_for = bool(stems) and stems <= name_stems(question)
    known = name_stems(" ".join(name for table, names in columns_by_table.items() for name in [table, *names]))
    is_there = all(any(stem.startswith(name) for name in known) for stem in stems)  # rainfall may be in rain_mm
    return plain_name(thing) if word == "no" and is_asked_for and not is_there else ""
