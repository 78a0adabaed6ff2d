"""The Coder: gathers the facts for one step, and briefs the model."""

import functools
import re

from agentic.agents.acceptance import is_failing_script, is_flat_script, named_tests
from agentic.agents.aids.examples import worked_example
from agentic.agents.aids.queries import DataQuery, query_for
from agentic.agents.aids.query_examples import example_query
from agentic.agents.aids.question import brings_own_figures
from agentic.agents.aids.starter import starter_for
from agentic.agents.checks import is_test_file
from agentic.agents.intent import Intent, has_word, read_intent
from agentic.agents.prompts import (
    ASK_FOR_CODE,
    ASK_FOR_FUNCTION,
    ASK_FOR_MODULE,
    ASK_FOR_QUERY,
    ASK_FOR_SCRIPT,
    ASK_FOR_VALUE,
    CODE_TO_COMPLETE,
    COMPLETE_CODE,
    EARLIER_LESSON,
    JUST_ANSWER,
    JUST_REPLY,
    JUST_TALK,
    OUTSIDE_FUNCTIONS,
    PLAN_STEP,
    QUERY_EXAMPLE,
    SCRIPT_FAILS_NOW,
    STEP_DONE_WHEN,
    TASK_CONTINUED,
    TASK_HEADING,
    TASK_VARIED,
    TESTS_FAIL_NOW,
    WORKED_EXAMPLE,
)
from agentic.agents.reinforcement import USUAL_CHOICE_PRIOR
from agentic.agents.reviewer import Reviewer
from agentic.agents.routing import FOLLOW_UP_OPENER, is_follow_up, is_statement
from agentic.agents.subagent import SubAgent
from agentic.agents.survey import Survey
from agentic.agents.workshop import Job, switched_off
from agentic.model.reply import fenced
from agentic.session.task import Step, Task


def module_in_question(intent: Intent) -> str:
    """The one Python file that the task is to write or mend, if there is just one."""
    if intent.wanted:
        return intent.wanted[0] if len(intent.wanted) == 1 and intent.wanted[0].endswith(".py") else ""
    modules = [name for name in intent.existing if name.endswith(".py") and not is_test_file(name)]
    modules = [name for name in modules if name.rpartition("/")[2] in intent.text] or modules
    return modules[0] if len(modules) == 1 and not intent.moves and not intent.read_only else ""


class Coder(SubAgent):
    role = "coder"

    def take_on(self, task: Task, step: Step, survey: Survey | None = None) -> Job:
        shop = self.shop
        text = f"{step.text}\n{step.stands_for}".strip()
        whole = f"{task.follows}\n{text}".strip()
        survey = survey or shop.survey(whole)
        intent = read_intent(text, shop.workspace, survey.named)._replace(text=whole)
        if task.planned:  # a step's words may leave out what the goal allows
            goal = read_intent(task.goal, shop.workspace, survey.named)
            intent = intent._replace(may_remove=goal.may_remove or (intent.may_remove and step.text in task.goal))
        job = Job(task, step, intent, survey, must_run=task.needs_code)
        job.tests, job.module = named_tests(intent, shop.workspace), module_in_question(intent)
        job.script = job.module in intent.existing and is_failing_script(intent, shop.workspace / job.module)
        needs_no_file = not (survey.named or intent.wanted or intent.edits) and brings_own_figures(whole, survey.text)
        if needs_no_file and shop.small_model:  # shown a table, it would look for the answer there
            job.survey = survey._replace(sections={"": survey.sections.get("", "")})
        elif shop.small_model and task.blocks == "any" and not (job.module or job.tests):
            if not (switched_off("sql") or switched_off("facts") or task.attached):
                job.query = query_for(intent, text, survey, shop.tool.outline_tables)
            if not (job.query or switched_off("starter")):
                job.starter = starter_for(intent, survey, shop.tool.outline_file)
        return job

    def brief(self, job: Job) -> None:
        """Say the task to the model, last, after the facts that it needs."""
        shop, task = self.shop, job.task
        if job.query:
            self._brief_query(job, job.query)
            return
        failure = self._failure_to_mend(job)
        lesson = self.lesson_for(job.intent.text)
        functions = "\n".join(shop.tool.relevant_functions(job.intent.text))
        shop.say(
            self._example(job),
            OUTSIDE_FUNCTIONS.format(signatures=functions) if functions else "",
            "\n".join(shop.unseen(self._facts(job))),
            "" if task.planned else task.attached,
            (TESTS_FAIL_NOW if job.tests else SCRIPT_FAILS_NOW).format(output=failure) if failure else "",
            EARLIER_LESSON.format(lesson=lesson) if lesson else "",
            "\n".join(filter(None, [*self._wording(job), self._request(job)])),
        )

    def _brief_query(self, job: Job, query: DataQuery) -> None:
        if not switched_off("examples") and (example := example_query(query)):
            job.example = QUERY_EXAMPLE.format(task=example[0], sql=example[1])
        earlier, _, asked = query.asked.partition("\n") if job.task.follows else ("", "", query.asked)
        if earlier:
            wording = "{earlier}\nThis time instead: {task}" if not query.target else "{earlier}\nThis time: {task}"
            asked = wording.format(earlier=earlier, task=re.sub(FOLLOW_UP_OPENER, "", asked).strip(" ,"))
        self.shop.say(job.example, f"{query.schema()}\n{ASK_FOR_QUERY.format(task=asked)}")

    @staticmethod
    def _facts(job: Job) -> Survey:
        """What files hold is no help in moving them, and a small model reads slowly."""
        survey = job.survey
        if job.starter.name in ("file", "files") and not re.search(r"read_|replace_text", job.example_code or "read_"):
            return survey._replace(sections={"": survey.sections.get("", "")})
        return survey

    def _failure_to_mend(self, job: Job) -> str:
        """When tests are to be made to pass, their traceback says best which files matter."""
        shop = self.shop
        if not (job.tests or job.script) or job.intent.wanted or job.task.runs or job.task.pending:
            return ""
        if (failure := Reviewer(shop).failing_tests(job)) and job.tests:
            job.survey = shop.survey(f"{job.step.text}\n{failure}")
            job.intent = job.intent._replace(existing=job.survey.named, asks_value=False)
            job.suspects = [name for name in job.survey.sections if name.endswith(".py") and not is_test_file(name)]
            job.module = module_in_question(job.intent) or "".join(job.suspects[:1])
            if shop.small_model and job.suspects:  # it would copy the test out; the failure quotes the line that counts
                job.survey = job.survey._replace(sections={name: job.survey.sections[name] for name in job.suspects})
        return failure

    def _wording(self, job: Job) -> list[str]:
        task, step = job.task, job.step
        if not task.planned and task.follows and job.starter.code:
            wording = TASK_VARIED if is_follow_up(step.text) and not job.intent.wanted else TASK_CONTINUED
            return [wording.format(earlier=task.follows, task=re.sub(FOLLOW_UP_OPENER, "", step.text).strip(" ,"))]
        if self.shop.small_model and task.blocks != "any" and task.kind != "review" and not task.planned:
            asks_nothing = task.kind == "chat" and (task.blocks == "declared" or is_statement(step.text))
            asks_fact = job.intent.asks_value and not has_word("code|python|example|function|script", step.text)
            return [(JUST_TALK if asks_nothing else JUST_ANSWER if asks_fact else JUST_REPLY).format(text=step.text)]
        if not task.planned:
            return [TASK_HEADING.format(task=step.text) if job.must_run or job.starter.code else step.text]
        heading = PLAN_STEP.format(number=task.steps.index(step) + 1, total=len(task.steps), text=step.text)
        return [heading, STEP_DONE_WHEN.format(test=step.done_when) if step.done_when else ""]

    def _request(self, job: Job) -> str:
        if job.starter.code:
            return COMPLETE_CODE.format(code=fenced(CODE_TO_COMPLETE.format(starter=job.starter.code)))
        if not job.must_run:
            return ""
        if job.module and not switched_off("saving"):
            if job.module in job.intent.wanted:
                return ASK_FOR_MODULE.format(path=job.module)
            if self.shop.small_model and is_flat_script(self.shop.workspace / job.module):
                return ASK_FOR_SCRIPT.format(path=job.module)
            if job.tests or has_word(
                r"fix|repair|correct|bug|function|method|implement|crash\w*|\w+\(\)", job.intent.text
            ):
                return ASK_FOR_FUNCTION.format(path="its file" if len(job.suspects) > 1 else job.module)
        return ASK_FOR_VALUE if job.intent.asks_value and not job.intent.edits else ASK_FOR_CODE

    def _example(self, job: Job) -> str:
        """The nearest skill that passed its checks before; else, for a small model, a built-in example."""
        shop, tracker = self.shop, self.shop.tracker
        if not (job.must_run or job.starter.code) or job.module or switched_off("examples"):
            return ""
        if tracker.choose("prompt", "with example", "without example") == "without example":
            tracker.note_use("prompt", "without example")
            return ""
        example = shop.memory.nearest_skill(job.intent.text)
        if not example and shop.small_model:
            merit = functools.partial(tracker.average, "pattern", prior=USUAL_CHOICE_PRIOR)
            if built_in := worked_example(job.intent, job.starter, merit):
                for part in built_in.parts:
                    tracker.note_use("pattern", part.name)
                job.example_parts = {part.name: part.sign for part in built_in.parts}
                example = built_in.task, built_in.code
        if not example:
            return ""
        tracker.note_use("prompt", "with example")
        job.example, job.example_code = WORKED_EXAMPLE.format(task=example[0], code=fenced(example[1])), example[1]
        return job.example
