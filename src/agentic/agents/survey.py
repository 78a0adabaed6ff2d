"""The facts that plain code gathers about the workspace before the model writes any."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from agentic.agents.survey_names import (
    SURVEY_KINDS,
    NameFinder,
    base_name,
    file_suffix,
    is_clutter,
    list_workspace,
)
from agentic.base.text import make_visible

SURVEY_MOST_DESCRIBED = 6
SURVEY_FEW_FILES = 4
SURVEY_SECRETS = r"(?i)^\.env|^\.netrc|^id_[a-z0-9]+$|secret|credential|password|\.(pem|key)$"
OTHER_FILE_SUFFIXES = (
    "xls ods doc docx pptx pdf png jpg jpeg gif svg webp bmp ico zip gz tgz tar bz2 xz 7z js jsx ts tsx css c h "
    "cpp hpp java go rs rb php sh bat ps1 sql tex bib ipynb lock env dat bin bak tmp out tab mp3 mp4 wav mov iso "
    "ics vcf srt parquet pkl npy eml patch diff properties geojson"
)


class Survey(NamedTuple):
    text: str
    named: list[str]  # the existing relative paths that the task points to
    kinds: set[str]  # of the files in question: keys of SURVEY_KINDS, and "folder"
    sections: dict[str, str]  # path -> its description; "" -> the listing
    paths: Sequence[str] = ()  # all that the workspace holds, folders with a slash


def survey_workspace(
    workspace: Path, task: str, can_read: Callable[[Path], bool], budget_chars: int, describe: Callable[[str, int], str]
) -> Survey:
    """List the workspace, and describe the files that the task points to, in at most `budget_chars`."""
    paths, complete = list_workspace(workspace, can_read)
    task = task if len(task) < 8000 else f"{task[:4000]}\n{task[-4000:]}"
    mentioned = mentioned_paths(task)
    named, wanted = files_in_question(NameFinder(workspace, task, mentioned, paths, can_read), paths)
    wanted = [path for path in wanted if can_read(workspace / path)][:SURVEY_MOST_DESCRIBED]
    listing = describe_listing(paths, complete, min(budget_chars // (4 if wanted else 1), 200 if named else 400))
    refused = [name for name in mentioned if os.path.isabs(name) and not can_read(Path(name))]
    sections = {"": listing, **{name: f"{name}: the sandbox does not let code read it" for name in refused[:1]}}
    room = budget_chars - sum(len(text) + 1 for text in sections.values())
    for number, path in enumerate(wanted):
        share = room // min(len(wanted) - number, 2)  # what a short one leaves goes to the next
        if share >= 60 and (text := make_visible(describe(path.rstrip("/"), share - 1))[: share - 1]):
            sections[path.rstrip("/")] = text
            room -= len(text) + 1
    if room < 0:
        sections = {}
    kinds = {
        kind for kind, suffixes in SURVEY_KINDS.items() for path in wanted if file_suffix(path) in suffixes.split()
    }
    kinds |= {"folder" for path in wanted if path.endswith("/")}
    inside = [path.rstrip("/") for path in named if not os.path.isabs(path) and can_read(workspace / path)]
    return Survey("\n".join(sections.values()), inside, kinds, sections, paths)


def mentioned_paths(task: str) -> list[str]:
    """The file-like names in a text, in order, whether or not they exist."""
    known = {*OTHER_FILE_SUFFIXES.split(), *" ".join(SURVEY_KINDS.values()).split()}
    text = re.sub(r"\b\w{2,10}://\S+|(?<![\w.+-])[\w.+-]+@[\w.-]+", " ", task[:20_000])
    text = re.sub(r"(?<=[\u3040-\u9fff])(?=[A-Za-z])|(?<=[A-Za-z])(?=[\u3040-\u9fff])", " ", text)
    quoted = r"""(?<!\w)["'`“‘]([\w~./\\][^"'`“”‘’\n,;=]{0,200}?\.\w{1,10})["'`”’]"""
    names = []
    for found in re.finditer(quoted + r"|((?:\b[A-Za-z]:(?=[\\/]))?[\w~.*?/\\+-]+)(\(?)", text):
        name = found[1] or found[2].rstrip(".?")
        stem, _, suffix = name.rpartition(".")
        is_file = stem.strip("./\\") and suffix.lower() in known and not re.fullmatch(r"[A-Z]\w+\.js", name)
        is_path = re.fullmatch(r"(~|\.\.?|[A-Za-z]:)[/\\]\w.*|/[^/]+/.+|[\w.-]+(/[\w.-]+)*/", name)
        if found[1] and (name.count(" ") > 4 or re.search(r"\.\w+ ", name)):  # a quoted sentence or command
            names += mentioned_paths(name)
        elif is_path or (is_file and not found[3]):  # console.log(...) is a call
            names.append(name)
    return list(dict.fromkeys(name.removeprefix("./") for name in names))


def files_in_question(finder: NameFinder, paths: list[str]) -> tuple[list[str], list[str]]:
    """What the task points to, and what is worth describing: one file stands for many of its kind."""
    outright = finder.by_name()
    stems = [path for path in finder.by_stem() if path.endswith("/") or len(outright) < 3]
    named = outright + [path for path in stems if not any(name.startswith(path) for name in outright)]
    named += finder.by_definition(anywhere=not named) if not any(path.endswith(".py") for path in outright) else []
    tests = [path for path in named if re.fullmatch(r"test.*\.py|.*_test\.py", base_name(path))]
    wanted = named + [module for test in tests[:2] for module in finder.imported_by(test)]
    globs, kinds = finder.by_pattern(), finder.by_kind(named)
    for group in globs + kinds:
        wanted += group[: 2 if len(group) == 2 else 1]
    named += [path for group in globs for path in group[:200]] + [group[0] for group in kinds if len(group) == 1]
    files = [path for path in paths if not path.endswith("/") and not is_clutter(path)]
    for folder in [path for path in wanted if path.endswith("/")]:
        if not any(path.startswith(folder) and path != folder for path in wanted):
            wanted += [path for path in files if path.startswith(folder)][:1]
    if not wanted and len(files) <= SURVEY_FEW_FILES:
        wanted = files
    wanted = [path for path in wanted if path in outright or not re.search(SURVEY_SECRETS, base_name(path))]
    return list(dict.fromkeys(named)), list(dict.fromkeys(wanted))


def describe_listing(paths: list[str], complete: bool, room: int) -> str:
    """Every file if they fit; else the top level, with a count for each folder and for each crowd of one kind."""
    shown = [path for path in paths if not is_clutter(path)]
    parents = {path.rstrip("/").rpartition("/")[0] + "/" for path in paths}
    names = [path for path in shown if path not in parents]
    if not names:
        return "The folder has no files." if not paths else "The folder has only hidden files."
    if not complete or len(", ".join(names[:200])) > room - 7:
        counts = Counter(path.partition("/")[0] + "/" for path in shown if "/" in path and not path.endswith("/"))
        top = [path for path in shown if "/" not in path.rstrip("/")]
        crowds = Counter(file_suffix(path) for path in top if not path.endswith("/"))
        names, more = [], "+" * (not complete)
        for path in top:
            suffix = file_suffix(path)
            if path.endswith("/"):
                names.append(f"{path} ({counts[path]}{more} files)")
            elif crowds[suffix] > 5 and suffix:
                names.append(f"{crowds[suffix]}{more} .{suffix} files like {path}")
                crowds[suffix] = -1  # said once
            elif crowds[suffix] > 0:
                names.append(path)
    text = "Files:"
    for number, name in enumerate(names):
        name = make_visible(name).replace("\n", "\\n")
        if len(text) + len(name) + 2 > room - 16 * (number + 1 < len(names)):
            return f"{text} and {len(names) - number} more" if number else f"Files: {len(names)} entries"
        text += f"{',' * bool(number)} {name}"
    return text
