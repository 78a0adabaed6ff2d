"""The words of /run, FILE and INPUT=NEW, and the task with its inputs set to them."""

import ast
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from agentic.base.errors import UsageError
from agentic.base.text import one_line
from agentic.features.kept.store import KeptTask
from agentic.features.kept.values import (
    NUMBER_VALUE,
    SQL_TEXT,
    CodeValue,
    change_values,
    code_values,
    is_table_of,
    value_name,
)

FIXED_DATE = r"(?<![\w-])(?:19|20)\d\d-[01]\d(?:-[0-3]\d)?(?!\d)"
PLAIN_VALUE = r"(?!-)(?!.*--)[\w./-]+"
STARTS_INTERPRETER = r"\b(system|popen|get\w*output|eval|exec)\(|shell=True|'-\w?[ce]'|\.query\("


def builds_code(tree: ast.Module) -> bool:
    """Whether its texts may end up in a shell, an interpreter, or a query that is put together as it runs."""
    joined = (node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Attribute))
    texts = (ast.unparse(node) for node in joined if getattr(node, "attr", "format") == "format")
    builds_query = any(re.search(rf"{SQL_TEXT}|\b(WHERE|AND)\s", text) for text in texts)
    return builds_query or bool(re.search(STARTS_INTERPRETER, ast.unparse(tree)))


def whole_word(text: str) -> str:
    """A pattern. A short number counts only on its own, as in "Top 5", and not as part of a date or a name."""
    if re.fullmatch(NUMBER_VALUE, text) and len(text) < 4:
        return rf"(?<!\S){re.escape(text)}(?![.,:/-]?\w)"
    before = r"(?<![^\W_])" if text[0].isalnum() else ""
    return before + re.escape(text) + (r"(?![^\W_])" if text[-1].isalnum() else "")


def fixed_dates(task: KeptTask) -> list[str]:
    """Those that the model wrote and the user did not. Next month's file would have no such rows."""
    texts = " ".join(value.text for value in code_values(task.tree()) if value.text not in task.files())
    return [date for date in dict.fromkeys(re.findall(FIXED_DATE, texts)) if date not in task.request]


def named_inputs(task: KeptTask) -> list[str]:
    """Its files, and as NAME=VALUE those of its values that come from the request, or are dates."""
    named = [
        f"{value.name}={value.text}"
        for value in code_values(task.tree())
        if value.name and value.kind != "table" and value.text not in task.files() and (text := value.text.strip("%"))
        if re.search(whole_word(text), task.request, re.IGNORECASE) or re.match(FIXED_DATE, text)
    ]
    return [*task.inputs, *dict.fromkeys(named)]


class NewInputs:
    """A text changes wherever the code has it as a word. A number changes only under one name."""

    def __init__(self, task: KeptTask, words: Sequence[str]) -> None:
        self._task, self._values = task, code_values(task.tree())
        self._texts: dict[str, str] = {}
        self._numbers: dict[CodeValue, str] = {}
        self._builds_code = builds_code(task.tree())
        for word in words:
            old, equals, new = word.partition("=")
            if not equals and old:
                self._set_file(old)
            elif old and new:
                self._set(old, new)
            else:
                raise UsageError(f"{word[:60]!r} is not FILE or INPUT=NEW.", self._listing())

    def _listing(self) -> str:
        inputs = named_inputs(self._task)
        return (
            f"Its inputs: {one_line(', '.join(inputs), 300)}." if inputs else f"/keep edit {self._task.name} shows it."
        )

    def _set_file(self, new: str) -> None:
        """An output that is named after the input follows it, or June's report would replace May's."""
        task, files = self._task, self._task.sources()
        if len(files) != 1:
            remedy = f"Say which is replaced: {files[0]}={new}" if files else self._listing()
            raise UsageError(f"{task.name} reads {one_line(' and '.join(files), 300) or 'no file by name'}.", remedy)
        self._set_text(files[0], new)
        for path in map(PurePath, set(task.checked("writes")) - set(task.inputs)):
            stem = PurePath(new).stem.join(re.split(whole_word(PurePath(files[0]).stem), path.stem))
            if stem != path.stem:
                self._texts.setdefault(path.as_posix(), path.with_stem(stem).as_posix())

    def _set(self, key: str, new: str) -> None:
        """`key` is an input's name, or its present value."""
        values = [value for value in self._values if value.kind != "table"]
        named = {value for value in values if value.name and value.name.lower() == value_name(key).lower()}
        olds = sorted({value.text.strip("%") or value.text for value in named}) or [key]
        if len(olds) > 1 or not olds[0]:
            raise UsageError(
                f"{key} stands for {' and '.join(map(repr, olds[:5]))}.", f"Write OLD={new}, with one of those."
            )
        numbers = [value for value in named or values if value.kind == "number" and value.text == olds[0]]
        names = sorted({value.name for value in numbers})
        if len(numbers) > 1 and (len(names) > 1 or not names[0]):
            remedy = f"Write {names[-1]}={new}" if names[-1] else f"Give it a variable: /keep edit {self._task.name}"
            raise UsageError(f"{key} has several meanings in the code.", remedy)
        if numbers and not (re.fullmatch(NUMBER_VALUE, new) and len(new) < 50):
            raise UsageError(f"{key} is a number in the code, and {one_line(new, 60)!r} is not.", "Give a number.")
        texts = [*self._task.files(), *(value.text for value in values if value.kind != "number")]
        if not numbers and not any(re.search(whole_word(olds[0]), text) for text in texts):
            raise UsageError(f"{self._task.name} has no input {one_line(key, 60)!r}.", self._listing())
        self._numbers.update(dict.fromkeys(numbers, new))
        if (
            re.search(r"\.(lower|casefold)\(\)|LOWER\(", self._task.code)
            and named
            and re.fullmatch(r"[^A-Z.]+", olds[0])
        ):
            new = new.lower()  # the code compares in lower case
        self._set_text(olds[0], new)

    def _set_text(self, old: str, new: str) -> None:
        if self._texts.setdefault(old, new) != new:
            raise UsageError(f"{old} is given two values.", "Leave one out.")

    def _in_text(self, text: str, is_code: bool = False, is_pattern: bool = False) -> str:
        """All at once, so that two values can change places."""

        def spelled(found: re.Match[str]) -> str:
            new = self._texts[found[0]]
            if is_code and not re.fullmatch(PLAIN_VALUE, new):
                cause = f"{one_line(new, 60)!r} could be taken for code, as this task builds a command or a query."
                raise UsageError(cause, "Use a value of letters, digits and _ . / -, or edit the kept file.")
            return re.escape(new) if is_pattern else new

        olds = sorted(self._texts, key=len, reverse=True)
        if text in self._task.inputs:  # one input is no part of another
            olds = [old for old in olds if old == text or old not in self._task.inputs]
        return re.sub("|".join(map(whole_word, olds)), spelled, text) if olds else text

    def _changed(self, value: CodeValue) -> str:
        if value.kind == "number":
            return self._numbers.get(value, value.text)
        if value.kind != "table":
            return self._in_text(value.text, self._builds_code and value.kind != "sql text", value.kind == "pattern")
        for path in self._task.files():
            is_database = path.endswith((".db", ".sqlite", ".sqlite3"))  # its tables keep their names
            if is_table_of(value.text, path) and not is_database and (new := self._in_text(path)) != path:
                return self._in_text(path, self._builds_code) if os.path.splitext(new)[1] else f"./{new}"
        return value.text

    def task(self) -> KeptTask:
        task, tree = self._task, self._task.tree()
        change_values(tree, self._changed)
        try:
            code = ast.unparse(tree) if self._texts else task.code
        except ValueError:  # before Python 3.12, as for a backslash inside the braces of an f-string
            raise UsageError("That value cannot be written where the code has it.", f"/keep edit {task.name}") from None
        return replace(
            task,
            request=self._in_text(task.request),
            code=code,
            inputs={self._in_text(path): shape for path, shape in task.inputs.items()},
            checks=[(kind, self._in_text(value, is_code=kind == "until")) for kind, value in task.checks],
            readings={self._in_text(path): chosen for path, chosen in task.readings.items()},
        )

    def stale_dates(self) -> list[str]:
        """The fixed dates that stay, though a file is another."""
        if all(self._in_text(path) == path for path in self._task.inputs):
            return []
        return [
            date for date in fixed_dates(self._task) if not any(re.search(whole_word(old), date) for old in self._texts)
        ]
