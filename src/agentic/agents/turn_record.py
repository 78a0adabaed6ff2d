"""One turn from start to end: whatever happens in it, it is journalled and ends with an `answer` event."""

import time
from collections.abc import Callable
from typing import Literal

from agentic.agents.answers import NEXT_STEP
from agentic.agents.memory_model import MemoryModel
from agentic.agents.open_session import OpenSession
from agentic.agents.prompts import TURN_ENDED_EARLY
from agentic.agents.turn_work import TurnWork
from agentic.agents.work import Conclusion
from agentic.base.config import Config
from agentic.base.errors import AgenticError, ModelUnavailable, Stopped, StorageError, UsageError
from agentic.base.events import EventBus
from agentic.base.text import head_and_tail
from agentic.model.transcript import ModelUsage, Transcript
from agentic.session.board import task_context
from agentic.session.plan_file import checklist_line
from agentic.session.task import Task, TaskPaused
from agentic.session.turn import Turn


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


class TurnRecord:
    def __init__(self, turn: Turn, opened: OpenSession, transcript: Transcript, config: Config, bus: EventBus) -> None:
        self._turn, self._opened, self._transcript, self._config, self._bus = turn, opened, transcript, config, bus
        self._started = time.monotonic()
        transcript.usage = ModelUsage()
        transcript.shorten_history = self._compact

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def drive(self, work: TurnWork, do: Callable[[TurnWork], Conclusion]) -> Conclusion:
        try:
            self._recall()
            conclusion = do(work)
        except (TaskPaused, StorageError) as pause:
            conclusion = ended_early(work.task, "paused", str(pause))
        except ModelUnavailable as error:
            self._close(work.task, ended_early(work.task, "paused", error.cause))
            raise
        except KeyboardInterrupt as interrupt:
            reason = interrupt.reason if isinstance(interrupt, Stopped) else "you pressed Ctrl-C"
            self._close(work.task, ended_early(work.task, "paused", reason))
            raise
        except AgenticError as error:
            if isinstance(error, UsageError) and not work.task:
                raise
            conclusion = ended_early(work.task, "failed", str(error))
        self._close(work.task, conclusion)
        return conclusion

    def _recall(self) -> None:
        budget = min(self._config.memory_budget, self._transcript.chars(self._transcript.window // 4))
        opening = self._opened.memory.open_turn(self._turn, budget)
        self._transcript.rebase(opening.history, opening.preamble)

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
        turn.status, turn.answer = conclusion.status, "\n".join([conclusion.answer, *dict.fromkeys(conclusion.remarks)])
        # Only work with nothing against it is learned as a skill.
        turn.checked = turn.status == "done" and bool(turn.runs) and not conclusion.doubted
        if transcript.turn and transcript.turn[-1].role == "user":
            stopped = TURN_ENDED_EARLY.format(reason=conclusion.reason)
            transcript.note_reply(conclusion.answer if turn.status == "done" else stopped)
        turn.messages = list(transcript.turn)
        try:
            self._save(task)
        except StorageError as error:
            if error.cause.rstrip(".") not in turn.answer:
                turn.status, turn.answer = "paused", f"{turn.answer}\nPaused, as this turn could not be saved. {error}"
        self._announce(conclusion)

    def _save(self, task: Task | None) -> None:
        opened = self._opened
        opened.memory.close_turn(self._turn)  # before the task ends, so that a crash between them loses neither
        if task:
            opened.board.save(task)
        if task and (task.checkpoint or task.running):
            spans = [(run.before, run.after) for run in [*task.runs, *filter(None, [task.running])]]
            opened.checkpoints.hold(task.id, [task.checkpoint, *sum(spans, ())] if task.status == "paused" else [])
        if task and self._turn.runs:
            opened.memory.note_work(*task_context(task).values())
        if opened.session.state.turns % self._config.auto_save_interval == 0:
            opened.session.save()

    def _announce(self, conclusion: Conclusion) -> None:
        turn, transcript, usage = self._turn, self._transcript, self._transcript.usage
        self._bus.emit(
            "answer",
            text=turn.answer,
            status=turn.status,
            checked=conclusion.checked if turn.status == "done" else "none",
            session=self._opened.session.id,
            streamed=conclusion.shown and turn.answer == conclusion.answer,
            seconds=round(self.seconds, 2),
            model_calls=usage.calls,
            tokens_per_second=round(usage.reply_tokens / usage.writing_seconds, 1) if usage.writing_seconds else 0,
            window_used=round(min(transcript.tokens() / transcript.window, 1), 3),
        )
