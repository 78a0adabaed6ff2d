"""The first line of a small model's code, which plain code writes: it loads the file in question.

Told in words how to read a file, such a model reaches for pandas or a wrong path. Given the line, it goes on.
"""

import ast
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from agentic.agents.aids.cues import has_cue
from agentic.agents.aids.file_lists import file_list_call, is_about_many_files
from agentic.agents.intent import Intent, has_word, split_clauses, whole_file_order
from agentic.agents.preflight import parse_python
from agentic.agents.survey import Survey

TEXT_EDITING_WORDS = (
    "replace|change|set|swap(?=.* (?:with|for) )|update|bump|fix|append|"
    "add(?! line numbers)|put|insert|prepend|turn|switch"
)
JSON_LAYOUT_WORDS = r"pretty\S*|prettify|minify|(?:re)?indent\w*"
COMPARING_LINES = r"in both|in common|also in|missing from|only in|(?:not|\w+n't)(?: \w+)? in"


class Starter(NamedTuple):
    name: str = ""  # the variable that it sets: rows, data, db, lines, files, or two; `text` and `file` have no code
    code: str = ""
    columns: tuple[str, ...] = ()
    values: tuple[str, ...] = ()  # of the file's cells, those that the task speaks of
    labels: tuple[str, ...] = ()  # the columns of text
    holders: tuple[str, ...] = ()  # the columns that have the values
    second: str = ""  # another table that the task names, with other columns
    keys: tuple[str, ...] = ()  # the columns that the two share

    def put_before(self, code: str) -> str:
        """Complete code that uses the variable and leaves out the line that sets it."""
        tree = parse_python(code)
        if "!=" in self.code or self.name == "files":  # the model may write the example's plainer line instead
            plain = rf"(?m)^{self.name} *= *(?:read_table|list_files)\([^()]*\)$"
            code = re.sub(plain, lambda _: self.code, code, count=1)
        names = self.name.split(", ")
        for statement in tree.body if tree and self.code else ():
            uses = [node.ctx for node in ast.walk(statement) if isinstance(node, ast.Name) and node.id in names]
            if uses:
                reads_first = isinstance(uses[0], ast.Load) or (
                    isinstance(statement, ast.Assign) and len(uses) > len(names)
                )
                return f"{self.code}\n{code}" if reads_first else code
        return code


def starter_for(intent: Intent, survey: Survey, outline: Callable[[str, str], dict[str, Any]]) -> Starter:
    """Only where it is plain which data is meant: one file, or several alike that are to be put together."""
    if is_about_many_files(intent, survey):
        return Starter("files", f"files = {file_list_call(intent, survey)}")
    if all(map(whole_file_order, split_clauses(intent.text))):
        return Starter("file")
    paths = [path for path in survey.named or survey.sections if path in survey.sections and "." in path[1:]]
    if "folder" in survey.kinds or any(path.endswith(".py") for path in paths) or len(survey.named) > len(paths):
        return Starter()
    outlines = [found for path in paths[:4] if (found := outline(path, intent.text))]
    if not survey.named:  # the files are only what happens to be there
        outlines = [found for found in outlines if found.get("name") != "lines"] or outlines
        if len(outlines) != 1 or has_word(r"files?|filenames?|folders?", intent.text):
            return Starter()
    if [found.get("name") for found in outlines] == ["lines"] * 2 and has_cue(COMPARING_LINES, intent.text):
        loads = [str(found.get("load")) for found in outlines]
        order = sorted(loads, key=lambda load: intent.text.find(paths[loads.index(load)].rpartition("/")[2]))
        return Starter("first, second", f"first, second = {', '.join(order)}")
    joins = len(paths) == len(outlines) == 2 and are_to_be_joined(*outlines)
    if not (loads := loading_calls(intent, outlines[:1] if joins else outlines)):
        return Starter()
    starter = loading_starter(intent, outlines[0], loads, paths[0], survey.sections[paths[0]])
    keys = tuple(name for name in starter.columns if name in (outlines[-1].get("columns") or ()))
    return starter._replace(second=paths[1], keys=keys) if joins else starter


def are_to_be_joined(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Tables with much the same columns are stacked instead."""
    ours, theirs = set(first.get("columns") or ()), set(second.get("columns") or ())
    return first.get("name") == second.get("name") == "rows" and bool(ours - theirs and theirs - ours)


def loading_calls(intent: Intent, outlines: list[dict[str, Any]]) -> list[str]:
    if len(outlines) < 2 or not has_word("merge|combine|concatenate|both|together", intent.text):
        return [str(found.get("load")) for found in outlines[:1]]
    alike = all(found.get(key) == outlines[0].get(key) for found in outlines for key in ("name", "columns"))
    return [str(found.get("load")) for found in outlines] * alike


def loading_starter(intent: Intent, outline: dict[str, Any], loads: list[str], path: str, facts: str) -> Starter:
    name, load = str(outline.get("name")), " + ".join(loads)
    in_place, by_line = intent.edits and not intent.wanted, has_word("(?:each|every) line|tabs", intent.text)
    if name == "data" and len(loads) > 1 and ": {" in facts[: len(path) + 12]:
        load = "{" + ", ".join(f"**{call}" for call in loads) + "}"
    if in_place and name == "lines" and has_word(TEXT_EDITING_WORDS, intent.text) and not by_line:
        return Starter("text")  # replace_text keeps the encoding and the line endings
    is_list = "): list of" in facts or ": [" in facts[: len(path) + 12]
    as_a_whole = (in_place and not (is_list and name == "rows")) or has_word(JSON_LAYOUT_WORDS, intent.text)
    if as_a_whole and path.endswith(".json") and len(loads) == 1:  # all of it has to be written back
        name, load = "data", f"json.loads(read_text({json.dumps(path, ensure_ascii=False)}))"
    counts_rows = has_word("how many|count|number of|empty|blank|missing|without|no", intent.text)
    if outline.get("gaps") and not (intent.wanted or intent.edits or counts_rows):
        load = f'[r for r in {load} if r[{json.dumps(outline["gaps"], ensure_ascii=False)}] != ""]'
    columns, values, labels, holders = (
        tuple(map(str, outline.get(key) or ())) for key in ("columns", "values", "labels", "holders")
    )
    return Starter(name, f"{name} = {load}", columns, values, labels, holders)
