"""The one rule for what a model may see: no file that may hold secrets or that git ignores, unless the user names it.

The worker uses it too, so it has to run on Python 3.8.
"""

from __future__ import annotations

import os
import re

from agentic.base.ignoring import IgnoreRules, outer_ignore_files, repository_top

CLUTTER_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")
SECRET_WORD = r"(?:secrets?|credentials?|passwords?|passwd|api[ _-]?keys?|private[ _-]?keys?|recovery[ _-]?codes)"
SECRET_FILES = (
    r"\.env.*|.+\.env|[._]netrc|\.(?:npmrc|pypirc|pgpass|htpasswd)|id_(?:rsa|dsa|ecdsa|ed25519)[\w-]*|tokens?\.(?:json|txt)"
    rf"|.+\.(?:pem|key|p12|pfx|ppk|jks|keystore|kdbx|ovpn|tfstate|tfvars)|{SECRET_WORD}(?:\.\w+)?"
)
CODE_FILES = r".+\.(?:py|[cm]?js|jsx|tsx?|go|rs|java|kt|rb|php|c|h|cpp|cs|swift|html|css|vue)"


def may_hold_secrets(path: str) -> bool:
    """By its name. Code such as password_reset.py is about secrets, and holds none."""
    name = path.rstrip("/").rpartition("/")[2].lower()
    if re.fullmatch(SECRET_FILES, name):
        return True
    if path.endswith("/") or re.fullmatch(CODE_FILES, name):
        return False
    return re.search(rf"{SECRET_WORD}(?![a-z])", name) is not None


class Visibility:
    """Paths are relative to `root`, with a slash after a folder. `said` is what the user has typed."""

    def __init__(self, root: str | os.PathLike[str], said: str = "") -> None:
        self._root, self._said = os.path.realpath(root), said.lower().replace("\\", "/")
        top = repository_top(self._root)
        self._prefix = os.path.join(self._root, "")[len(os.path.join(top, "")) :].replace(os.sep, "/")
        self._top = top
        self._rules: dict[str, IgnoreRules] = {}
        self._shown_folders = {"": True}

    def shows(self, path: str) -> bool:
        if self._is_named(path):
            return True
        folder, name = split_entry(path)
        if folder not in self._shown_folders:
            self._shown_folders[folder] = self.shows(folder)
        if not self._shown_folders[folder] or may_hold_secrets(name):
            return False
        if self._rules_in(folder).ignores(self._prefix + folder, name):
            ending = os.path.splitext(name)[1].lower()
            return bool(ending) and (self._says(ending) or self._says(f"*{ending}"))
        return True

    def _is_named(self, path: str) -> bool:
        """One plain word names nothing: "build a chart" is not about build/. "Secret santa" names secret_santa.csv."""
        name = split_entry(path)[1].lower()
        if not self._said or name.isalpha():
            return False
        words = re.sub(r"[_-]+", " ", os.path.splitext(name)[0]).strip()
        return self._says(name) or (" " in words and self._says(words))

    def _says(self, name: str) -> bool:
        end = r"(?!\.?\w)" if name.endswith("/") else r"(?![a-z0-9_]|[.-][a-z0-9])"
        return name in self._said and re.search(r"(?<![a-z0-9_.*-])" + re.escape(name) + end, self._said) is not None

    def _rules_in(self, folder: str) -> IgnoreRules:
        """A folder that the user chose is open, even where git ignores the whole of it."""
        if folder not in self._rules:
            place, own_file = self._prefix + folder, os.path.join(self._root, folder, ".gitignore")
            if folder:
                rules = self._rules_in(split_entry(folder)[0]).with_file(own_file, place)
                if self._is_named(folder) and rules.ignores_all_of(place):
                    rules = IgnoreRules([])
            else:
                rules = IgnoreRules([])
                for file, base in outer_ignore_files(self._root, self._top):
                    rules = rules.with_file(file, base)
                if place and rules.ignores_all_of(place):
                    rules = IgnoreRules([])
                rules = rules.with_file(own_file, place)
            self._rules[folder] = rules
        return self._rules[folder]


def split_entry(path: str) -> tuple[str, str]:
    """Its folder and its name: "a/b/c/" gives "a/b/" and "c/"."""
    cut = path.rstrip("/").rfind("/") + 1
    return path[:cut], path[cut:]
