"""The rules of .gitignore files. The worker uses them too, so this has to run on Python 3.8."""

from __future__ import annotations

import contextlib
import os
import re
from typing import NamedTuple

ANY_NAME = "[^/]*"


class IgnoreRule(NamedTuple):
    pattern: str  # for a name, or for a path from the workspace's top; a folder's ends in a slash
    on_name: bool
    ignores: bool  # False for a rule that begins with "!"


def ignore_rules(text: str, folder: str) -> list[IgnoreRule]:
    """Those of one file, which stands in `folder` ("" or "src/")."""
    rules = []
    for line in text.split("\n"):
        line = line.rstrip(" ") + (" " if line.rstrip(" ").endswith("\\") and line.endswith(" ") else "")
        glob = line[1:] if line.startswith("!") else line
        if not glob.strip("/") or line.startswith("#") or glob.count("*") > 8:  # more could take ages to match
            continue
        on_name = "/" not in glob.rstrip("/")
        pattern = glob_pattern(glob.strip("/")) + ("/" if glob.endswith("/") else "/?")
        with contextlib.suppress(re.error):  # a range that runs backwards, which git matches with nothing
            re.compile(pattern)
            rules.append(IgnoreRule(pattern if on_name else re.escape(folder) + pattern, on_name, line == glob))
    return rules


def glob_pattern(glob: str) -> str:
    pattern = ""
    for found in re.finditer(r"(?<![^/])(\*\*/|\*\*$)|\[([!^]?)([^]/]+)]|\\(.)|(\*+)|(.)", glob):
        deep, negated, members, escaped, star, other = found.groups()
        if deep:
            pattern += "(?:.*/)?" if deep.endswith("/") else ".+"
        elif members:
            pattern += f"[{'^/' if negated else ''}{'-'.join(map(re.escape, members.split('-')))}]"
        else:
            pattern += ANY_NAME if star else "[^/]" if other == "?" else re.escape(escaped or other)
    return f"{pattern}(?<=[^/])"


class IgnoreRules:
    """All that hold in one folder. The last that matches decides."""

    def __init__(self, rules: list[IgnoreRule]) -> None:
        self._rules = rules
        # Most files match none, which two expressions tell faster than hundreds.
        names = [rule.pattern for rule in rules if rule.on_name]
        endings = "|".join(name[len(ANY_NAME) :] for name in names if name.startswith(ANY_NAME)) or "(?!)"
        others = "|".join(name for name in names if not name.startswith(ANY_NAME)) or "(?!)"
        self._names = re.compile(f"{ANY_NAME}(?:{endings})|{others}")
        self._paths = re.compile("|".join(rule.pattern for rule in rules if not rule.on_name) or "(?!)")

    def with_file(self, file: str, folder: str) -> IgnoreRules:
        text = settings_text(file)
        return IgnoreRules(self._rules + ignore_rules(text, folder)) if text else self

    def ignores_all_of(self, folder: str) -> bool:
        """Whether it ignores the folder, one above it, or a file in it whatever its name."""
        names = [*re.findall("[^/]+/", folder), "\0"]
        return any(self.ignores("".join(names[:depth]), name) for depth, name in enumerate(names))

    def ignores(self, folder: str, name: str) -> bool:
        if not (self._names.fullmatch(name) or self._paths.fullmatch(folder + name)):
            return False
        rules = reversed(self._rules)
        return next(
            rule.ignores for rule in rules if re.fullmatch(rule.pattern, name if rule.on_name else folder + name)
        )


def settings_text(file: str) -> str:
    """Empty unless it is a regular file that can be read."""
    if os.path.isfile(file):
        with contextlib.suppress(OSError), open(file, encoding="utf-8-sig", errors="surrogateescape") as source:
            return source.read(1_000_000)
    return ""


def repository_top(folder: str) -> str:
    """The top of the git repository that holds a folder, or else the folder."""
    place = folder
    while not os.path.exists(os.path.join(place, ".git")):
        if place == os.path.dirname(place):
            return folder
        place = os.path.dirname(place)
    return place


def outer_ignore_files(folder: str, top: str) -> list[tuple[str, str]]:
    """The files that rule a folder from outside, the weakest first, each with the folder that it stands for."""
    if not os.path.exists(os.path.join(top, ".git")):
        return []
    settings = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    configs = (os.path.join(settings, "config"), os.path.expanduser("~/.gitconfig"), os.path.join(top, ".git/config"))
    chosen = re.findall(r'(?im)^\s*excludesfile\s*=\s*"?([^"\n]*[^"\s])', "\n".join(map(settings_text, configs)))
    personal = os.path.expanduser(chosen[-1]) if chosen else os.path.join(settings, "ignore")
    files = [(personal, ""), (os.path.join(top, ".git/info/exclude"), "")]
    base = ""
    for name in filter(None, folder[len(top) :].split(os.sep)):
        files.append((os.path.join(top, base, ".gitignore"), base))
        base += f"{name}/"
    return files
