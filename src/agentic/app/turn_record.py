"""One turn from start to end: whatever happens in it, it is journalled and ends with an `answer` event."""

import time
from collections.abc import Callable
from typing import Any, Literal

from agentic.agents.answer import NEXT_STEP
from agentic.agents.checks.until import until_passed
from agentic.agents.prompts import TURN_ENDED_EARLY
from agentic.agents.turn import TurnWork
from agentic.agents.work import Conclusion
from agentic.app.open_session import OpenSession
from agentic.app.schema import fit_to_schema
from agentic.base.config import Config
from agentic.base.errors import AgenticError, ModelUnavailable, Stopped, StorageError, UsageError
from agentic.base.events import EventBus
from agentic.base.text import head_and_tail
from agentic.memory.asking.model import MemoryModel
from agentic.model.transcript import ModelUsage, Transcript
from agentic.session.board import task_context
from agentic.session.plan_file import checklist_line
from agentic.session.task import Task, TaskPaused
from agentic.session.turn import Turn

NOT_RESUMABLE = "With --ephemeral it cannot be resumed. Run it again, with any answer or flag that it needs."


def ended_early(task: Task | None, status: Literal["paused", "failed"], reason: str) -> Conclusion:
    reason = reason.rstrip(".")
    lines = [f"Paused: {reason}." if status == "paused" else f"I could not finish this. {reason}."]
    if task:
        task.status, task.reason = status, reason
        lines += [f"{checklist_line(step)}: {step.result}".removesuffix(": ") for step in task.steps if task.planned]
        if task.runs and (output := task.runs[-1].output.strip()):
            lines.append(f"Last output:\n{head_and_tail(output, 600)}")
        lines.append(f"/resume {task.id} goes on with it." if status == "paused" else NEXT_STEP)
    return Conclusion(status, "\n".join(lines), reason=reason)


def held_to_until(conclusion: Conclusion, task: Task | None, turn: Turn) -> Conclusion:
    """Whatever way the task took, it is done only if the user's command has passed."""
    if not (task and task.until and task.status == conclusion.status == "done"):
        return conclusion
    if until_passed(turn, task.until):
        return conclusion._replace(checked="tests")
    return ended_early(task, "failed", f"`{task.until}` has not passed")


def save_turn(turn: Turn, task: Task | None, opened: OpenSession, config: Config) -> None:
    """A turn that cannot be saved is paused, and says so."""
    try:
        opened.memory.close_turn(turn)  # before the task ends, so that a crash between them loses neither
        if task:
            opened.board.save(task)
        if task and (task.checkpoint or task.running):
            spans = [(run.before, run.after) for run in [*task.runs, *filter(None, [task.running])]]
            opened.checkpoints.hold(task.id, [task.checkpoint, *sum(spans, ())] if task.status == "paused" else [])
        if task and turn.runs:
            opened.memory.note_work(*task_context(task).values())
        if opened.session.state.turns % config.auto_save_interval == 0:
            opened.session.save()
    except StorageError as error:
        if error.cause.rstrip(".") not in turn.answer:
            turn.status, turn.answer = "paused", f"{turn.answer}\nPaused, as this turn could not be saved. {error}"


def announce_turn(
    bus: EventBus, turn: Turn, conclusion: Conclusion, session: str, seconds: float, transcript: Transcript | None
) -> None:
    usage = transcript.usage if transcript else ModelUsage()
    bus.emit(
        "answer",
        text=turn.answer,
        account=turn.account,
        options=[option.label for option in conclusion.question.options] if conclusion.question else [],
        preformatted=conclusion.preformatted,
        status=turn.status,
        checked=conclusion.checked if turn.status == "done" else "none",
        session=session,
        streamed=conclusion.shown and turn.answer == conclusion.answer,
        seconds=round(seconds, 2),
        model_calls=usage.calls,
        tokens_per_second=round(usage.reply_tokens / usage.writing_seconds, 1) if usage.writing_seconds else 0,
        window_used=round(min(transcript.tokens() / transcript.window, 1), 3) if transcript else 0,
    )


def interruption(interrupt: KeyboardInterrupt) -> str:
    return interrupt.reason if isinstance(interrupt, Stopped) else "you stopped it"


def memory_share(transcript: Transcript) -> int:
    return transcript.chars(transcript.window // 4)


class TurnRecord:
    def __init__(
        self, turn: Turn, opened: OpenSession, transcript: Transcript, config: Config, bus: EventBus, resumable: bool
    ) -> None:
        self._resumable = resumable
        self._turn, self._opened, self._transcript, self._config, self._bus = turn, opened, transcript, config, bus
        self._started = time.monotonic()
        transcript.usage = ModelUsage()
        transcript.shorten_history = self._compact

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def drive(
        self, work: TurnWork, do: Callable[[TurnWork], Conclusion], schema: dict[str, Any] | None = None
    ) -> Conclusion:
        try:
            self._recall()
            conclusion = held_to_until(do(work), work.task, self._turn)
            if schema is not None and conclusion.status == "done":
                conclusion = self._fit(conclusion, schema, work.task)
        except (TaskPaused, StorageError) as pause:
            conclusion = ended_early(work.task, "paused", str(pause))
        except ModelUnavailable as error:
            self._close(work.task, ended_early(work.task, "paused", error.cause))
            raise
        except KeyboardInterrupt as interrupt:
            self._close(work.task, ended_early(work.task, "paused", interruption(interrupt)))
            raise
        except AgenticError as error:
            if isinstance(error, UsageError) and not work.task:
                raise
            if work.task and any(run.before != run.after for run in work.task.runs):  # its changes are half made
                conclusion = ended_early(work.task, "paused", str(error))
            else:
                conclusion = ended_early(work.task, "failed", str(error))
        self._close(work.task, conclusion)
        return conclusion

    def _fit(self, conclusion: Conclusion, schema: dict[str, Any], task: Task | None) -> Conclusion:
        conclusion = fit_to_schema(conclusion, schema, self._turn, self._transcript, self._config.max_reply_tokens)
        if task and conclusion.status == "failed":
            task.status, task.reason = "failed", conclusion.reason
        return conclusion

    def _recall(self) -> None:
        self._transcript.rebase(*self._opened.memory.open_turn(self._turn, memory_share(self._transcript)))

    def _compact(self, keep_chars: int) -> None:
        """The window is full in mid-turn: summarise older talk now, and put the turn back on the new front."""
        transcript = self._transcript
        messages, history, preamble = transcript.turn, transcript.history, transcript.preamble
        self._bus.notice("The window is full: summarising earlier talk.")
        transcript.rebase(history)
        try:
            if self._opened.memory.compact(MemoryModel(transcript), keep_chars):
                self._recall()
            else:
                transcript.rebase(history, preamble)
        finally:
            transcript.turn = messages

    def _close(self, task: Task | None, conclusion: Conclusion) -> None:
        turn, transcript = self._turn, self._transcript
        turn.status, turn.answer = conclusion.status, conclusion.answer
        if task and turn.status == "paused" and not self._resumable:  # its last line says how to resume
            turn.answer = turn.answer.rpartition("\n")[0] + "\n" + NOT_RESUMABLE
        turn.account = "\n".join(dict.fromkeys(conclusion.account))
        turn.checked = turn.status == "done" and bool(turn.runs)
        if transcript.turn and transcript.turn[-1].role == "user":
            stopped = TURN_ENDED_EARLY.format(reason=conclusion.reason)
            transcript.note_reply(conclusion.answer if turn.status == "done" else stopped)
        turn.messages = list(transcript.turn)
        save_turn(turn, task, self._opened, self._config)
        announce_turn(self._bus, turn, conclusion, self._opened.session.id, self.seconds, transcript)
