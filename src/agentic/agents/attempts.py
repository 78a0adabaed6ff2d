"""The one policy for retry, agreement, fallback and the time left."""

from dataclasses import replace

from agentic.agents.aids.approaches import Aids
from agentic.agents.checks.agreement import Ballot
from agentic.agents.coder import Coder, Corrected
from agentic.agents.cross_check import CrossCheck
from agentic.agents.parts import TurnSettings
from agentic.agents.profile import Profile, profile_for
from agentic.agents.reasoning import Depth, ReasoningEngine
from agentic.agents.replies import AttemptSettings
from agentic.agents.reviewer import Reviewer
from agentic.agents.work import Approach, Attempt, Checked, Finding, Job, Outcome, Result
from agentic.base.errors import AgenticError
from agentic.base.text import one_line

ATTEMPTS_WHEN_ASKING = 2  # each costs the user an approval
MAX_CHECKS = 2
FRESH_TEMPERATURE = 0.7


class Attempts:
    """Tries one job until a result stands. Each attempt starts from the same files, by the next approach."""

    def __init__(
        self,
        aids: Aids,
        coder: Coder,
        cross_check: CrossCheck,
        reviewer: Reviewer,
        engine: ReasoningEngine,
        depth: Depth,
        settings: TurnSettings,
    ) -> None:
        self._aids, self._coder, self._cross_check, self._reviewer = aids, coder, cross_check, reviewer
        self._engine, self._depth, self._settings = engine, depth, settings
        self._tried: list[Attempt] = []
        self._by_this_model = 0

    @property
    def _profile(self) -> Profile:
        return profile_for(self._coder.replies.transcript.info)

    def solve(self, job: Job) -> Outcome:
        best = self._summed(job, self._find_a_result(job))
        if best.verdict.tested:
            return self._outcome(best, "tests")
        if not (best.result and self._can_be_checked(job, best)):
            return self._outcome(best)
        ballot = self._vote(job, best, best.result)
        if not (winner := ballot.winner()):
            return self._outcome(best)._replace(rivals=ballot.rivals())
        if winner is not best.result:  # it is applied like any other change
            self._tried.append(best := self._coder.adopt(job, winner.code, self._attempt_settings(0)))
        if ballot.has_majority() and best.doubt and self._reviewer.asks_to_remove(job):  # both delete the same files
            findings = tuple(one._replace(weight="loss") if one.lost else one for one in best.verdict.findings)
            best = replace(best, verdict=best.verdict._replace(findings=findings))
        return self._outcome(best, "agreed" if ballot.has_majority() else "none")

    def _find_a_result(self, job: Job) -> Attempt:
        """A doubted or empty result gives way to a sound one, and stands before a failure."""
        while self._needs_another(job, attempt := self._attempt(job)):
            if self._by_this_model >= self._max_attempts() and not (attempt.failure and self._hand_over()):
                break
            cause = attempt.failure.reason if attempt.failure else attempt.doubt or "nothing matched"
            self._announce(f"trying again after: {one_line(cause, 120)}")
        if attempt.result and not (attempt.doubt or attempt.result.is_empty):
            return attempt
        return next((one for one in self._tried if one.result and not one.failure), attempt)

    def _summed(self, job: Job, attempt: Attempt) -> Attempt:
        """Asked how much, a small model may list the amounts. Its reply is then opened with the sum."""
        first = self._aids.approaches(self._profile)[0]
        if job.is_settled or attempt.failure or not (first.only_selects and attempt.result):
            return attempt
        if not self._reviewer.wants_a_total(job, attempt.result):
            return attempt
        self._announce("adding the figures up")
        summing = first._replace(opening=f"{first.opening} SUM(")
        self._tried.append(summed := self._coder.attempt(job, summing, self._attempt_settings(0), may_resume=False))
        return summed if summed.result and not (summed.failure or summed.doubt or summed.result.is_empty) else attempt

    def _needs_another(self, job: Job, attempt: Attempt) -> bool:
        if job.is_settled or self._depth.more_attempts is None and not self._settings.config.fallback_model:
            return False
        if not attempt.failure:
            if attempt.result and attempt.result.moves and self._can_be_checked(job, attempt):
                return False
            is_weak = attempt.doubt or (attempt.result and attempt.result.is_empty)
            return bool(is_weak) and not attempt.lasting and sum(bool(one.result) for one in self._tried) < 2
        absences = [setback for one in self._tried for setback in one.setbacks if setback.missing]
        if attempt.failure.final or len(absences) > 1:
            return False
        question = f"That attempt {', and '.join(attempt.lasting[:3])}. That cannot be rolled back. Try again anyway?"
        return not attempt.lasting or bool(self._settings.asker.confirm(question))

    def _attempt(self, job: Job) -> Attempt:
        approaches, number = self._aids.approaches(self._profile), self._by_this_model
        settings = self._attempt_settings(number)
        if self._settings.vary or number >= len(approaches):
            settings = settings._replace(temperature=FRESH_TEMPERATURE)
        approach = approaches[number % len(approaches)]
        if approach.front:  # its examples are of one run each
            settings = settings._replace(explores=False)
        attempt = self._coder.attempt(job, approach, settings, may_resume=not self._tried)
        if self._depth.phases and attempt.result and not attempt.failure:
            attempt = self._evaluate(job, attempt, attempt.result)
        self._tried.append(attempt)
        self._by_this_model += 1
        return attempt

    def _attempt_settings(self, number: int) -> AttemptSettings:
        profile = self._profile
        repairs = profile.repairs - 1 if number else profile.repairs
        return AttemptSettings(profile.temperature, self._depth.think, repairs, profile.reply_tokens, profile.explores)

    def _evaluate(self, job: Job, attempt: Attempt, result: Result) -> Attempt:
        """The model's objection is a doubt. The user's, under /guided, is a correction."""
        objection = self._reviewer.objection(job, attempt, result)
        change = self._engine.phase("Critical Evaluation", objection or "The work fits the task.")
        if change:
            raise Corrected(result.code, change)
        if change is None or not objection or not self._profile.judges:
            return attempt
        doubt = Finding("doubt", f"The model's own review objects: {objection}")
        return replace(attempt, verdict=attempt.verdict._replace(findings=(*attempt.verdict.findings, doubt)))

    def _max_attempts(self) -> int:
        if self._depth.more_attempts is None:
            return 1
        if self._settings.gate.asks:
            return ATTEMPTS_WHEN_ASKING
        return self._profile.attempts + self._depth.more_attempts

    def _can_be_checked(self, job: Job, attempt: Attempt) -> bool:
        """Only where two right attempts have to come out the same: a value, an edit to a table, or moves."""
        if job.is_settled or attempt.failure or attempt.words or attempt.lasting or attempt.cut_off:
            return False
        if any(setback.missing for one in self._tried for setback in one.setbacks):
            return False  # two attempts may put the same column in its place
        if not (result := attempt.result):
            return False
        doubts = [one for one in attempt.verdict.findings if one.weight == "doubt"]
        if any(not (result.moves and one.lost == "files") for one in doubts):  # a check can settle only that one
            return False
        is_comparable = (result.rows or result.edited or result.moves) and "ask_model" not in result.code
        wants_it = self._depth.more_attempts is not None and "agreement" in self._profile.parts
        return bool(is_comparable and wants_it and self._checking_approaches(result))

    def _checking_approaches(self, first: Result) -> list[Approach]:
        """Samples of one prompt share their faults, so a check takes an approach that has not been tried."""
        approaches = self._aids.approaches(self._profile)
        if self._by_this_model == 1 and approaches[0].name == "working":  # as code, such a sum is mostly wrong
            return []
        untried = [one for one in approaches[self._by_this_model :] if one.only_names_moves == bool(first.moves)]
        return [one for one in untried if self._cross_check.may_use(one)]

    def _vote(self, job: Job, attempt: Attempt, first: Result) -> Ballot:
        """A second attempt; on a difference a third, by the fallback model if there is one."""
        ballot, approaches = Ballot(first, job.text, self._cross_check.same_table), self._checking_approaches(first)
        self._settings.bus.emit("provisional", text=first.text, account="\n".join(first.account))
        with self._cross_check.skippable() as cancel:
            for _ in range(MAX_CHECKS):
                if ballot.rivals() and self._hand_over():
                    approaches = self._checking_approaches(first)
                if ballot.has_majority() or not approaches:
                    break
                self._cross_check.announce(differ=bool(ballot.rivals()))
                settings = self._attempt_settings(0)._replace(cancel=cancel)
                result = self._cross_check.result(job, approaches.pop(0), settings, attempt)
                if result and (len(first.rows) != 1 or not self._reviewer.wants_a_total(job, result)):
                    ballot.add(result)
        return ballot

    def _hand_over(self) -> bool:
        """Put the fallback model in charge for the rest of the turn, if there is one."""
        name, replies = self._settings.config.fallback_model, self._coder.replies
        if not name or replies.transcript.info.name in (name, f"{name}:latest"):
            return False
        try:
            replies.hand_over(self._settings.connect(name))
        except AgenticError as error:
            self._settings.bus.warn(f"The fallback model cannot take over. {error}")
            return False
        self._settings.bus.emit("phase", name=f"Fallback to {replies.transcript.info.name}", text="")
        self._by_this_model = 0
        return True

    def _announce(self, text: str) -> None:
        self._settings.bus.emit("phase", name=f"Attempt {len(self._tried) + 1}", text=text)

    def _outcome(self, attempt: Attempt, checked: Checked = "none") -> Outcome:
        setbacks = [setback for one in self._tried for setback in one.setbacks]
        lasting = dict.fromkeys(effect for one in self._tried for effect in one.lasting)
        return Outcome(attempt, checked, (), tuple(setbacks), tuple(lasting))
