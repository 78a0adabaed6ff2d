"""A scripted model that plays its part in a whole task. It goes by the role that is asking, and never by wording."""

import json

from agentic.agents.aids import fronts
from support.program import python_block

# The Orchestrator's reply is a verb and a file. These files are in no workspace, so only their format counts.
VERBS = {"talk": "chat", "answer": "read", "change": "write"}
FORMATS = {"table": "some.csv", "text": "some.txt", "code": "some.py"}
OWN_VERBS = {("answer", "files"): "list", ("change", "files"): "move", ("answer", "none"): "calc"}
EXAMPLE_TURNS = {
    text
    for front in vars(fronts).values()
    if isinstance(front, fronts.Front)
    for exchange in front.exchanges
    for text in exchange
}


def sql_block(sql):
    return f"```sql\n{sql}\n```"


def states(server, kind, subject="", file="", follows=False, asked=None, parts=(), labels=(), kinds=(), **fields):
    """Side questions get this Intent, these `labels` where they are on offer, and these fields of their schema.

    `asked` says whether a loss was wanted and a repair asked for. `parts` are the Planner's steps for any message.
    `follows` says whether a message goes on with a paused task. `kinds` maps a message or a part to another kind.
    """
    verdicts = [
        *labels,
        "same" if follows else "new",
        *{True: ["wanted", "repair"], False: ["unwanted", "other"]}.get(asked, []),
    ]

    def side(body):
        if body.role == "orchestrator":
            its_kind = dict(kinds).get(classified(body), kind)
            verb = "graph" if subject == "chart" else OWN_VERBS.get((its_kind, subject), VERBS.get(its_kind, ""))
            return f"{verb} {file or FORMATS.get(subject, '')}{', then read' if parts else ''}"
        if body.role == "planner":
            return "\n".join(f"{number}. {part}" for number, part in enumerate(parts, 1))
        if body.role == "columns":
            return fields.get("needed_column", "")
        if body.choices:
            return json.dumps(next((label for label in verdicts if label in body.choices), ""))
        return json.dumps({name: value for name, value in fields.items() if name in body.schema["properties"]})

    server.side = side


def plays(server, kind, *codes, checks=(), words="Done.", **intent):
    """The Coder gets the next of `codes`, and the last again. Each check gets the next of `checks`, or else agrees.

    A model that may look around gets `words` once it has been shown a run that ended cleanly.
    """
    states(server, kind, **intent)
    left, checking, given = list(codes), list(checks), []

    def respond(body):
        if body.role.startswith("checker"):
            return as_reply(checking.pop(0) if checking else given[-1])
        if not body.role.startswith("coder"):
            return None
        if body.role.endswith("/closing"):
            return words(body) if callable(words) else words
        given.append(left.pop(0) if len(left) > 1 else left[0])
        return as_reply(given[-1])

    server.respond = respond


def as_reply(code):
    return python_block(code) if isinstance(code, str) and "```" not in code else code


def classified(body):
    """The message that the Orchestrator is asked about."""
    return body["messages"][-1]["content"].rpartition("\n- ")[2].removesuffix("\n=>")


def last_asked(body):
    return [message["content"] for message in body["messages"] if message["role"] == "user"][-1]


def replies_asked(server, role="coder"):
    return [body for body in server.chats if body.role.startswith(role)]


def shown_to_coder(server, number=-1):
    """All of one request for code, less its fixed front."""
    said = (message["content"] for message in replies_asked(server)[number]["messages"][1:])
    return "\n".join(text for text in said if text not in EXAMPLE_TURNS)
