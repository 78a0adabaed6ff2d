"""Worked examples. A small model copies their shape, so each is short, and only the nearest is shown."""

import re
from collections.abc import Callable
from typing import NamedTuple

from agentic.agents.intent import Intent


class WorkedExample(NamedTuple):
    name: str
    kinds: str  # of the files in question; "none" when the task has no files
    writes: bool
    cues: str  # the first example of a kind is the one for a task with no cue
    task: str
    code: str


WORKED_EXAMPLES = (
    WorkedExample(
        "table-sum", "table", False, "total|sum",
        "What do the red boats in boats.csv weigh together?",
        'rows = read_table("boats.csv")\nprint(sum(r["kg"] for r in rows if r["colour"] == "red"))',
    ),
    WorkedExample(
        "table-count", "table", False, "how many|count|number of",
        "How many boats in boats.csv weigh over 90?",
        'rows = read_table("boats.csv")\nprint(len([r for r in rows if r["kg"] > 90]))',
    ),
    WorkedExample(
        "table-mean", "table", False, "average|mean|avg|median",
        "What is the mean weight of the red boats in boats.csv?",
        'rows = read_table("boats.csv")\nprint(statistics.mean(r["kg"] for r in rows if r["colour"] == "red"))',
    ),
    WorkedExample(
        "table-group", "table", False, "which|who|per\\b|each|most|highest|lowest|best|top|least",
        "Which owner in boats.csv has the most weight in all?",
        'totals = Counter()\nfor r in read_table("boats.csv"):\n    totals[r["owner"]] += r["kg"]\n'
        "print(max(totals, key=totals.get))",
    ),
    WorkedExample(
        "table-write", "table", True, "only|filter|where|keep|rows",
        "Save the red boats of boats.csv as red.csv",
        'rows = read_table("boats.csv")\nwrite_table("red.csv", [r for r in rows if r["colour"] == "red"])',
    ),
    WorkedExample(
        "table-change", "table", True, "column|raise|increase|update|change",
        "In boats.csv add a column lb, twice the kg",
        'rows = read_table("boats.csv")\nfor r in rows:\n    r["lb"] = r["kg"] * 2\nwrite_table("boats.csv", rows)',
    ),
    WorkedExample(
        "table-to-json", "table", True, "json",
        "Convert boats.csv to boats.json",
        'rows = read_table("boats.csv")\nPath("boats.json").write_text(json.dumps(rows, indent=2))',
    ),
    WorkedExample(
        "json-read", "json", False, "",
        "How many boats in port.json are red?",
        'data = json.loads(read_text("port.json"))\nprint(len([b for b in data["boats"] if b["colour"] == "red"]))',
    ),
    WorkedExample(
        "json-change", "json", True, "set|change|update|add|bump",
        "In port.json set the depth of the dock to 7",
        'data = json.loads(read_text("port.json"))\ndata["dock"]["depth"] = 7\n'
        'Path("port.json").write_text(json.dumps(data, indent=2))',
    ),
    WorkedExample(
        "json-to-table", "json", True, "csv",
        "Convert boats.json to boats.csv",
        'write_table("boats.csv", json.loads(read_text("boats.json")))',
    ),
    WorkedExample(
        "sql", "sqlite", False, "",
        "What do the red boats in port.db weigh together?",
        'db = sqlite3.connect("port.db")\n'
        "print(db.execute(\"SELECT SUM(kg) FROM boats WHERE colour = 'red'\").fetchall())",
    ),
    WorkedExample(
        "sql-change", "sqlite", True, "",
        "In port.db paint the boat Gull red",
        'db = sqlite3.connect("port.db")\n'
        "db.execute(\"UPDATE boats SET colour = 'red' WHERE name = 'Gull'\")\ndb.commit()",
    ),
    WorkedExample(
        "lines-count", "log text", False, "how many|count",
        "How many lines of port.log mention a storm?",
        'lines = read_text("port.log").splitlines()\nprint(len([line for line in lines if "storm" in line]))',
    ),
    WorkedExample(
        "lines-top", "log text", False, "which|who|most|common|frequent|top",
        "Which boat is most often in port.log?",
        'lines = read_text("port.log").splitlines()\n'
        "print(Counter(line.split()[0] for line in lines).most_common(1))",
    ),
    WorkedExample(
        "lines-write", "log text", True, "lines|sort|duplicate|extract",
        "Save the lines of port.log that mention a storm as storms.txt",
        'lines = read_text("port.log").splitlines()\nkept = [line for line in lines if "storm" in line]\n'
        'Path("storms.txt").write_text("\\n".join(kept) + "\\n")',
    ),
    WorkedExample(
        "replace", "log text python", True, "replace|change|typo|instead|swap",
        "In port.txt replace Gull with Tern",
        'replace_text("port.txt", "Gull", "Tern")',
    ),
    WorkedExample(
        "append", "log text", True, "append|add|end of",
        "Add the line Tern to port.txt",
        'with open("port.txt", "a") as f:\n    f.write("Tern\\n")',
    ),
    WorkedExample(
        "rename", "any", True, "rename|extension|prefix",
        "Rename the .map files in charts to .chart",
        'for p in list(Path("charts").glob("*.map")):\n    p.rename(p.with_name(p.stem + ".chart"))',
    ),
    WorkedExample(
        "move", "any", True, "move|copy|subfolder|organi",
        "Move the .map files into charts",
        'os.makedirs("charts", exist_ok=True)\nfor p in list(Path(".").glob("*.map")):\n'
        '    shutil.move(p, Path("charts") / p.name)',
    ),
    WorkedExample(
        "files", "any", False, "files\\b|folder|director",
        "How many .map files are under charts?",
        'paths = [p for p in Path("charts").rglob("*.map") if p.is_file()]\nprint(len(paths))',
    ),
    WorkedExample(
        "arithmetic", "none", False, "many|much|total|cost|percent",
        "A crate holds 14 jars at $3 each. Ann buys 2 crates and breaks 5 jars. What are the rest worth?",
        "jars = 2 * 14\njars_left = jars - 5\nworth = jars_left * 3\nprint(worth)",
    ),
    WorkedExample(
        "dates", "none", False, "date|weekday|day of|\\d{4}-\\d\\d|(?:19|20)\\d\\d\\b",
        "Which day is 9 days after 4 May 1990, and how long is it from then to 1 June 1990?",
        "day = datetime.date(1990, 5, 4) + datetime.timedelta(days=9)\n"
        'print(day.strftime("%A %Y-%m-%d"), (datetime.date(1990, 6, 1) - day).days)',
    ),
)  # fmt: skip


def nearest_example(intent: Intent, kinds: set[str], merit: Callable[[str], float]) -> WorkedExample | None:
    """The one for these files with the most cues in the task. `merit`, 0 to 1, is how well each has served."""
    writes, scores = bool(intent.wanted or intent.edits), {}
    for example in WORKED_EXAMPLES:
        cues = len(set(re.findall(rf"\b(?:{example.cues})", intent.text.lower()))) if example.cues else 0
        if example.kinds in ("any", "none"):
            fits = cues > 0 and (example.kinds == "any" or not intent.existing)
        else:
            fits = not kinds.isdisjoint(example.kinds.split())
        if fits and example.writes == writes:
            scores[example] = cues + merit(example.name)
    return max(scores, key=scores.__getitem__, default=None)
