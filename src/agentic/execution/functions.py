"""Functions that code can call but that run in our process, outside the sandbox."""

import json
import keyword
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from agentic.base.errors import AgenticError, UsageError
from agentic.base.text import one_line

MAX_RELEVANT_FUNCTIONS = 3
FUNCTION_FILLER_WORDS = "the and for with from that this into are you your use all any can please what how its not"
# The agent offers these at each step, and /tools lists them before the first.
OFFERED_FUNCTION_LINES = (
    "ask_model: ask_model(prompt, choices=None): the model's reply to a prompt, or its pick among the choices.",
    "web_search: web_search(query, max_results=5): search the web; each result has a title, a url and a text.",
)


class OutsideFunction(NamedTuple):
    name: str
    call: Callable[..., Any]
    signature: str
    doc: str
    harmless: bool = False  # a call leaves nothing behind, and its time is not the code's

    def line(self) -> str:
        summary = one_line(self.doc.strip().partition("\n\n")[0], 120)
        return self.name + one_line(self.signature, 200) + f": {summary}" * bool(summary)


class OutsideFunctions(dict[str, OutsideFunction]):
    """The added functions, by name."""

    def add(self, name: str, function: Callable[..., Any], signature: str, doc: str) -> None:
        if not name.isidentifier() or keyword.iskeyword(name) or not callable(function):
            raise UsageError(f"Cannot add {name!r} to python_exec.", "Give a Python name and a function.")
        if not signature:
            import inspect

            try:
                signature = str(inspect.signature(function))
            except ValueError:
                signature = "(...)"
        signature = signature.removeprefix(f"{name}(") if signature.startswith(f"{name}(") else signature
        signature = signature if signature.startswith("(") else f"({signature.removesuffix(')')})"
        self[name] = OutsideFunction(name, function, signature, doc or function.__doc__ or "")

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Carry out a call from the worker. Whatever goes wrong becomes an error in the calling code."""
        try:
            value = self[request["call"]].call(*request["args"], **request["kwargs"])
            return {"answers": request["number"], "value": json.loads(json.dumps(value))}
        except AgenticError as error:
            return {"answers": request.get("number"), "error": str(error)}
        except Exception as error:
            return {"answers": request.get("number"), "error": f"{type(error).__name__}: {error}"}

    def relevant(self, query: str) -> list[str]:
        """Those that share words with the query. A rare word counts for more, and one in the name double."""
        wanted = function_keywords(query) if self else set()
        shared = {name: wanted & function_keywords(function.line()) for name, function in self.items()}
        rarity = {word: 1 / sum(word in words for words in shared.values()) for word in set().union(*shared.values())}
        scores = {
            name: sum(rarity[word] * (1 + (word in function_keywords(name))) for word in words) + 10 * (name in query)
            for name, words in shared.items()
        }
        best = sorted(scores, key=lambda name: -scores[name])[:MAX_RELEVANT_FUNCTIONS]
        return [self[name].line() for name in best if scores[name]]


def function_keywords(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{3,}", re.sub("(?<=[a-z])(?=[A-Z])", " ", text[:2000]).lower())
    return {word.removesuffix("s")[:6] for word in set(words) - set(FUNCTION_FILLER_WORDS.split())}
