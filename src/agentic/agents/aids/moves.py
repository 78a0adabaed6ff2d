"""Moving or deleting files by naming each of them.

A pattern takes too few files or too many in other ways than a list of names does, so each checks the other. The list
is compared as it is written, and need not run.
"""

import ast
import itertools
import json
import posixpath
import re
from collections.abc import Sequence

from agentic.agents.aids.fronts import Front
from agentic.base.text import make_visible
from agentic.execution.checkpoints.changes import Changes, PathMove
from agentic.workspace.listing import is_clutter

MAX_NAMED_FILES = 25  # in the folder
MAX_NAMED_MOVES = 10  # each takes a small model a second to write
BEYOND_NAMES = r"stat\(|size|time|date\w*[.(]|duplicates|read|open\(|search_files|sort_by_type"
MOVES_FRONT = Front(
    "For each task, say which of the files it is about, and what becomes of them. The others stay as they are.",
    exchanges=(
        (
            "Files: a.txt, b.bak, bakery.txt, work/c.bak, work/d.txt\n\nTask: lose the .bak files, in every folder",
            "Do: delete; which: b.bak, work/c.bak",
        ),
        ("Task: call a.txt list.txt", "Do: rename; which: a.txt; to: list.txt"),
        (
            "Files: DSC-7.JPG, DSC-8.PNG, plan.pdf, new/DSC-9.JPG\n\nTask: put Trip in the place of DSC",
            "Do: rename; which: DSC-7.JPG, DSC-8.PNG, new/DSC-9.JPG; to: Trip-7.JPG, Trip-8.PNG, Trip-9.JPG",
        ),
        (
            "Files: inbox/a.jpg, inbox/blue-v2.mp4, inbox/red-v1.mov, inbox/red-v3.mov, x.zip\n\n"
            "Task: give the videos of each colour a folder, within inbox",
            "Do: move; which: inbox/blue-v2.mp4, inbox/red-v1.mov, inbox/red-v3.mov; "
            "to: inbox/blue/, inbox/red/, inbox/red/",
        ),
        ("Task: we wont use the blue one, trash it", "Do: delete; which: inbox/blue-v2.mp4"),
        (
            "Files: Rent May.xlsx, Rent June.xlsx, van hire.pdf, club/fees.csv, club/old/rules.doc\n\n"
            "Task: the rules belong in the main folder",
            "Do: move; which: club/old/rules.doc; to: ./",
        ),
        (
            "Task: put paid in front of the rent sheets' names",
            "Do: rename; which: Rent May.xlsx, Rent June.xlsx; to: paid Rent May.xlsx, paid Rent June.xlsx",
        ),
        (
            "Task: all the spreadsheets to money please",
            "Do: move; which: Rent May.xlsx, Rent June.xlsx, club/fees.csv; to: money/",
        ),
    ),
)


def nameable_files(paths: Sequence[str]) -> list[str]:
    """All of them, or none if they are too many, or a name could not be told from the list around it."""
    files = [path for path in paths if not (path.endswith("/") or is_clutter(path))]
    is_plain = all(make_visible(path) == path and not re.search(r"[,;] |\n", path) for path in files)
    return files if is_plain and len(files) <= MAX_NAMED_FILES else []


def moves_made(changes: Changes, code: str) -> tuple[PathMove, ...]:
    """Each file with its new path, or "" if it was deleted. Empty unless names alone could tell all that."""
    moved = dict(changes.moved)
    made = [path for path in changes.created if path not in moved.values() and not path.endswith("/")]
    moves = sorted((path, moved.get(path, "")) for path in changes.deleted if not path.endswith("/"))
    if made or changes.changed or changes.repositories or len(moves) > MAX_NAMED_MOVES or re.search(BEYOND_NAMES, code):
        return ()
    return tuple(moves)


def code_from_names(reply: str, files: Sequence[str]) -> str:
    """Empty unless the reply has the form of the examples, and names only files that are there."""
    verb, moves = reply.strip().removeprefix("Do: ").partition(";")[0], dict[str, str]()
    if verb not in ("move", "rename", "delete"):
        return ""
    for listed, places in re.findall(r"which: ([^;\n]+)(?:; to: ([^;\n]+))?", reply):
        meant, targets = listed.strip().split(", "), re.sub(r"(?<=/) .*", "", places).strip().split(", ")
        if not set(meant) <= set(files) or len(targets) not in (1, len(meant)):
            return ""
        if verb == "delete":  # any list after it is of those that stay
            return f"delete_files({json.dumps(meant, ensure_ascii=False)})"
        moves |= {old: path_after(old, target, verb) for old, target in zip(meant, itertools.cycle(targets))}
    is_inside = all(new and not new.startswith(("/", "../")) for new in moves.values())
    is_sound = is_inside and len(set(moves.values())) == len(moves)
    moves = {old: f"./{new}" for old, new in moves.items() if new != old}
    return f"rename_files({json.dumps(moves, ensure_ascii=False)})" if moves and is_sound else ""


def path_after(old: str, target: str, verb: str) -> str:
    if not target:
        return ""
    if target.endswith("/") or (verb != "rename" and not posixpath.splitext(target)[1]):
        return posixpath.normpath(posixpath.join(target, posixpath.basename(old)))
    is_bare_name = verb == "rename" and "/" not in target
    return posixpath.normpath(posixpath.join(posixpath.dirname(old), target) if is_bare_name else target)


def moves_named(code: str) -> tuple[PathMove, ...]:
    """What the code of code_from_names would do, in the form of moves_made."""
    found = re.fullmatch(r"delete_files\((\[.*\])\)|rename_files\((\{.*\})\)", code)
    try:
        moves = dict.fromkeys(ast.literal_eval(found[1]), "") if found and found[1] else {}
        moves = ast.literal_eval(found[2]) if found and found[2] else moves
    except (ValueError, SyntaxError):
        return ()
    return tuple(sorted((str(old), str(new).removeprefix("./")) for old, new in moves.items()))


def describe_moves(moves: Sequence[PathMove]) -> str:
    moved = tuple((old, new) for old, new in moves if new)
    line = Changes([new for _, new in moved], [], [old for old, _ in moves], moved).line(MAX_NAMED_MOVES)
    return f"{line[:1].upper()}{line[1:]}."
