"""Sees one task through: its plan, each step in turn, and the verdict."""

from agentic.agents.checks import DiskReview
from agentic.agents.coder import Coder
from agentic.agents.grounding import reports_output
from agentic.agents.intent import read_intent
from agentic.agents.loop import AgenticLoop
from agentic.agents.planner import Planner
from agentic.agents.prompts import SYNTHESISE, TASK_HEADING
from agentic.agents.reasoning import ReasoningEngine
from agentic.agents.resuming import take_up
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CodeRunner
from agentic.agents.survey import Survey
from agentic.agents.workshop import Attempt, Job, Workshop
from agentic.base.text import head_and_tail, one_line
from agentic.execution.tool import ToolResult
from agentic.model.backend import Sampling
from agentic.model.reply import fenced
from agentic.session.plan_file import checklist_line
from agentic.session.task import Step, StepStatus, Task

CHANGES_LEFT = "The last attempt's changes are still there: /diff shows them, and /undo takes them back."
CHANGES_TAKEN_BACK = "The last attempt's changes were taken back."
MOST_NEW_PLANS = 2


class Foreman:
    def __init__(self, shop: Workshop, task: Task) -> None:
        self.shop, self.task = shop, task
        self.engine = ReasoningEngine(shop, task.complexity)
        self.answer = ""
        self.shown = False  # the answer has been streamed
        self.declined = False
        self._survey: Survey | None = None
        self._new_plans = 0
        self._last: tuple[Job, Attempt] | None = None

    def begin(self, survey: Survey, agent: str) -> None:
        shop, task, engine = self.shop, self.task, self.engine
        works = agent in ("planner", "coder")
        task.to_plan = agent == "planner" or (works and engine.depth.phases and task.complexity > 2)
        shop.board.add(task)
        if works:
            shop.checkpoints.prime(survey.named)
        if works and engine.depth.phases:
            engine.analyse(task.goal, "\n".join(shop.unseen(survey)))
        if task.to_plan:
            self._plan(survey)
        else:
            self._survey = survey
            if works and engine.depth.phases:
                self._reword(task.steps[0], engine.phase("Decomposition", "One step is enough."))

    def resume(self, correction: str) -> None:
        shop, task = self.shop, self.task
        in_progress = task.step_with("in_progress")
        words = in_progress.text if in_progress else ""
        shop.board.take_edits(task)
        take_up(shop, task)
        for step in task.steps:
            step.status = "pending" if step.status == "blocked" else step.status
        if in_progress and (task.next_step() is not in_progress or in_progress.text != words):
            task.runs, task.pending = [], ""  # they were for a step that the user has changed
        task.planned = task.planned or len(task.steps) > 1
        if correction:
            task.pending = ""
            shop.notes.append(correction)
        task.status, task.reason = "in_progress", ""
        if task.to_plan and not task.edited:
            self._plan(shop.survey(task.goal))
        self.carry_on(correction)

    def carry_on(self, correction: str = "") -> None:
        while step := self.task.next_step():
            self._do(step, correction)
            if self.declined:
                break
        self._conclude()

    def _plan(self, survey: Survey) -> None:
        shop, task = self.shop, self.task
        shop.say("\n".join(shop.unseen(survey)), task.attached, TASK_HEADING.format(task=task.goal))
        steps, whole = Planner(shop).plan(task), task.steps[0]
        while change := self.engine.phase("Decomposition", "\n".join(f"{step.id}. {step.text}" for step in steps)):
            shop.say(change)
            steps = Planner(shop).plan(Task(change))
        # Fresh ids, so that a PLAN.md which still shows the goal as its one step reads as out of date.
        for step in steps:
            step.id, step.needs = step.id + 1, [need + 1 for need in step.needs]
        task.steps, task.planned, task.to_plan = steps if change is not None else [whole], True, False
        shop.transcript.note_reply("\n".join(f"{number}. {step.text}" for number, step in enumerate(task.steps, 1)))
        shop.board.save(task)

    def _do(self, step: Step, correction: str) -> None:
        shop, task = self.shop, self.task
        if task.planned and not self._reword(step, self.engine.consult(f'Step "{one_line(step.text, 60)}"')):
            self._set(step, "completed", "skipped by the user")
            return
        self._set(step, "in_progress")
        if step not in task.steps or step.status != "in_progress":  # the user's edit came first
            return
        coder = Coder(shop)
        job, self._survey = coder.take_on(task, step, self._survey), None
        if correction:
            job.take_guidance(correction)
        coder.brief(job)
        start = len(shop.transcript.turn)
        attempt = self.engine.solve(job, self._loop_so_far(job), start)
        self._last, self.declined = (job, attempt), attempt.declined
        if attempt.problem and job.absences:  # it says more than the last attempt's error
            attempt.problem = job.absences[-1]
        self._learn(coder, job, attempt)
        if not attempt.problem:
            self._set(step, "completed", attempt.answer or attempt.output)
        else:
            self._block(step, attempt)

    def _loop_so_far(self, job: Job) -> AgenticLoop:
        """A new loop; for a step that was paused, one that has seen its runs again, without running them."""
        transcript, task = self.shop.transcript, self.task
        loop = AgenticLoop(self.shop, job, self.engine.new_attempt(job))
        runs, task.runs[:] = list(task.runs), []
        for run in runs:
            task.runs.append(run)
            transcript.note_reply(fenced(run.code))
            loop.observe(run, ToolResult(not run.error, run.output, run.error, variables=task.variables))
        if task.pending:
            transcript.note_reply(fenced(task.pending))
        return loop

    def _block(self, step: Step, attempt: Attempt) -> None:
        shop, task = self.shop, self.task
        step.result = attempt.problem
        attempt.harmful |= self._made_only_empty_files(attempt)
        if attempt.harmful and self._changed_files(attempt):
            CodeRunner(shop).roll_back(task, task.runs)
        may_replan = task.planned and self.engine.level != "quick" and self._new_plans < MOST_NEW_PLANS
        if may_replan and not attempt.hopeless and not step.stands_for and Planner(shop).plan_again(task, step):
            self._new_plans += 1
            shop.bus.emit("phase", name="New plan", text="\n".join(map(checklist_line, task.steps)))
            task.runs = []
            shop.board.save(task)
        else:
            self._set(step, "blocked", attempt.problem)

    def _reword(self, step: Step, change: str | None) -> bool:
        if change:
            step.text, self._survey = change, None
            self.shop.board.rewrite(self.task)
        return change is not None

    def _set(self, step: Step, status: StepStatus, result: str = "") -> None:
        task = self.task
        step.status, step.result = status, one_line(result, 300)
        if status != "in_progress":
            task.runs = []
        if task.planned:
            position = {"number": task.steps.index(step) + 1, "total": len(task.steps)}
            self.shop.board.save(task)
            self.shop.bus.emit("step", **position, text=step.text, status=status)

    def _learn(self, coder: Coder, job: Job, attempt: Attempt) -> None:
        if not attempt.runs:
            return
        problems, good = self.shop.turn.problems, not attempt.problem
        coder.tally(good, job.intent.text, f"avoid {problems[-1]}" if problems and good else "")
        Reviewer(self.shop).tally(good, job.intent.text, attempt.problem)
        if good:
            self.shop.bus.emit("check", ok=True, text="The checks passed.")

    def _conclude(self) -> None:
        shop, task = self.shop, self.task
        blocked = [step for step in task.steps if step.status == "blocked"]
        problem = blocked[0].result if blocked else self._unmet_goal() if task.planned else ""
        if task.planned:
            Planner(shop).tally(not problem, task.goal, f"this step failed: {blocked[0].text}" if blocked else "")
        if problem:
            task.status, task.reason, self.answer = "failed", problem, self._failure(problem)
            return
        if task.planned or not self._last:
            self.answer = self._synthesis()
        else:
            self.answer, self.shown = self._with_output(*self._last), self._last[1].shown
            self.shown = self.shown and self.answer.startswith(self._last[1].answer)
        task.status, shop.turn.checked = "done", bool(shop.turn.runs)

    def _unmet_goal(self) -> str:
        """A plan can leave out what the task asked for, so the goal's own files are checked too."""
        shop, task = self.shop, self.task
        if any(step.result == "skipped by the user" for step in task.steps) or task.edited or not task.checkpoint:
            return ""
        intent = read_intent(task.goal, shop.workspace, [])._replace(edits=False)
        if intent.may_remove or intent.moves:  # a later step may have taken away what an earlier one made
            return ""
        return next(DiskReview(shop.checkpoints, shop.workspace, (task.checkpoint,) * 2, intent).unfinished(), "")

    def _synthesis(self) -> str:
        """The model's summing up, if the results bear it out; else the results themselves."""
        shop = self.shop
        results = "\n".join(f"- {step.text}" + f": {step.result}" * bool(step.result) for step in self.task.steps)
        if not self._last:
            return f"All steps are done.\n{results}"
        shop.say(SYNTHESISE)
        if self.engine.depth.phases:
            self.engine.synthesise()
        reply = shop.transcript.reply(Sampling(400, temperature=0), "leading", quiet=True)
        if reply.code or not reply.prose or Reviewer(shop).unsupported(*self._last, reply.prose):
            return f"All steps are done.\n{results}"
        self._last[1].answer = reply.prose
        return self._with_output(*self._last)

    @staticmethod
    def _with_output(job: Job, attempt: Attempt) -> str:
        """With -p the answer is all that is seen, so one that leaves out the result gets it attached."""
        output = attempt.runs[-1].printed if attempt.runs and not attempt.runs[-1].cut_off else ""
        if not output or not job.intent.wants_output or reports_output(attempt.answer, output, job.intent.text):
            return attempt.answer
        return f"{attempt.answer}\n\n{fenced(head_and_tail(output, 2000), 'text')}"

    def _failure(self, problem: str) -> str:
        task = self.task
        lines = [problem if self.declined else f"I could not finish this. {problem}"]
        if task.planned:
            lines += map(checklist_line, task.steps)
        if self._last and self._changed_files(self._last[1]):
            lines.append(CHANGES_TAKEN_BACK if self._last[1].harmful else CHANGES_LEFT)
        return "\n".join(lines)

    def _made_only_empty_files(self, attempt: Attempt) -> bool:
        if not self._changed_files(attempt):
            return False
        checkpoints = self.shop.checkpoints
        changes = checkpoints.changes(*attempt.span)
        contents = (checkpoints.read(attempt.span[1], name) for name in changes.created)
        return not (changes.changed or changes.deleted) and all(data in (b"", b"\n") for data in contents)

    def _changed_files(self, attempt: Attempt) -> bool:
        return bool(attempt.runs and self.shop.checkpoints.changes(*attempt.span))
