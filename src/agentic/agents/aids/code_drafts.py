"""The way from a worked example's names to the task's own."""

import re

from agentic.agents.aids.cues import stated_bounds
from agentic.agents.aids.doubts import QUOTED_WORDS, string_literals
from agentic.agents.aids.example_parts import EXAMPLE_SUBJECTS, GUESSED_PARTS
from agentic.agents.aids.question import names_part_of, stems_in
from agentic.agents.intent import has_word
from agentic.agents.workshop import Job
from agentic.model.reply import STRINGS_AND_COMMENTS

DESTINATION_FOLDER = (
    r"(?i)\b(?:into|to|in) (?:(?:an?|the|new|my) )*(?:(?:sub)?(?:folder|directory) (?:called |named )?\W?([\w-]+)|"
    r"\W?([\w-]+)(?:/\W*$|/ |\W? (?:sub)?(?:folder|directory)(?! called| named)))"
)
SWAPPED_WORD = r"""(?:['"`]([^'"`\n]+)['"`]|(\w(?:[\w.@:/-]*\w)?))"""
SWAPPED_WORDS = (
    rf"(?i)\b(?:replace|change|rename|swap)\b.*?{SWAPPED_WORD} (?:with|to|by|for) {SWAPPED_WORD}(?: in\b| every|\W*$)"
)
SETTING_LINE = r"""(?m)^[ \t]*([\w.-]+)[ \t]*[=:][ \t]*["']?([^\s"'#]+)"""


def destination_folder(text: str) -> str:
    return "".join("".join(found) for found in re.findall(DESTINATION_FOLDER, text)[-1:])


def own_names(job: Job) -> dict[str, str]:
    """For each text in the examples, what it stands for here, where that can be only one thing."""
    starter, intent, words = job.starter, job.intent, re.sub(r"\S+\.\w+", " ", job.step.text)

    def spoken_first(columns: list[str]) -> list[str]:
        return [name for name in columns if names_part_of(words, name)] or columns

    labels = spoken_first([name for name in starter.labels if name not in starter.holders])
    picked = re.findall(QUOTED_WORDS, job.step.text) or re.findall(r"\b[A-Z]{4,}\b(?! file)", words)
    meanings = {
        "colour": list(starter.holders),
        "red": list(starter.values),
        "size": spoken_first([name for name in starter.columns if name not in starter.labels]),
        "owner": labels,
        "name": labels,
        "storm": picked,
        "STORM": picked,
        "old": list(filter(None, [destination_folder(job.step.text)])),
        "port.map": [name for name in intent.existing if "." in name],
        "port.log": [name for name in intent.existing if "." in name],
        "charts": re.findall(r'list_files\("([^"\\]+)"', starter.code),
        "dock.map": intent.wanted,
        "docks.csv": [starter.second] * bool(starter.second),
        "id": spoken_first(list(starter.keys)),
        "rest.log": intent.wanted[1:],
    }
    if (swap := re.search(SWAPPED_WORDS, job.step.text)) and (swap[1] or swap[2]) in job.survey.text:
        meanings |= {"Gull": [swap[1] or swap[2]], "Tern": [swap[3] or swap[4]]}
    elif job.example_parts.keys() & {"text-append", "text-prepend", "lines-prefix", "lines-suffix"}:
        meanings["Tern"] = picked
    known = f"{intent.text}\n{job.survey.text}"
    return {name: meant[0] for name, meant in meanings.items() if len(meant) == 1 and not has_word(name, known)}


def with_own_names(code: str, job: Job) -> str:
    """Put the task's own names where the code has copied the example's."""
    names = {name: meant for name, meant in own_names(job).items() if name in string_literals(job.example_code)}

    def own(found: re.Match[str]) -> str:
        meant = names.get(found[0][1:-1]) if found[3] else None
        return found[0] if meant is None else f'"{meant}"' if re.fullmatch(r"[\w ./-]+", meant) else repr(meant)

    return re.sub(STRINGS_AND_COMMENTS, own, code)


def draft_setting(job: Job) -> str:
    """For a task that gives one value, to the one setting of a file that it names."""
    words, paths = re.sub(r"\S+\.[A-Za-z]\w*", " ", job.step.text), job.intent.existing
    values = re.findall(r"""(?i)\bto ['"`]?([\w.:/-]*\w)""", words)
    lines = [line for line in re.finditer(SETTING_LINE, job.survey.text) if line[1] != "Files"]
    named = [line for line in lines if stems_in(line[1]) and stems_in(line[1]) <= stems_in(words)]
    if not len(values) == len(named) == len(paths) == 1:
        return ""
    old = named[0][0].strip()
    return f"replace_text({paths[0]!r}, {old!r}, {old.removesuffix(named[0][2]) + values[0]!r})"


def draft_code(job: Job) -> str:
    """The example with the task's own names. Empty unless all that is the example's own could be replaced."""
    subject = EXAMPLE_SUBJECTS.get(job.starter.name)
    if not (subject and job.example_parts) or job.example_parts.keys() & GUESSED_PARTS:
        return ""
    if list(job.example_parts) == ["text-setting"]:
        return draft_setting(job)
    code, example_task = job.example_code.replace(subject.load, "").strip(), job.example.partition("\n")[0]
    if len(bounds := list(stated_bounds(job.step.text))) == 1:
        code, example_task = (re.sub(r"\b90\b", bounds[0], text) for text in (code, example_task))
    code, known = with_own_names(code, job), f"{job.intent.text}\n{job.survey.text}"
    texts = {text.strip("._\n") for text in string_literals(code)} - {"", "="}
    borrowed = [text for text in texts if text in f"{example_task} colour" and not has_word(re.escape(text), known)]
    numbers = set(re.findall(r"\b\d+", example_task)) - set(re.findall(r"\d+", job.intent.text))
    return "" if borrowed or numbers else f"{job.starter.code}\n{code}".strip()
