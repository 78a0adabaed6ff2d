"""Generate docs/commands.md from the program's own tables. With --check, fail when the page is stale."""

import argparse
import sys
import types
from collections.abc import Iterable
from pathlib import Path

from bundle import ROOT, build_script

INTRODUCTION = """# Flags, commands, settings and events

Generated from the program's tables by `python tools/make_docs.py`. Change the source, not this page."""


def load_program() -> types.ModuleType:
    """A fresh bundle, in which every command has registered itself."""
    program = sys.modules["fresh_bundle"] = types.ModuleType("fresh_bundle")
    program.__file__ = str(ROOT / "agentic_chat.py")
    sys.path.insert(0, str(ROOT))  # for _new_ollama
    exec(compile(build_script(), program.__file__, "exec"), vars(program))
    return program


def table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    """The first column is code."""

    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *(line((f"`{a}`", *rest)) for a, *rest in rows)])


def allowed_values(setting: object, rules: dict[str, object]) -> str:
    if isinstance(rules["choices"], tuple) and rules["choices"]:
        return ", ".join(rules["choices"])
    if isinstance(setting, str):
        return "text"
    return f"{rules['low']} or more" if rules["high"] == 1e9 else f"{rules['low']} to {rules['high']}"


def build_page(program: types.ModuleType) -> str:
    parts = [INTRODUCTION, "## Flags", table(("flag", "meaning"), ((f.usage, f.help) for f in program.FLAGS))]
    parts.append("## Commands")
    for group in program.COMMAND_GROUPS:
        if rows := [(program.command_usage(c), c.help) for c in program.COMMANDS.values() if c.group == group]:
            parts += [f"### {group}", table(("command", "meaning"), rows)]
    variables = ", ".join(f"`{variable}` sets `{key}`" for key, variable in program.SETTING_VARIABLES.items())
    settings = (
        (key, f"`{program.setting_text(s.default)}`", allowed_values(s.default, s.metadata), s.metadata["meaning"])
        for key, s in program.SETTINGS.items()
    )
    parts += [
        "## Settings",
        f"`/config KEY VALUE` saves them in Home's `config.json`.\nFlags beat the environment ({variables}), "
        "which beats that file.",
        table(("setting", "default", "values", "meaning"), settings),
        "## Events",
        "What `--json` prints and a Python listener receives. See [scripting](scripting.md).",
        table(("event", "fields", "when"), ((kind, *rest) for kind, rest in program.EVENT_FIELDS.items())),
    ]
    return "\n\n".join(parts) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if the page is stale")
    parser.add_argument("--output", type=Path, default=ROOT / "docs" / "commands.md")
    arguments = parser.parse_args()
    page = build_page(load_program()).encode()
    if not arguments.check:
        arguments.output.write_bytes(page)
    elif not arguments.output.exists() or arguments.output.read_bytes() != page:
        print(f"{arguments.output.name} is stale. Run: python tools/make_docs.py", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
