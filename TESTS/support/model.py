"""A scripted model that plays its part in a whole task, however many attempts that takes."""

import json
import re

from support.program import python_block

LABELS = {"talk": "chat", "answer": "read", "change": "write"}
ASKS_FOR_WORDS = r"without code\.$|go on with code\.$|using only the output above\.$"
AGREEMENT = {"AGENTIC_CHAT_WITHOUT": ""}  # as users run it; a Program otherwise leaves out the second attempt


def states(server, kind, asked=None, follows=False, **fields):
    """Side questions get this Contract, these verdicts, and these fields where their schema has them."""
    verdicts = {True: ["wanted", "repair"], False: ["unwanted", "other"]}.get(asked, [])
    labels = [LABELS.get(kind), *verdicts, "same" if follows else "new"]

    def side(body):
        if body.choices:
            return json.dumps(next((label for label in labels if label in body.choices), ""))
        return json.dumps({name: value for name, value in fields.items() if name in body.schema["properties"]})

    server.side = side


def plays(server, kind, *codes, words="Done.", **fields):
    """Each request for code gets the next of `codes`, and the last again; each request for words gets `words`."""
    states(server, kind, **fields)
    left = list(codes)

    def respond(body):
        if body.is_side:
            return None
        if re.search(ASKS_FOR_WORDS, last_asked(body)):
            return words(body) if callable(words) else words
        code = left.pop(0) if len(left) > 1 else left[0]
        return python_block(code) if isinstance(code, str) and "```" not in code else code

    server.respond = respond


def last_asked(body):
    return [message["content"] for message in body["messages"] if message["role"] == "user"][-1]


def last_output(body):
    """Words that repeat what the code printed."""
    return "It is " + last_asked(body).partition("Output:\n")[2].partition("\n")[0] + "."


def replies_asked(server):
    """The requests that are no side question."""
    return [body for body in server.chats if not body.is_side]
