"""The rules of .gitignore files."""

import contextlib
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
        glob = line.removeprefix("!")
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
        endings = "|".join(name.removeprefix(ANY_NAME) for name in names if name.startswith(ANY_NAME)) or "(?!)"
        others = "|".join(name for name in names if not name.startswith(ANY_NAME)) or "(?!)"
        self._names = re.compile(f"{ANY_NAME}(?:{endings})|{others}")
        self._paths = re.compile("|".join(rule.pattern for rule in rules if not rule.on_name) or "(?!)")

    def with_file(self, text: str, folder: str) -> "IgnoreRules":
        return IgnoreRules(self._rules + ignore_rules(text, folder))

    def ignores(self, folder: str, name: str) -> bool:
        if not (self._names.fullmatch(name) or self._paths.fullmatch(folder + name)):
            return False
        rules = reversed(self._rules)
        return next(
            rule.ignores for rule in rules if re.fullmatch(rule.pattern, name if rule.on_name else folder + name)
        )
