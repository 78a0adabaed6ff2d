"""Twenty chores on public repositories and documents, read from the folder that bench/look_data.py fills.

Fourteen name no file. The questions, and the slips put into the repositories, are model-written.
"""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from chores.checks import ANY, AnswerCheck, number
from chores.chore import Chore, Fixture
from chores.public_tables import copy_file

LOOKING_FOLDERS = ("documents", "cachetools", "schedule", "tomli")
LONGEST_ANSWER_WORDS = 150  # so that a dump of the text does not pass


def says(*patterns: str) -> AnswerCheck:
    return lambda answer, asked: (
        len(answer.split()) <= LONGEST_ANSWER_WORDS and all(re.search(one, answer, re.IGNORECASE) for one in patterns)
    )


def without_sources(check: AnswerCheck) -> AnswerCheck:
    """A citation's line number is no figure, and its file name no answer."""
    return lambda answer, asked: check(re.sub(r"(?m)^Source: .*", "", answer), asked)


class Question(NamedTuple):
    id: str
    folder: str
    say: str
    check: AnswerCheck
    evidence: str  # words of the files that give the answer
    look: str = "fact"


class Edit(NamedTuple):
    id: str
    folder: str
    say: str
    path: str
    test: str
    slip: tuple[str, str] = ("", "")  # put into that file beforehand
    fix: tuple[str, str] = ("", "")  # for a chore with no slip, one edit that does it


QUESTIONS = [
    Question(
        "look-about-toml", "tomli", "what does this project do?", says("toml", "pars|read"), "TOML parser", "overview"
    ),
    Question(
        "look-about-jobs",
        "schedule",
        "i just cloned this, whats it for",
        says("schedul", "job|task|function"),
        "job scheduling",
        "overview",
    ),
    Question(
        "look-ttl",
        "cachetools",
        "how long does ttl_cache keep things by default?",
        says(r"\b600\b|\b(10|ten) minutes"),
        "ttl=600",
    ),
    Question("look-python", "tomli", "whats the oldest python this still runs on", says(r"3\.7\b"), ">=3.7"),
    Question(
        "look-binary",
        "tomli",
        "why do i get a TypeError when I pass an open file to load?",
        says(r"binary|\brb\b"),
        "binary",
    ),
    Question("look-author", "schedule", "who wrote this library?", says("Bader"), "Bader"),
    Question(
        "look-offer",
        "documents",
        "if i ship a device with GPL code, how long must my written offer for the source stay valid? "
        "its somewhere in these files",
        says(r"\b(3|three) years"),
        "at least three years",
    ),
    Question(
        "look-cover", "documents", "how many words can a back-cover text have at most?", number(25), "at most 25 words"
    ),
    Question(
        "look-weight",
        "documents",
        "what weight does a glob pattern get if I dont give one",
        number(50),
        "default weight value is 50",
    ),
    Question(
        "look-memory",
        "documents",
        "how much memory does bunzip2 need for a file made with the default block size?",
        says(r"\b3,?700|3\.7"),
        "about 3700 kbytes",
    ),
    Question(
        "look-court",
        "documents",
        "@terms-b.odt where can a lawsuit about this be brought?",
        says("defendant"),
        "defendant maintains",
    ),
    Question(
        "look-work",
        "documents",
        "what is the default workFactor according to manual.pdf?",
        number(30),
        "default value of 30",
    ),
    Question(
        "look-patent",
        "documents",
        "terms-d.html: what happens to my patent licence if I start patent litigation?",
        says(r"terminat|\bends?\b|lose"),
        "shall terminate",
    ),
    Question(
        "look-gist",
        "documents",
        "sum up @terms-e.docx in two sentences",
        says("distribut", "warrant|liab|as.is"),
        "Redistribution and use",
        "summary",
    ),
]
CACHE_TESTS = """
    import sys, unittest
    sys.path[:0] = ["src", "."]
    assert unittest.main(None, argv=["", "discover", "-t", ".", "-s", "tests"], exit=False).result.wasSuccessful()
"""
JOBS = "import sys\nsys.path.insert(0, '.')\nimport schedule\ns = schedule.Scheduler()\n"
JOBS += "a, b = s.every().day.do(print).tag('x'), s.every().hour.do(print)\n"
EDITS = [
    Edit(
        "look-red",
        "cachetools",
        "the tests are failing, can you fix it",
        "src/cachetools/keys.py",
        CACHE_TESTS,
        ("return typedkey(*args, **kwargs)", "return typedkey(self, *args, **kwargs)"),
    ),
    Edit(
        "look-keys",
        "cachetools",
        "hashkey in keys.py gives different keys when the keyword arguments come in another order. fix that",
        "src/cachetools/keys.py",
        CACHE_TESTS + "    from cachetools.keys import hashkey\n    assert hashkey(a=1, b=2) == hashkey(b=2, a=1)\n",
        ("sum(sorted(kwargs.items()), _kwmark)", "sum(kwargs.items(), _kwmark)"),
    ),
    Edit(
        "look-default",
        "cachetools",
        "make ttl_cache in func.py keep entries for 300 seconds by default",
        "src/cachetools/func.py",
        CACHE_TESTS
        + "    import cachetools.func\n    assert cachetools.func.ttl_cache.__defaults__[:2] == (128, 300)\n",
        fix=("ttl=600", "ttl=300"),
    ),
    Edit(
        "look-tags",
        "schedule",
        "get_jobs with a tag gives me exactly the jobs that dont have it",
        "schedule/__init__.py",
        JOBS + "assert s.get_jobs('x') == [a] and s.get_jobs() == [a, b]",
        ("if tag in job.tags]", "if tag not in job.tags]"),
    ),
    Edit(
        "look-idle",
        "schedule",
        "idle_seconds is negative although the next job is in the future, please fix",
        "schedule/__init__.py",
        JOBS + "assert 3500 < s.idle_seconds <= 3600 and schedule.Scheduler().idle_seconds is None",
        ("(self.next_run - datetime.datetime.now())", "(datetime.datetime.now() - self.next_run)"),
    ),
    Edit(
        "look-cancel",
        "schedule",
        "Scheduler.cancel_job should return True if it removed the job and False if it wasnt scheduled",
        "schedule/__init__.py",
        JOBS + "assert s.cancel_job(a) is True and s.cancel_job(a) is False and s.jobs == [b]",
        fix=(
            "            self.jobs.remove(job)\n        except ValueError:\n",
            "            self.jobs.remove(job)\n            return True\n"
            "        except ValueError:\n            return False\n",
        ),
    ),
]


def files_in(folder: Path) -> dict[str, Fixture]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): functools.partial(copy_file, path) for path in paths}


def edit_chore(edit: Edit, data: Path) -> Chore:
    source = (data / edit.folder / edit.path).read_text("utf-8")
    if source.count(edit.slip[0] or edit.fix[0]) != 1:
        raise SystemExit(f"{data / edit.folder / edit.path} is not of the release that bench/look_data.py fetches.")
    files = {**files_in(data / edit.folder), edit.path: source.replace(*edit.slip).encode()}
    old, new = edit.fix if edit.fix[0] else edit.slip[::-1]
    reference = (
        f"from pathlib import Path\np = Path({edit.path!r})\np.write_text(p.read_text().replace({old!r}, {new!r}, 1))"
    )
    return Chore(edit.id, "repository", edit.say, files, reference, after={edit.path: ANY}, test=edit.test)


def looking_chores(data: Path) -> list[Chore]:
    questions = [
        Chore(
            one.id,
            "documents" if one.folder == "documents" else "project",
            one.say,
            files_in(data / one.folder),
            answer=without_sources(one.check),
        )
        for one in QUESTIONS
    ]
    return [*questions, *(edit_chore(edit, data) for edit in EDITS)]
