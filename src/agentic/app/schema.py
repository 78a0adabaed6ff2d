"""--schema: the result as JSON that fits, by constrained decoding and then validation."""

import json
from dataclasses import replace
from typing import Any

from agentic.agents.work import Conclusion
from agentic.app.reduced_schema import reduced_schema
from agentic.base.json_schema import json_misfit
from agentic.model.backend import Message, Sampling
from agentic.model.refusals import optional_part
from agentic.model.reply import Reply
from agentic.model.transcript import Transcript
from agentic.reading.grounding import unsupported_numbers
from agentic.session.task import without_notes
from agentic.session.turn import Turn

SCHEMA_FILL = "Give that result as JSON that fits this JSON Schema, and nothing else:\n{schema}"
SCHEMA_WHOLE_OUTPUT = "The whole output:\n{output}"
SCHEMA_MISFIT = "That does not fit: {fault}. Give the corrected JSON, and nothing else."
SCHEMA_MADE_UP = "no output holds {numbers}"
SCHEMA_MADE_UP_REMEDY = ". Ask in the task for each figure that the schema needs"
SCHEMA_TRIES = 3
SCHEMA_PART = "the server's help in keeping to the schema"


def fitted(conclusion: Conclusion, text: str) -> Conclusion:
    """ASCII on one line, so that no locale or terminal filter changes it."""
    return conclusion._replace(answer=json.dumps(json.loads(text)), shown=False)


def not_fitted(conclusion: Conclusion, fault: str) -> Conclusion:
    reason = f"The result does not fit the schema: {fault}."
    return Conclusion("failed", f"{reason}\nIt was: {conclusion.answer}", reason=reason)


def as_printed(conclusion: Conclusion, schema: dict[str, Any]) -> Conclusion:
    """With no model, the answer has to fit as it is."""
    fault = json_misfit(conclusion.answer, schema)
    return not_fitted(conclusion, fault) if fault else fitted(conclusion, conclusion.answer)


def fit_to_schema(
    conclusion: Conclusion, schema: dict[str, Any], turn: Turn, transcript: Transcript, most_tokens: int
) -> Conclusion:
    stood = [run for run in turn.runs if run.kept and not run.error and any(run.code in one.code for one in turn.work)]
    printed = "\n".join(without_notes(run.output) for run in stood)  # the answer is laid out, and cut to a screen
    for text in (conclusion.answer, printed):
        if not json_misfit(text, schema):
            return fitted(conclusion, text)
    if transcript.turn and transcript.turn[-1].role == "user":
        transcript.note_reply(conclusion.answer)
    asked = SCHEMA_FILL.format(schema=json.dumps(schema, ensure_ascii=False))
    if not any(printed in message.content for message in transcript.messages):
        asked = f"{SCHEMA_WHOLE_OUTPUT.format(output=printed)}\n\n{asked}"
    request = Message("user", asked)
    transcript.make_room(transcript.tokens([request]) + transcript.window // 5)
    retry: list[Message] = []
    for number in range(SCHEMA_TRIES):
        messages = [*transcript.messages, request, *retry]
        room = max(min(most_tokens, (transcript.window - transcript.tokens(messages)) // 2), 16)
        reply = constrained_reply(transcript, messages, Sampling(room, 0.7 if number else 0, role="schema"), schema)
        text = unfenced(reply.said)
        fault = "it ran past the length limit" if reply.cut_off else json_misfit(text, schema)
        made_up = [] if fault or not turn.runs else numbers_without_source(text, [*transcript.messages, request])
        if not fault and not made_up:
            return fitted(conclusion, text)
        fault = fault or SCHEMA_MADE_UP.format(numbers=", ".join(made_up[:5]))
        retry = [Message("assistant", text[:2000]), Message("user", SCHEMA_MISFIT.format(fault=fault))]
    return not_fitted(conclusion, fault + (SCHEMA_MADE_UP_REMEDY if made_up else ""))


def constrained_reply(
    transcript: Transcript, messages: list[Message], sampling: Sampling, schema: dict[str, Any]
) -> Reply:
    """The prompt holds the schema too, so a server that refuses it is asked without."""
    with optional_part(transcript.bus, SCHEMA_PART):
        return transcript.aside(messages, replace(sampling, schema=reduced_schema(schema)))
    return transcript.aside(messages, sampling)


def unfenced(text: str) -> str:
    """A server that ignores the schema lets the model write a code block."""
    text = text.strip()
    return text.partition("\n")[2].removesuffix("```") if text.startswith("```") else text


def numbers_without_source(text: str, messages: list[Message]) -> list[str]:
    spaced = json.dumps(json.loads(text), ensure_ascii=False, separators=(" ; ", " = "))  # [1,2] is not 1,2
    return unsupported_numbers(spaced, [message.content for message in messages])
