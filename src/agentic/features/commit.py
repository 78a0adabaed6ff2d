"""The message that the model proposes for a commit."""

from agentic.app.agent import Agent
from agentic.base.errors import ModelError
from agentic.base.text import head_and_tail, one_line
from agentic.model.labels import object_schema
from agentic.model.reply import fenced

COMMIT_DIFF_CHARS = 1500
PROPOSE_COMMIT = (
    "{diff}\nWrite a short imperative git commit subject for the changes to {files}.{style}\nReply as JSON."
)
COMMIT_SCHEMA = object_schema(subject={"type": "string"})


def propose_commit_message(agent: Agent, paths: list[str], spans: list[tuple[str, str]], earlier: list[str]) -> str:
    """It is asked at the end of the conversation, which says why the change was made."""
    agent.wake()
    transcript = agent.transcript
    transcript.rebase(agent.memory.history())
    diff = fenced(head_and_tail(agent.checkpoints.diff_spans(spans), COMMIT_DIFF_CHARS), "diff")
    style = f" Earlier ones: {one_line('; '.join(earlier), 200)}" if earlier else ""
    question = PROPOSE_COMMIT.format(diff=diff, files=one_line(", ".join(paths), 200), style=style)
    if not (subject := one_line(str(transcript.branch_json(question, COMMIT_SCHEMA, 50).get("subject") or ""), 100)):
        raise ModelError("The model proposed no message.", "Give one: /commit MESSAGE.")
    return subject
