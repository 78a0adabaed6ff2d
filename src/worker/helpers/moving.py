"""Moving, copying, renaming and deleting many files. Moves are made all or none, and never over another file."""

from __future__ import annotations

import os
import pathlib
import re
import shutil
from collections.abc import Callable
from typing import Any

from agentic.base.paths import free_name, stored_spelling
from agentic.base.text import count_of
from worker.run.facts import note_fact
from worker.text.listing import files_matching, is_pattern
from worker.text.reading import helper_path

MAX_PRINTED_MOVES = 20


def move_files(pattern_or_paths: Any, folder: Any) -> list[str]:
    """move_files(pattern_or_paths, folder): move files, such as "*.jpg", into a folder, which is made if need be."""
    return transfer_files(pairs_into_folder(pattern_or_paths, folder), "moved")


def copy_files(pattern_or_paths: Any, folder: Any) -> list[str]:
    """copy_files(pattern_or_paths, folder): copy files, such as "*.jpg", into a folder, which is made if need be."""
    return transfer_files(pairs_into_folder(pattern_or_paths, folder), "copied")


def delete_files(*patterns_or_paths: Any) -> list[str]:
    """delete_files(pattern_or_paths): delete files, such as "**/*.tmp", or a folder with all that it holds."""
    wanted = [
        one for given in patterns_or_paths for one in (given if isinstance(given, (list, tuple, set)) else [given])
    ]
    paths = chosen_files(wanted)
    if any(os.path.join(os.getcwd(), "").startswith(os.path.join(real_entry(path), "")) for path in paths):
        raise ValueError("that is the working folder itself, so nothing was changed")
    for path in paths:
        remove_entry(path)
    return paths


def rename_files(pattern_or_paths: Any, new_name: Any = None) -> list[str]:
    """rename_files(pattern_or_paths, new_name): rename by a function of the old name; or rename_files({old: new})."""
    if callable(new_name):
        pairs = [(path, name_by_function(path, new_name)) for path in chosen_files(pattern_or_paths)]
    elif hasattr(new_name, "items") or hasattr(pattern_or_paths, "items"):
        mapping, folder = pattern_or_paths, "."
        if hasattr(new_name, "items"):
            mapping = new_name
            if isinstance(pattern_or_paths, (str, os.PathLike)) and os.path.isdir(pattern_or_paths):
                folder = helper_path(pattern_or_paths)
        olds = {os.path.join(folder, helper_path(old)): new for old, new in mapping.items()}
        pairs = [(path, renamed_path(path, new)) for old, new in olds.items() for path in chosen_files(old)]
    elif isinstance(new_name, (str, os.PathLike)) and not re.search(r"[*?]|\{\w*(:.*)?\}", helper_path(new_name)):
        pairs = [(path, renamed_path(path, new_name)) for path in chosen_files(pattern_or_paths)]
    else:
        raise TypeError(
            'new_name is a function of the old name, as in rename_files("*.txt", lambda name: name.lower())'
        )
    if not pairs:
        raise FileNotFoundError("no files were given, so nothing was changed")
    return transfer_files(pairs, "renamed")


class OldName(str):
    """A file's name. It also has what its Path has, such as .stem and .stat(), since code takes it for either."""

    path: pathlib.Path

    def __getattr__(self, attribute: str) -> Any:
        if attribute == "path":
            raise AttributeError(attribute)
        return getattr(self.path, attribute)


def old_name(path: str) -> OldName:
    name = OldName(os.path.basename(path))
    name.path = pathlib.Path(path)
    return name


def name_by_function(path: str, function: Callable[[str], Any]) -> str:
    new = function(old_name(path))
    return path if new is None else renamed_path(path, new)


def renamed_path(path: str, new: Any) -> str:
    """A bare name stays in the file's folder."""
    if not isinstance(new, (str, os.PathLike)) or not os.path.basename(new).strip(". "):
        raise ValueError(f"{new!r} is no name for {path}, so nothing was changed")
    new = os.fspath(new)
    return str(os.path.normpath(new if os.path.dirname(new) else os.path.join(os.path.dirname(path), new)))


def chosen_files(wanted: Any) -> list[str]:
    """From names and patterns. Each name has to exist; of several patterns, one has to match."""
    single = isinstance(wanted, (str, bytes, os.PathLike))
    texts = [helper_path(item) for item in ([wanted] if single else wanted)]
    paths: list[str] = []
    for text in texts:
        if is_pattern(text):
            paths += files_matching(".", text)
        elif os.path.lexists(text):
            paths.append(os.path.normpath(text))
        else:
            raise FileNotFoundError(f"there is no {text}, so nothing was changed")
    if not texts:
        raise FileNotFoundError("no files were given, so nothing was changed")
    if not paths:
        deeper = [path for text in texts for path in files_matching(".", text, deep=True)]
        hint = f'. A subfolder has {deeper[0]}: begin the pattern with "**/" to take it' if deeper else ""
        raise FileNotFoundError(f"no file matches {', '.join(texts)}, so nothing was changed{hint}")
    return list(dict.fromkeys(paths))


def pairs_into_folder(wanted: Any, folder: Any) -> list[tuple[str, str]]:
    """`folder` may be a function of each file's name."""
    paths = chosen_files(wanted)
    if callable(folder):
        places = ((path, folder(old_name(path))) for path in paths)
        return [pair for path, place in places if place for pair in pairs_into_folder(path, str(place))]
    folder = helper_path(folder)
    suffix = os.path.splitext(folder)[1].lower()
    if suffix and not os.path.isdir(folder) and all(path.lower().endswith(suffix) for path in paths):
        return [(path, os.path.normpath(folder)) for path in paths]  # a file's name, as cp and mv take one
    return [(path, os.path.normpath(os.path.join(folder, os.path.basename(path)))) for path in paths]


def real_entry(path: str) -> str:
    """The absolute path. A link is itself, and not what it points to."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.join(os.path.realpath(folder), name)


def transfer_files(pairs: list[tuple[str, str]], verb: str) -> list[str]:
    """Carry out the pairs (from, to), and report them. Returns the new paths."""
    entries = {real_entry(old): (old, new) for old, new in pairs if real_entry(old) != real_entry(new)}
    pairs = list(entries.values())
    if not pairs:
        print(f"Nothing was {verb}: each file has that name and place already.")
        return []
    refuse_clashes(pairs, leaving=set() if verb == "copied" else set(entries))
    facts = [[entry, real_entry(new)] for entry, (_, new) in entries.items()]
    transfer = Transfer()
    try:
        if verb == "copied":
            transfer.copy_all(pairs)
        else:
            transfer.move_all(pairs)
    except BaseException:
        transfer.take_back()
        raise
    note_fact("moved", pairs=facts, verb=verb)
    print(f"{verb.capitalize()} {count_of(len(pairs), 'file')}:")
    for old, new in pairs[:MAX_PRINTED_MOVES]:
        print(f"{old} -> {new}")
    if len(pairs) > MAX_PRINTED_MOVES:
        print(f"and {len(pairs) - MAX_PRINTED_MOVES:,} more")
    return [new for _, new in pairs]


def refuse_clashes(pairs: list[tuple[str, str]], leaving: set[str]) -> None:
    """`leaving` are the entries whose names become free."""
    taken: dict[str, str] = {}
    for old, new in pairs:
        target = real_entry(stored_spelling(new))
        if target in taken:
            raise FileExistsError(f"{taken[target]} and {old} would both become {new}, so nothing was changed")
        if target.startswith(real_entry(old) + os.sep) and os.path.isdir(old):
            raise ValueError(f'the folder {old} cannot go into itself. For its files, use "{old}/*"')
        if os.path.lexists(target) and target not in leaving and not (leaving and differs_in_case(old, new)):
            raise FileExistsError(f"{new} exists already and {old} would replace it, so nothing was changed")
        taken[target] = old


def differs_in_case(old: str, new: str) -> bool:
    """Whether both are names of one entry, on a file system that ignores case."""
    folder, name = os.path.split(real_entry(new))
    return real_entry(old).lower() == real_entry(new).lower() and name not in os.listdir(folder)


class Transfer:
    """Each step is recorded with the call that takes it back."""

    def __init__(self) -> None:
        self.undoing: list[tuple[Any, ...]] = []

    def move_all(self, pairs: list[tuple[str, str]]) -> None:
        """A file whose name is wanted, for another file or for a folder, steps aside first."""
        wanted = {real_entry(new).lower() for _, new in pairs}
        wanted |= {os.path.dirname(entry) for entry in wanted}
        ready: list[tuple[str, str]] = []
        for old, new in pairs:
            source = old
            if real_entry(old).lower() in wanted:
                source = free_name(os.path.join(os.path.dirname(old), f"moving-{len(ready)}"))
                self.move(old, source)
            ready.append((source, new))
        for source, new in ready:
            self.move(source, new)

    def move(self, old: str, new: str) -> None:
        self.make_room(new)
        if os.lstat(old).st_dev == os.stat(os.path.dirname(new) or ".").st_dev:
            os.rename(old, new)
            self.undoing.append((os.rename, new, old))
        else:
            self.copy_all([(old, new)])
            self.undoing[-1] = (restore_from_copy, new, old)
            remove_entry(old)

    def copy_all(self, pairs: list[tuple[str, str]]) -> None:
        for old, new in pairs:
            self.make_room(new)
            self.undoing.append((remove_entry, new))  # a copy that is cut short goes too
            copy_entry(old, new)

    def make_room(self, path: str) -> None:
        if os.path.lexists(path):  # where case is ignored, two new names may be the same
            raise FileExistsError(f"{path} exists already, so nothing was changed")
        folder = os.path.dirname(path)
        if folder and not os.path.isdir(folder):
            self.make_room(folder)
            os.mkdir(folder)
            self.undoing.append((os.rmdir, folder))

    def take_back(self) -> None:
        for function, *arguments in reversed(self.undoing):
            function(*arguments)


def copy_entry(old: str, new: str) -> None:
    if os.path.isdir(old) and not os.path.islink(old):
        shutil.copytree(old, new, symlinks=True)
    else:
        shutil.copy2(old, new, follow_symlinks=False)


def remove_entry(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)


def restore_from_copy(copy: str, original: str) -> None:
    if os.path.isdir(copy) and not os.path.islink(copy):  # part of it may have been removed

        def copy_missing(source: str, target: str) -> object:
            return os.path.lexists(target) or shutil.copy2(source, target)

        shutil.copytree(copy, original, symlinks=True, copy_function=copy_missing, dirs_exist_ok=True)
    elif not os.path.lexists(original):
        copy_entry(copy, original)
    remove_entry(copy)
