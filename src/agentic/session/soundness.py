"""What can be trusted of a stored record, which a hand or another program may have changed."""

import functools
import types
from collections.abc import Callable
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from agentic.session.journal import Record
from agentic.session.task import Task
from agentic.session.turn import Turn

# For each type of record: its class, and the fields without which it says nothing.
TYPED_RECORDS: dict[str, tuple[type[Turn] | type[Task], tuple[str, ...]]] = {
    "turn": (Turn, ("type", "number", "query")),
    "task": (Task, ("type", "id", "goal", "status", "steps", "runs", "running")),
}
MAX_STORED_INTEGER = 2**63 - 1  # SQLite's


def has_type(value: object, hint: Any) -> bool:
    """Whether a value is what an annotation says. A list passes for a tuple, since JSON has none."""
    return type_test(hint)(value)


@functools.cache
def type_test(hint: Any) -> Callable[[Any], bool]:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in (Any, object):
        return lambda value: True
    if origin is Literal:
        return lambda value: value in arguments
    if origin:
        return container_test(origin, [type_test(argument) for argument in arguments if argument is not ...])
    if hint in (int, float):
        return lambda value: isinstance(value, int | hint) and abs(value) <= MAX_STORED_INTEGER
    fields = [(name, type_test(field_hint)) for name, field_hint in get_type_hints(hint).items()]
    return lambda value: isinstance(value, hint) and all(test(getattr(value, name)) for name, test in fields)


def container_test(origin: Any, tests: list[Callable[[Any], bool]]) -> Callable[[Any], bool]:
    if origin in (Union, types.UnionType):
        return lambda value: any(test(value) for test in tests)
    if origin is dict:
        return lambda value: isinstance(value, dict) and all(map(tests[1], value.values()))
    if len(tests) > 1:  # a tuple of fixed length
        return lambda value: (
            isinstance(value, list | tuple)
            and len(value) == len(tests)
            and all(test(item) for test, item in zip(tests, value, strict=True))
        )
    return lambda value: isinstance(value, list | tuple | set | frozenset) and all(map(tests[0], value))


def is_sound(record: Record) -> bool:
    kind, essential = TYPED_RECORDS[record["type"]]
    try:
        typed = all(key in record for key in essential) and has_type(kind.from_record(record), kind)
    except (TypeError, ValueError, LookupError, AttributeError):
        return False
    return typed and (kind is not Turn or record["number"] > 0)


def sound_part(record: Record) -> Record | None:
    """A turn or a task less its ill-typed fields, or None if it cannot do without them. Other records pass."""
    if record["type"] not in TYPED_RECORDS or is_sound(record):
        return record
    core = {key: record[key] for key in TYPED_RECORDS[record["type"]][1] if key in record}
    if not is_sound(core):
        return None
    return {key: value for key, value in record.items() if is_sound({**core, key: value})}
