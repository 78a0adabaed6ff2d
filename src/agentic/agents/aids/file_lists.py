"""Which files a task on many files means: the folder, their type, and whether subfolders count."""

import json
import re

from agentic.agents.aids.cues import has_cue
from agentic.agents.intent import Intent, has_word
from agentic.agents.survey import Survey, mentioned_paths
from agentic.agents.survey_names import file_suffix

PICTURE_TYPES = "jpg jpeg png gif webp heic bmp"
SUFFIXES_BY_NAME = {
    "text files?": "txt", "python (?:files?|scripts?)": "py", "markdown": "md", "excel": "xlsx",
    "images?|pictures?|photos?": PICTURE_TYPES, "(?:function|variable|class|method)": "py",
}  # fmt: skip
DEEP_WORDS = (
    r"recursive\w*|anywhere|everywhere|under|nested|project|tree|repo|"
    r"(?<!into )(?<!a )(?<!own )sub-?(?:folder|director)\w*"
)
MANY_FILES_WORDS = (
    r"file ?names?|files|(?:sub)?folders?|director(?:y|ies)|everywhere|(?:every|each|\w+est|which) (?:\S+ )?file"
)


def is_about_many_files(intent: Intent, survey: Survey) -> bool:
    files = [path for path in survey.named if path in survey.paths]
    words = re.sub(
        r"(?i)\b(?:like|e\.g\.|such as|so that|so|except|but not|but keep|other than|apart from),? \S+",
        " ",
        intent.text,
    )
    if any(path.rpartition("/")[2] in words for path in files):
        return False
    suffixes = "|".join({re.escape(file_suffix(path)) for path in survey.paths} - {""}) or "$^"
    by_type = has_word(rf"(?:{suffixes})s", intent.text) or "*." in intent.text
    return bool(survey.paths) and ("folder" in survey.kinds or by_type or has_word(MANY_FILES_WORDS, intent.text))


def source_folder(text: str, survey: Survey) -> str:
    """The first folder that the task names other than as a destination."""
    places = []
    parents = {path.rpartition("/")[0] for path in survey.named}  # the task may name a file as an example
    for folder in (path for path in sorted({*survey.named, *parents}) if f"{path}/" in survey.paths):
        found = re.search(
            rf"(?i)(\b(?:into|to) (?:\w+ ){{0,4}})?['\"`]?\b{re.escape(folder.rpartition('/')[2])}\b", text
        )
        leads_to = found and found[1] and not re.search(r"\b(?:in|from|of|under) ", found[1])
        places += [(found.start(), folder)] if found and not leads_to else []
    return min(places, key=lambda place: (place[0], -len(place[1])))[1] if places else "."


def named_suffixes(text: str, present: list[str]) -> list[str]:
    if has_word("except|not|but|other than|apart from|non|keep|leave", text) or has_cue("{twoways}", text):
        return []
    for name in mentioned_paths(text):
        text = text if "*" in name else text.replace(name, " ")
    source = re.split(r"(?i)\b(?:to|into|as) (?:an? |one )?\.?(?=\w{2,4}\b(?! \w+ of))(?!the|all|each)", text)[0]
    outright = [suffix for suffix in present if re.search(rf"(?i)(?<!\w){re.escape(suffix)}s?\b(?! folder)", source)]
    kinds = " ".join(suffixes for words, suffixes in SUFFIXES_BY_NAME.items() if has_word(words, source))
    return outright or [suffix for suffix in present if suffix in kinds.split()]


def file_list_call(intent: Intent, survey: Survey) -> str:
    text, folder = intent.text, source_folder(intent.text, survey)
    start = "" if folder == "." else f"{folder}/"
    inside = [path[len(start) :] for path in survey.paths if path.startswith(start) and not path.endswith("/")]
    words = re.sub(rf"(?i)\b{re.escape(folder)}\b", " ", text) if start else text
    suffixes = named_suffixes(words, sorted({file_suffix(path) for path in inside} - {""}))
    globs = [name.rpartition("/")[2] for name in mentioned_paths(text) if "*" in name]
    patterns = globs or [f"*.{suffix}" for suffix in suffixes]
    on_top = any("/" not in path and (not suffixes or file_suffix(path) in suffixes) for path in inside)
    if has_word(DEEP_WORDS, text) or not on_top:
        patterns = [f"**/{pattern}" for pattern in patterns or ["*"]]
    return f"list_files({', '.join(json.dumps(text, ensure_ascii=False) for text in (folder, *patterns))})"
