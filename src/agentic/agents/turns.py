"""One turn from start to end: whatever happens in it, it is journalled and ends with an `answer` event."""

import time
from collections.abc import Callable
from typing import Literal

from agentic.agents.foreman import Foreman
from agentic.agents.orchestrator import Orchestrator
from agentic.agents.prompts import TURN_ENDED_EARLY
from agentic.agents.reinforcement import outcome_reward
from agentic.agents.scribe import ModelScribe
from agentic.agents.workshop import Workshop
from agentic.base.errors import AgenticError, ModelUnavailable, Stopped, StorageError, UsageError
from agentic.base.text import head_and_tail
from agentic.model.transcript import ModelUsage
from agentic.session.board import task_context
from agentic.session.plan_file import checklist_line
from agentic.session.task import Task, TaskPaused
from agentic.session.turn import Turn


class TurnDriver:
    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.orchestrator = Orchestrator(shop)
        self._started = time.monotonic()
        self._shown = False
        shop.transcript.usage = ModelUsage()
        shop.transcript.shorten_history = self._compact

    def drive(self, work: Callable[[Orchestrator], Foreman]) -> Turn:
        try:
            self._open()
            self._take_result(work(self.orchestrator))
        except (TaskPaused, StorageError) as pause:
            self._end_early("paused", str(pause))
        except ModelUnavailable as error:
            self._end_early("paused", error.cause)
            self._close()
            raise
        except KeyboardInterrupt as interrupt:
            self._end_early("paused", interrupt.reason if isinstance(interrupt, Stopped) else "you pressed Ctrl-C")
            self._close()
            raise
        except AgenticError as error:
            if isinstance(error, UsageError) and not self.orchestrator.task:
                raise
            self._end_early("failed", str(error))
        self._close()
        return self.shop.turn

    def _open(self) -> None:
        shop, transcript = self.shop, self.shop.transcript
        budget = min(shop.config.memory_budget, transcript.chars(transcript.window // 4))
        opening = shop.memory.open_turn(shop.turn, budget)
        transcript.rebase(opening.history, opening.preamble)

    def _compact(self, keep_chars: int) -> None:
        """The window is full in mid-turn: summarise older talk now, and put the turn back on the new front."""
        transcript = self.shop.transcript
        messages, history, preamble = transcript.turn, transcript.history, transcript.preamble
        self.shop.bus.notice("The window is full: summarising earlier talk.")
        transcript.rebase(history)
        try:
            if self.shop.memory.compact(ModelScribe(transcript), keep_chars):
                self._open()
            else:
                transcript.rebase(history, preamble)
        finally:
            transcript.turn = messages

    def _take_result(self, foreman: Foreman) -> None:
        shop, task, turn = self.shop, foreman.task, self.shop.turn
        if task.status == "in_progress":  # /plan: planned, and not run
            task.status, task.reason, turn.status = "paused", "it is planned, and has not begun", "done"
            turn.answer = "\n".join(
                [*map(checklist_line, task.steps), f"Edit PLAN.md if you like. /resume {task.id} runs it."]
            )
            return
        turn.status = "done" if task.status == "done" else "failed"
        turn.answer = "\n".join([foreman.answer, *dict.fromkeys(shop.remarks)])
        self._shown = foreman.shown and turn.answer == foreman.answer
        if not foreman.declined:
            reward = outcome_reward(turn.status == "done", time.monotonic() - self._started)
            shop.tracker.reward(reward, self.orchestrator.learned_route if turn.status == "done" else None)

    def _end_early(self, status: Literal["paused", "failed"], reason: str) -> None:
        turn, task = self.shop.turn, self.orchestrator.task
        reason = reason.rstrip(".")
        turn.status = status
        turn.answer = f"Paused: {reason}." if status == "paused" else f"I could not finish this. {reason}."
        if task:
            task.status, task.reason = status, reason
            turn.answer += self._known_so_far(task) + f"\n/resume {task.id} goes on with it." * (status == "paused")

    def _known_so_far(self, task: Task) -> str:
        lines = [
            f"{checklist_line(step)}{f': {step.result}' * bool(step.result)}" for step in task.steps if task.planned
        ]
        if task.runs and (output := task.runs[-1].output.strip()):
            lines.append(f"Last output:\n{head_and_tail(output, 600)}")
        return "".join("\n" + line for line in lines)

    def _close(self) -> None:
        shop, turn, task = self.shop, self.shop.turn, self.orchestrator.task
        transcript = shop.transcript
        if transcript.turn and transcript.turn[-1].role == "user":
            stopped = TURN_ENDED_EARLY.format(reason=task.reason if task else turn.status)
            transcript.note_reply(turn.answer if turn.status == "done" else stopped)
        turn.messages = list(transcript.turn)
        try:
            shop.memory.close_turn(turn)  # before the task ends, so that a crash between them loses neither
            if task:
                shop.board.save(task)
            if task and (task.checkpoint or task.running):
                spans = [(run.before, run.after) for run in [*task.runs, *filter(None, [task.running])]]
                held = [task.checkpoint, *sum(spans, ())] if task.status == "paused" else []
                shop.checkpoints.hold(task.id, held)
            if task and turn.runs:
                shop.memory.note_work(*task_context(task).values())
            if shop.session.state.turns % shop.config.auto_save_interval == 0:
                shop.session.save()
        except StorageError as error:
            if error.cause.rstrip(".") not in turn.answer:
                turn.status, turn.answer = "paused", f"{turn.answer}\nPaused, as this turn could not be saved. {error}"
            self._shown = False
        self._announce()

    def _announce(self) -> None:
        shop, turn, usage = self.shop, self.shop.turn, self.shop.transcript.usage
        shop.bus.emit(
            "answer",
            text=turn.answer,
            status=turn.status,
            session=shop.session.id,
            streamed=self._shown,
            seconds=round(time.monotonic() - self._started, 2),
            model_calls=usage.calls,
            tokens_per_second=round(usage.reply_tokens / usage.writing_seconds, 1) if usage.writing_seconds else 0,
            window_used=round(min(shop.transcript.tokens() / shop.transcript.window, 1), 3),
        )
