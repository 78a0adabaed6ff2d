"""Mending the slips in a small model's code that it would make again if it were told of them."""

import ast
import re

from agentic.agents.aids.code_drafts import destination_folder, with_own_names
from agentic.agents.aids.cues import stated_bounds
from agentic.agents.aids.queries import SQL_OPENER
from agentic.agents.aids.query_mending import mended_sql
from agentic.agents.intent import has_word
from agentic.agents.preflight import WRITING_CALLS, parse_python
from agentic.agents.workshop import Job
from agentic.model.reply import STRINGS_AND_COMMENTS

SHOWN_HELPERS = ("read_table", "write_table", "read_text", "replace_text", "list_files", "append_line")


def bare_code(text: str) -> str:
    """The text, if it is a query, or a program that calls something. A word or a number alone parses too."""
    code = text.strip().removesuffix("```").strip()
    tree = parse_python(code)
    calls = tree and re.search(r"\w\(", code) and any(isinstance(node, ast.Call) for node in ast.walk(tree))
    return code if calls or re.match(SQL_OPENER, code) else ""


def evenly_spaced(code: str, known: str) -> str:
    """A small model doubles the space before a sign, even in ", ".join. `known` is the task and its files."""
    wants_spaces = has_word(r"(?:2|two|double|multiple|extra|repeated).spaces?|indent\w*", known)

    def even(found: re.Match[str]) -> str:
        text, inside = found[0], found[0].strip("\"'")
        is_meant = wants_spaces or (text if inside.isspace() else inside) in known
        return text if is_meant and text.strip() else re.sub(r"(?<=\S)  (?=[^\w\s])", " ", text).strip(" ") or " "

    return re.sub(STRINGS_AND_COMMENTS + r"|(?<=\S)  +(?=[^\s#])", even, code)


def goes_in_circles(code: str) -> bool:
    """Whether code that is still being written has just set a variable three times in the same way."""
    last = ["".join(line.split()) for line in code.split("\n")[:-1] if line.strip()][-3:]
    return len(last) == 3 and len(set(last)) == 1 and bool(re.match(r"(?:\w+=|#).{15}", last[0]))


def mended_code(code: str, job: Job) -> str:
    if job.query and re.match(SQL_OPENER, re.sub(r"(?m)^--.*", "", code)):
        return job.query.code(with_stated_bounds(mended_sql(code, job.query), job.intent.text))
    code = without_definitions(code, re.findall(r"(\w+)\(", job.example_code))
    code = with_path_writes(code)
    code = saving_its_result(with_own_names(code, job), job) if job.example_parts else code
    code = with_read_dates(with_its_folder(code, job), job.survey.text)
    code = job.starter.put_before(with_stated_bounds(code, job.intent.text) if job.starter.code else code)
    return printing_its_result(code, job.starter.name) if job.intent.asks_value else code


def with_stated_bounds(code: str, task: str) -> str:
    """ "At least 5" parts 4 from 5, whichever side the code keeps; so it is >= 5 or < 5, and never > 5."""
    for number, upper in stated_bounds(task).items():
        signs = {">": ">=", "<": "<"} if upper else {">": ">", "<": "<="}
        comparison = rf"(?<![<>-])([<>])=?(?= *{re.escape(number)}(?:\.0+)?(?![\w.]| *[-+*/]))"
        code = re.sub(comparison, lambda found, signs=signs: signs[found[1]], code)  # type: ignore[misc]
    for year in re.findall(r"(?i)(?<!or )\bafter ((?:19|20)\d\d)(?![\w/-])", task):  # not after its first day
        code = re.sub(rf""">=? *(["']){year}(?:-01-01)?\1""", rf">= \g<1>{int(year) + 1}-01-01\1", code)
    return code


def without_definitions(code: str, names: list[str]) -> str:
    """Drop the model's own versions of functions that it was shown in use, and which therefore exist."""
    lines, tree = code.split("\n"), parse_python(code)
    for node in reversed(tree.body if tree else []):
        if isinstance(node, ast.FunctionDef) and node.name in names and node.name in SHOWN_HELPERS:
            del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines).strip("\n") or code


def with_path_writes(code: str) -> str:
    """Having seen read_text, it calls a write_text that does not exist, with the arguments in either order."""
    tree = parse_python(code)
    for node in ast.walk(tree) if tree and not re.search(r"def write_text|write_text *=", code) else ():
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "write_text" and len(node.args) == 2:
            path, text = sorted(map(ast.unparse, node.args), key=lambda arg: not re.fullmatch(r"'\S+\.\w+'", arg))
            mended = code.replace(ast.get_source_segment(code, node) or "", f"Path({path}).write_text({text})", 1)
            return with_path_writes(mended)
    return code


def with_its_folder(code: str, job: Job) -> str:
    """Files that are put into a folder which is not there become one file of that name."""
    folder = destination_folder(job.step.text)
    puts_there = folder and re.search(rf"""shutil\.(?:copy2?|move)\(.*, ["']{re.escape(folder)}/?["']\)""", code)
    lacks_folder = puts_there and not re.search("m(?:k|ake)dir", code)
    return f'os.makedirs("{folder}", exist_ok=True)\n{code}' if lacks_folder else code


def with_read_dates(code: str, facts: str) -> str:
    """read_table gives dates as ISO text, which the code then parses by the format that the task speaks of."""
    for column in re.findall(r"'([^']+)' \(date text\)", facts) if "csv." not in code else ():
        parsing = rf"""\.strptime\((\w+\[["']{re.escape(column)}["']\]), *["'][^"']*["']\)"""
        code = re.sub(parsing, r".fromisoformat(\1)", code)
    return code


def saving_its_result(code: str, job: Job) -> str:
    """Add the example's last line, if that saves what the code has changed and then leaves unsaved."""
    name, last = job.starter.name, job.example_code.rpartition("\n")[2]
    saves_it = re.match(rf'(?:Path|write_table)\("[^"]+"(?:, |\)\.write_text\(\S*(?:join|dumps)\(){name}\b', last)
    changes_it = re.search(rf"(?m)^{name}(?: = .*\b{name}\b|\[.*\] = |\.(?:sort|append|reverse)\()|^\s+r\[.*\] =", code)
    writes = re.search(rf"{WRITING_CALLS}|write_table|append_line|open\(|dump\(", code)
    return f"{code}\n{last}" if job.starter.code and saves_it and changes_it and not writes else code


def printing_its_result(code: str, input_name: str) -> str:
    """Print the variable that silent code ends by setting."""
    tree = parse_python(code)
    last = tree.body[-1] if tree and tree.body else None
    target = last.targets[0] if isinstance(last, ast.Assign) else None
    silent = isinstance(target, ast.Name) and target.id != input_name and "print" not in code
    return f"{code}\nprint({ast.unparse(target)})" if target and silent else code
