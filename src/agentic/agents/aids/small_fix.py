"""When a small model cannot make tests pass, plain code tries the common one-token slips."""

import json

from agentic.agents.runner import CodeDeclined, CodeRunner
from agentic.agents.workshop import Job, Workshop

SMALL_FIX_REMARK = "The edit was found by trying small changes until the tests passed. /diff shows it."


def code_for_small_fix(shop: Workshop, job: Job) -> str:
    """Code that makes the one edit with which the tests pass. Empty if there is none, or more than one."""
    search = f"find_small_fix({job.tests!r}, {job.suspects!r})"
    try:
        run, _ = CodeRunner(shop).run(job.task, search, job.tests, own=True)
        path, old, new = json.loads(run.printed)
    except (CodeDeclined, ValueError, TypeError):
        return ""
    return f"replace_text({path!r}, {old!r}, {new!r})" if path in job.suspects else ""
