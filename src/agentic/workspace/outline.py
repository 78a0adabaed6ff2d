"""A folder at a glance: the opening of its README, its tree, and what its main files define or begin with."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from agentic.base.formats import is_document
from agentic.base.text import make_visible, one_line

SOURCE_SUFFIXES = (
    ".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".go", ".rs", ".java", ".kt", ".rb", ".php", ".c", ".h",
    ".cpp", ".cs", ".swift", ".sh",
)  # fmt: skip
PROSE_SUFFIXES = (".md", ".txt", ".rst", ".org", ".tex")
PUBLIC_DEFINITION = (
    r"(?m)^(?:(?:export|default|pub|async|public|final) )*(?:def|class|function|func|fn|struct|interface|module) "
    r"(?:\([^()\n]*\) )?([A-Za-z]\w*)"
)
SIDE_FOLDERS = (
    r"(?i)(?:^|/)(?:tests?|spec|docs?|examples?|bench\w*|scripts|vendor)/|(?:^|/)(?:test_|conftest|setup\.py)"
)
MAX_OUTLINED_FILES = 60
TextReader = Callable[[str], str]


def folder_outline(paths: Sequence[str], read: TextReader, room: int) -> str:
    """`paths` has the shallow files first."""
    readme = next((path for path in paths if re.fullmatch(r"(?i)readme[.\w]*", path.rpartition("/")[2])), "")
    opening = readme_opening(read(readme), room * 2 // 5) if readme else ""
    parts = [f"{readme} begins:\n{opening}"] if opening else []
    if nested := [path for path in paths if "/" in path]:
        parts.append(one_line(f"Folders: {folder_counts(nested)}", room // 5))
    others = [path for path in paths if path != readme]
    for line in definition_lines(others, read) or first_lines(others, read):
        if len("\n".join([*parts, line])) <= room:
            parts.append(line)
    return make_visible("\n".join(parts))


def readme_opening(text: str, room: int) -> str:
    """Its first words, without badges, markup and rules."""
    text = re.sub(r"(?s)<!--.{0,2000}?-->", "", text[:20_000])
    text = re.sub(r"\[?!\[[^][\n]*][(\[][^\s)\]]*[)\]](?:][(\[][^\s)\]]*[)\]])?|<[^<>]{1,500}>", "", text)
    text = re.sub(r"\[([^][\n]*)]\([^()\s]*\)", r"\1", text)
    lines = [line.strip() for line in text.split("\n") if re.search(r"\w", line)]
    text = "\n".join(line for line in lines if not re.match(r"\.\. |:\w+:|\|\S+\||\[[^]]*]: ", line))
    return text if len(text) <= room else text[:room].rsplit(None, 1)[0] + " ..."


def folder_counts(paths: Sequence[str]) -> str:
    """Two levels deep, the fullest first."""
    counts = Counter("/".join(path.split("/")[:-1][:2]) for path in paths)
    return ", ".join(f"{folder}/ ({count})" for folder, count in counts.most_common(12))


def definition_lines(paths: Sequence[str], read: TextReader) -> list[str]:
    sources = [path for path in paths if path.endswith(SOURCE_SUFFIXES)]
    main = [path for path in sources if not re.search(SIDE_FOLDERS, path)] or sources
    names = {path: list(dict.fromkeys(re.findall(PUBLIC_DEFINITION, read(path)))) for path in main[:MAX_OUTLINED_FILES]}
    fullest = sorted(filter(names.get, names), key=lambda path: -len(names[path]))
    return [one_line(f"{path} defines {', '.join(names[path][:8])}", 140) for path in fullest]


def first_lines(paths: Sequence[str], read: TextReader) -> list[str]:
    texts = [path for path in paths if path.lower().endswith(PROSE_SUFFIXES) or is_document(path)]
    starts = {path: one_line(read(path)[:300].replace("#", ""), 90) for path in texts[:12]}
    return [f"{path}: {start}" for path, start in starts.items() if start]
