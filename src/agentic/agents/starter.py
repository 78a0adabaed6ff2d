"""The first line of a small model's code, which plain code writes: it loads the file in question.

Told in words how to read a file, such a model reaches for pandas or a wrong path. Given the line, it goes on.
"""

import ast
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from agentic.agents.intent import Intent, has_word
from agentic.agents.preflight import parse_python
from agentic.agents.survey import Survey


class Starter(NamedTuple):
    name: str = ""  # the variable that it sets: rows, data, db or lines; `text` has no code
    code: str = ""
    columns: tuple[str, ...] = ()
    values: tuple[str, ...] = ()  # of the file's cells, those that the task speaks of

    def put_before(self, code: str) -> str:
        """Complete code that uses the variable and leaves out the line that sets it."""
        tree = parse_python(code)
        if "!=" in self.code:  # the model may write the plain line again, which it saw in the example
            code = re.sub(rf"(?m)^{self.name} *= *read_table\(.*\)$", lambda _: self.code, code, count=1)
        for statement in tree.body if tree and self.code else ():
            uses = [node.ctx for node in ast.walk(statement) if isinstance(node, ast.Name) and node.id == self.name]
            if uses:
                reads_first = isinstance(uses[0], ast.Load) or (isinstance(statement, ast.Assign) and len(uses) > 1)
                return f"{self.code}\n{code}" if reads_first else code
        return code


def starter_for(intent: Intent, survey: Survey, outline: Callable[[str, str], dict[str, Any]]) -> Starter:
    """Only where it is plain which data is meant: one file, or several alike that are to be put together."""
    paths = [path for path in survey.named or survey.sections if path in survey.sections and "." in path[1:]]
    if "folder" in survey.kinds or any(path.endswith(".py") for path in paths) or len(survey.named) > len(paths):
        return Starter()
    outlines = [found for path in paths[:4] if (found := outline(path, intent.text))]
    if not survey.named:  # the files are only what happens to be there
        outlines = [found for found in outlines if found.get("name") != "lines"] or outlines
        if len(outlines) != 1 or has_word(r"files?|filenames?|folders?", intent.text):
            return Starter()
    if not outlines:
        return Starter()
    first, loads = outlines[0], [str(found.get("load")) for found in outlines]
    if has_word("merge|combine|concatenate|both|together", intent.text) and len(outlines) > 1:
        if any(found.get(key) != first.get(key) for found in outlines for key in ("name", "columns")):
            return Starter()
    else:
        loads = loads[:1]
    name, load = str(first.get("name")), " + ".join(loads)
    in_place = intent.edits and not intent.wanted
    if in_place and name == "lines" and has_word("replace|change|set|swap|update|bump|fix|append|add", intent.text):
        return Starter("text")  # replace_text keeps the encoding and the line endings
    if in_place and paths[0].endswith(".json"):  # all of it has to be written back
        name, load = "data", f"json.loads(read_text({paths[0]!r}))"
    counts_rows = has_word("how many|count|number of|empty|blank|missing|without|no", intent.text)
    if first.get("gaps") and not (intent.wanted or intent.edits or counts_rows):
        load = f'[r for r in {load} if r[{json.dumps(first["gaps"], ensure_ascii=False)}] != ""]'
    columns, values = (tuple(map(str, first.get(key) or ())) for key in ("columns", "values"))
    return Starter(name, f"{name} = {load}", columns, values)
