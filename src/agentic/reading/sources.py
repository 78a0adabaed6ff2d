"""Where an answer in words stands in the text that was read, and whether that text bears it out."""

from agentic.memory.words import term_set
from agentic.reading.excerpts import Excerpts
from agentic.reading.grounding import unsupported_numbers
from agentic.workspace.passages import Passage

MAX_CITED = 2


def cited_passages(answer: str, question: str, passages: tuple[Passage, ...]) -> list[Passage]:
    """Where the answer's own words stand: the passages that hold the most of them, each at the line that does."""
    own, asked = term_set(answer) - term_set(question), term_set(question)
    shared = [(own & (terms := term_set(passage.text)), len(asked & terms), passage) for passage in passages]
    cited: list[Passage] = []
    while len(cited) < MAX_CITED and shared:
        words, _, passage = max(shared, key=lambda one: (len(one[0] & own), one[1]))
        if len(words & own) < (3 if cited else 1):
            break
        lines = [len(term_set(line) & (own | asked)) for line in passage.text.split("\n")]
        cited.append(passage._replace(line=passage.line + lines.index(max(lines))))
        own -= words
    return cited


def sources_of(answer: str, question: str, excerpts: Excerpts, said: list[str]) -> tuple[list[str], str]:
    """The lines that go under the answer, and why it is none, if so. `said` is all that the model was told."""
    places = list(dict.fromkeys(passage.place for passage in cited_passages(answer, question, excerpts.passages)))
    if excerpts.gaps and excerpts.passages and not places:
        return [], f"The answer may be in what was not read. {' '.join(excerpts.gaps)}"
    places = places or [passage.path for passage in excerpts.passages[:1] if "://" in passage.path]
    made_up = unsupported_numbers(answer, said) if excerpts.in_words and excerpts.passages else []
    if made_up := [number for number in made_up if not any(number in place for place in places)]:
        where = f" See {', '.join(places)}." if places else ""
        return [], f"The model's answer has {', '.join(made_up[:4])}, which the text that was read does not.{where}"
    lines = [*excerpts.gaps, excerpts.remark]
    if uncited := [place for place in places if place not in answer]:
        lines.append(f"Source: {', '.join(uncited)}")
    return list(filter(None, lines)), ""
