"""The one policy for retry, agreement, fallback and the time left."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from agentic.agents.checks.results import NOTHING_HAPPENED
from agentic.agents.coder import Coder
from agentic.agents.profile import Profile
from agentic.agents.ranking import Results, came_to_nothing, evidence_for, gave_no_value
from agentic.agents.reasoning import Depth
from agentic.agents.replies import Terms
from agentic.agents.runner import CodeRunner
from agentic.agents.work import Approach, Attempt, Job, Outcome, Setback
from agentic.base.errors import Cancelled, ModelError, ModelUnavailable, Stopped
from agentic.base.events import Asker, EventBus
from agentic.base.text import one_line
from agentic.features.team.drafts import DraftingReplies
from agentic.session.task import TaskPaused

ATTEMPTS_WHEN_ASKING = 2  # each costs the user an approval
MOST_CHECKING_ATTEMPTS = 2  # after the first result
MOST_ABSENCES = 3  # before that, another attempt may yet derive the column from those that exist
FRESH_TEMPERATURE = 0.7
SECONDS_TO_FINISH = 6  # kept back from --timeout, to put the best result in place
SkipWatch = Callable[[threading.Event], contextlib.AbstractContextManager[object]]  # sets the event on a key
GIVING_WAY = (Cancelled, ModelError, ModelUnavailable, TaskPaused, KeyboardInterrupt)


@dataclass(frozen=True)
class Policy:
    depth: Depth
    runs_freely: Callable[[], bool]  # under /yolo or --read-only
    checks_freely: Callable[[], bool]  # and not just for a counted number of runs
    approaches: Callable[[Profile], list[Approach]]
    called_for: Callable[[Profile, Sequence[Attempt]], Approach | None]  # by the attempts so far; it goes first
    agree: Callable[[Attempt, Attempt], bool]
    echoes: Callable[[Attempt], bool]  # it printed the result of the task that this one follows
    evaluate: Callable[[Job, Attempt], Attempt]
    fall_back: Callable[[], Profile | None]  # puts the fallback model in charge, if there is one left
    watch_for_skip: SkipWatch | None
    deadline: float = math.inf  # on the monotonic clock
    vary: bool = False  # /retry: do not draw the same reply again


class Attempts:
    """Tries one job until a result stands. Each attempt starts from the same files, by the next approach."""

    def __init__(
        self, coder: Coder, replies: DraftingReplies, runner: CodeRunner, policy: Policy, bus: EventBus, asker: Asker
    ) -> None:
        self._coder, self._replies, self._runner = coder, replies, runner
        self._policy, self._bus, self._asker = policy, bus, asker
        self._results = Results(policy.agree)
        self._tried: list[Attempt] = []
        self._by_this_model = 0

    def draw_ahead(self, job: Job, profile: Profile) -> None:
        """For a step whose turn has not come."""
        self._draft(job, profile, range(self._attempts_expected(job, profile)))

    def solve(self, job: Job, profile: Profile) -> Outcome:
        with contextlib.closing(self._replies):
            self._draft(job, profile, range(1, self._attempts_expected(job, profile)))
            return self._solve(job, profile)

    def _solve(self, job: Job, profile: Profile) -> Outcome:
        job, profile = self._find_a_result(job, profile)
        first = self._tried[-1]
        if first.failure or not first.runs:
            return self._outcome(first)
        self._results.add(first)
        if self._wants_checking(first, profile):
            self._check_unless_stopped(job, profile, first)
        return self._settle(job, profile)

    def _check_unless_stopped(self, job: Job, profile: Profile, first: Attempt) -> None:
        """A result in hand is not lost for the sake of a check."""
        try:
            with self._skippable() as cancel:
                self._check(job, profile, cancel)
        except Stopped:
            self._runner.return_to(first.runs)
            raise
        except GIVING_WAY:
            self._tried.append(Attempt(self._runner.runs))
            self._bus.notice("The check was not finished.")

    def _find_a_result(self, job: Job, profile: Profile) -> tuple[Job, Profile]:
        attempt = self._attempt(job, profile)
        while attempt.failure and self._may_repeat(attempt):
            job = job.with_guidance(attempt.guidance)
            if self._by_this_model >= self._most_attempts(profile) or self._replies.used_up:
                if not (stronger := self._hand_over()):
                    break
                profile = stronger
            self._announce(f"trying again after: {one_line(attempt.failure.reason, 120)}")
            self._draft(job, profile, range(1, self._most_attempts(profile) - self._by_this_model))
            attempt = self._attempt(job, profile)
        return job.with_guidance(attempt.guidance), profile

    def _check(self, job: Job, profile: Profile, cancel: threading.Event) -> None:
        """A second attempt; on a difference a third, by the fallback model if there is one."""
        first, echoes = self._tried[-1], self._policy.echoes
        for _ in range(MOST_CHECKING_ATTEMPTS + (not first.is_sound)):  # a doubted result has no vote
            differ = len(self._results) > 1
            profile = (self._hand_over() if differ else None) or profile
            reason = "the two results differ, so a third decides" if differ else "checking it another way"
            self._announce(f"{reason} (any key skips)" if self._policy.watch_for_skip else reason)
            attempt = self._attempt(job, profile, cancel)
            # With the earlier task's code in view, a small model may do that task again, and twice over.
            is_stale = echoes(attempt) and first.is_sound and not echoes(first)
            if attempt.has_result and not (attempt.failure or is_stale):
                self._results.add(attempt)
            if self._results.settled or attempt.lasting or (attempt.failure and attempt.failure.final):
                return
            if attempt.is_working:  # a third would be the first one's code again
                return

    def _attempt(self, job: Job, profile: Profile, cancel: threading.Event | None = None) -> Attempt:
        approach, terms = self._way(job, profile, self._by_this_model, cancel)
        if not self._tried and (self._runner.runs or self._runner.task.pending):
            attempt = self._coder.resume(job, approach, terms, self._runner.task.pending)
        else:
            self._runner.begin_attempt(as_a_check=cancel is not None)
            self._replies.begin(len(self._tried), job, approach, terms)
            attempt = self._coder.attempt(job, approach, terms)
        if self._policy.depth.phases and attempt.runs and not (attempt.failure or cancel):
            attempt = self._policy.evaluate(job, attempt)
        self._tried.append(attempt)
        self._by_this_model += 1
        return attempt

    def _way(self, job: Job, profile: Profile, number: int, cancel: threading.Event | None) -> tuple[Approach, Terms]:
        """How a model's attempt of this number, from 0, is made."""
        approaches = self._policy.approaches(profile)
        terms = self._terms(job, profile, cancel)._replace(repairs=profile.repairs - bool(number))
        if called_for := self._policy.called_for(profile, self._tried):
            return called_for, terms
        if self._policy.vary or number >= len(approaches):
            terms = terms._replace(temperature=FRESH_TEMPERATURE)
        return approaches[number % len(approaches)], terms

    def _draft(self, job: Job, profile: Profile, coming: range) -> None:
        """Spare slots begin the first replies of these attempts, where 0 is the next one."""
        for offset in coming[: self._replies.spare.count]:
            way = self._way(job, profile, self._by_this_model + offset, None)
            self._replies.draw_ahead(len(self._tried) + offset, job, *way)

    def _attempts_expected(self, job: Job, profile: Profile) -> int:
        """If all goes well. A reply that is not needed would only slow the others."""
        is_work = job.contract.kind in ("answer", "change") or job.contract.needs_run
        return 2 if is_work and job.test_failure is None and self._always_checks(profile) else 1

    def _always_checks(self, profile: Profile) -> bool:
        depth = self._policy.depth
        by_default = self._policy.checks_freely() and depth.more_attempts is not None
        return "agreement" in profile.parts and (by_default or depth.always_confirms)

    def _terms(self, job: Job, profile: Profile, cancel: threading.Event | None) -> Terms:
        speaks = job.needs_words and not cancel
        return Terms(
            profile.temperature, self._policy.depth.think, profile.repairs, profile.reply_tokens, profile.explores,
            to_words=speaks or profile.explores, shown=speaks, cancel=cancel,
        )  # fmt: skip

    def _most_attempts(self, profile: Profile) -> int:
        more = self._policy.depth.more_attempts
        if more is None:
            return 1
        return profile.attempts + more if self._policy.runs_freely() else ATTEMPTS_WHEN_ASKING

    def _may_repeat(self, failed: Attempt) -> bool:
        if (failed.failure and failed.failure.final) or len(self._absences()) >= MOST_ABSENCES:
            return False
        question = f"That attempt {', and '.join(failed.lasting[:3])}. That cannot be rolled back. Try again anyway?"
        return not failed.lasting or bool(self._asker.confirm(question))

    def _wants_checking(self, result: Attempt, profile: Profile) -> bool:
        if result.verdict.tested or result.lasting or result.runs[-1].cut_off or "agreement" not in profile.parts:
            return False
        return self._always_checks(profile) or (self._policy.depth.phases and not result.is_sound)

    def _hand_over(self) -> Profile | None:
        if profile := self._policy.fall_back():
            self._by_this_model = 0
            self._replies.count_afresh()
        return profile

    def _announce(self, text: str) -> None:
        self._bus.emit("phase", name=f"Attempt {len(self._tried) + 1}", text=text)

    def _absences(self) -> list[Setback]:
        return [setback for attempt in self._tried for setback in attempt.setbacks if setback.absent]

    @contextlib.contextmanager
    def _skippable(self) -> Iterator[threading.Event]:
        cancel, left = threading.Event(), self._policy.deadline - time.monotonic() - SECONDS_TO_FINISH
        timer = threading.Timer(min(max(left, 0), 1e6), cancel.set)
        timer.start()
        try:
            with (self._policy.watch_for_skip or contextlib.nullcontext)(cancel):
                yield cancel
        finally:
            timer.cancel()

    def _settle(self, job: Job, profile: Profile) -> Outcome:
        group, *others = self._results.ranked()
        # Words are quickest to get for the last attempt, which the server still has in its cache.
        is_cached = group[-1] is self._tried[-1] and group[-1].is_sound and group[0].is_sound
        best = group[-1] if is_cached and not group[0].has_ended else group[0]
        if best is not self._tried[-1]:
            self._runner.return_to(best.runs)
            self._replies.return_to(best)
            best = replace(best, shown=False)
        if failure := self._failure_after_all(best):
            return self._outcome(replace(best, failure=failure))
        # With a doubt and no output to go by, a model says that it did what was asked.
        if job.needs_words and not best.has_ended and (best.is_sound or best.output):
            best = self._put_into_words(job, profile, best)
        checked = evidence_for(group)
        if checked == "agreed" and self._absences():  # both may have put another column in its place
            checked = "none"
        rivals = () if self._results.settled else tuple(other[0] for other in others if other[0].is_sound)
        return self._outcome(best)._replace(checked=checked, rivals=rivals)

    def _failure_after_all(self, best: Attempt) -> Setback | None:
        """Why even the best result is none."""
        if gave_no_value(best):
            if self._tried[-1].failure and len(self._results) == 1 and not best.words:
                return self._tried[-1].failure  # no attempt came to anything
            if absences := self._absences():
                return absences[-1]  # the column put in its place gave nothing
        return Setback(NOTHING_HAPPENED) if len(self._tried) > 1 and came_to_nothing(best) else None

    def _put_into_words(self, job: Job, profile: Profile, result: Attempt) -> Attempt:
        with contextlib.suppress(Cancelled, ModelError), self._skippable() as cancel:
            return self._coder.close(job, self._terms(job, profile, None)._replace(cancel=cancel), result)
        return result

    def _outcome(self, attempt: Attempt) -> Outcome:
        if attempt.failure and not attempt.failure.final and self._absences():  # it says more than the last error
            attempt = replace(attempt, failure=self._absences()[-1])
        setbacks = [setback for one in self._tried for setback in one.setbacks]
        lasting = dict.fromkeys(effect for one in self._tried for effect in one.lasting)
        return Outcome(attempt, setbacks=tuple(setbacks), lasting=tuple(lasting))
