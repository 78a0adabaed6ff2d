"""What is added to an answer after looking: where it stands, and what was not read."""

from agentic.agents.checks.grounding import unsupported_numbers
from agentic.agents.work import Attempt, Conclusion, Job
from agentic.memory.words import term_set
from agentic.workspace.passages import Passage

NOTHING_LOOKED_AT = "No file was looked at, so that is no answer about this folder."
MOST_CITED = 2


def cited_passages(answer: str, question: str, passages: tuple[Passage, ...]) -> list[Passage]:
    """Where the answer's own words stand: the passages that hold the most of them, each at the line that does."""
    own, asked = term_set(answer) - term_set(question), term_set(question)
    shared = [(own & (terms := term_set(passage.text)), len(asked & terms), passage) for passage in passages]
    cited: list[Passage] = []
    while len(cited) < MOST_CITED and shared:
        words, _, passage = max(shared, key=lambda one: (len(one[0] & own), one[1]))
        if len(words & own) < (3 if cited else 1):
            break
        lines = [len(term_set(line) & (own | asked)) for line in passage.text.split("\n")]
        cited.append(passage._replace(line=passage.line + lines.index(max(lines))))
        own -= words
    return cited


def with_sources(job: Job, attempt: Attempt, conclusion: Conclusion, said: list[str]) -> Conclusion:
    """`said` is all that the model was told."""
    sight = job.sight
    if conclusion.status != "done" or attempt.runs:
        return conclusion._replace(remarks=(*conclusion.remarks, *sight.gaps))
    if was_given_nothing(job):
        return unanswered(conclusion, NOTHING_LOOKED_AT)
    cited = cited_passages(conclusion.answer, job.question, sight.passages)
    places = list(dict.fromkeys(passage.place for passage in cited))
    if sight.gaps and sight.passages and not places:
        return unanswered(conclusion, f"The answer may be in what was not read. {' '.join(sight.gaps)}")
    places = places or [passage.path for passage in sight.passages[:1] if "://" in passage.path]
    remarks = [*conclusion.remarks, *sight.gaps, sight.remark]
    if uncited := [place for place in places if place not in conclusion.answer]:
        remarks.append(f"Source: {', '.join(uncited)}")
    made_up = unsupported_numbers(conclusion.answer, said) if sight.in_words and sight.passages else []
    if made_up := [number for number in made_up if not any(number in place for place in places)]:
        remarks.append(f"Check {', '.join(made_up[:4])}: the text that was read does not have it.")
    files = tuple(dict.fromkeys(passage.path for passage in cited if passage.path in job.survey.paths))
    doubted = conclusion.doubted or bool(made_up)
    return conclusion._replace(remarks=tuple(filter(None, remarks)), doubted=doubted, cited=files)


def was_given_nothing(job: Job) -> bool:
    """Whether a question about files was put to the model with nothing from them."""
    is_about_files = job.contract.kind == "answer" and bool(job.contract.files)
    return is_about_files and not (job.attached or job.sight.text or job.survey.descriptions)


def unanswered(conclusion: Conclusion, reason: str) -> Conclusion:
    return conclusion._replace(
        status="failed", answer=f"I could not finish this. {reason}", reason=reason, remarks=(), shown=False
    )
