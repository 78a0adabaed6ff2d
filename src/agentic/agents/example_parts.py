"""The parts that worked examples are made of, by what is being worked on.

An example takes at most one part of each stage, in the order given here. A part is offered when all of its cues are
in the task; the one with the most cues wins, and then the earlier. In the cues, _value stands for a value of the
file's cells, _column for a column's name and TO_CSV for a file of that type to be written. With no cue, as in other
languages than English, the stage's plainest part serves.
"""

from typing import NamedTuple


class ExamplePart(NamedTuple):
    name: str
    stage: str
    cues: tuple[str, ...]
    task: str
    code: str

    @property
    def writes(self) -> bool:
        return self.stage.startswith(("change", "save"))


class ExampleSubject(NamedTuple):
    file: str
    opening: str
    load: str
    parts: list[ExamplePart]


def example_parts(table: str) -> list[ExamplePart]:
    """A part is a line `name | stage | cue & cue | task`, and then its code, indented."""
    parts = []
    for entry in table.strip().replace("\n    ", "\0").split("\n"):
        head, *code = entry.split("\0")
        name, stage, cues, task = (field.strip() for field in head.split(" | "))
        words = tuple(cue.strip().format_map(CUE_WORDS) for cue in cues.split("&") if cue.strip() != "-")
        parts.append(ExamplePart(name, stage, words, task, "\n".join(code)))
    return parts


MONTH_PATTERN = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ary|ber)|ch|il|e|y|ust)?"
CUE_WORDS = {
    "count": "how many|count|number of",
    "sum": "total|sum|add up|altogether|combined|how much|overall",
    "mean": "average|mean|avg",
    "which": "which|who|whose|what .*(?:has|had)|name",
    "most": "most|highest|largest|biggest|best|top|longest|max(?:imum)?|greatest|busiest",
    "least": "(?<!at )least|lowest|smallest|fewest|worst|cheapest|shortest|min(?:imum)?",
    "often": "often|common|frequent(?:ly)?|times|popular",
    "distinct": "distinct|different|unique",
    "above": r"(?:over|above|more than|greater than|at least|older than|exceeds?|>=?) ?\W?\d[\d.,]*\w*|\d+ or more",
    "below": r"(?:under|below|less than|fewer than|at most|younger than|<=?) ?\W?\d[\d.,]*\w*|\d+ or less",
    "month": f"(?:in|for|during|from|only|and|about) {MONTH_PATTERN}",
    "sort": "sort(?:ed)?|order(?:ed)? by|alphabetical(?:ly)?",
    "dedupe": r"duplicates?|dedup\w*|unique|repeated",
    "group": "(?:per|each|every) _column|(?<!sort )(?<!sorted )(?<!it )(?<!them )by _column|grouped",
    "date": r"\d\d\d\d-\d\d-\d\d|today|" + MONTH_PATTERN + r"\.?,? \d\w*",
}  # fmt: skip
ROWS_PARTS = r"""
rows-value | value | _value | take the red boats
    rows = [r for r in rows if r["colour"] == "red"]
rows-above | bound | {above} | take those with a size over 90
    rows = [r for r in rows if r["size"] > 90]
rows-below | bound | {below} | take those with a size under 90
    rows = [r for r in rows if r["size"] < 90]
rows-month | period | {month} | take those built in May
    rows = [r for r in rows if r["built"][5:7] == "05"]
rows-year | period | in (?:19|20)\d\d | take those built in 1990
    rows = [r for r in rows if r["built"][:4] == "1990"]
rows-dedupe | change-repeats | {dedupe} | drop the duplicates
    rows = list({r["name"]: r for r in rows}.values())
rows-new-column | change | add|new & column | add a column twice, of double the size
    for r in rows:
        r["twice"] = r["size"] * 2
rows-drop-column | change | drop|remove|delete|without & columns? | drop the column size
    for r in rows:
        del r["size"]
rows-columns | change | only|just & columns?|fields? | keep only the columns name and size
    rows = [{"name": r["name"], "size": r["size"]} for r in rows]
rows-raise | change | raise|increase|reduce|lower|double|multiply | raise size by 5%
    for r in rows:
        r["size"] = round(r["size"] * 1.05, 2)
rows-sort-down | change-order | {sort} & high\w*|desc\w*|largest|biggest|newest|most | sort by size, highest first
    rows.sort(key=lambda r: r["size"], reverse=True)
rows-sort | change-order | {sort} | sort by name
    rows.sort(key=lambda r: r["name"])
rows-totals-json | save | {group} & TO_JSON | save the total size per owner as TARGET
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    Path("TARGET").write_text(json.dumps(totals))
rows-totals-table | save | {group} & TO_CSV | save the total size per owner as TARGET
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    write_table("TARGET", [{"owner": k, "size": v} for k, v in totals.items()])
rows-save | save | TO_(?:CSV|TSV|JSONL?|XLSX) | save that as TARGET
    write_table("TARGET", rows)
rows-names | save | TO_(?:TXT|MD) & per line|each line|names|list | save their names in TARGET, one per line
    Path("TARGET").write_text("\n".join(r["name"] for r in rows) + "\n")
rows-figure | save | TO_(?:TXT|MD) | save their total size in TARGET
    Path("TARGET").write_text(str(sum(r["size"] for r in rows)))
rows-commonest | report | {which} & {most} & {often} | say which owner is there most often
    print(Counter(r["owner"] for r in rows).most_common(1))
rows-first | report | {which}|when & first|earliest|oldest | say which was built first
    print(min(rows, key=lambda r: r["built"])["name"])
rows-last | report | {which}|when & last|latest|newest|recent\w* | say which was built last
    print(max(rows, key=lambda r: r["built"])["name"])
rows-top | report | {which} & {most} | say which owner has the greatest total size
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    print(max(totals, key=totals.get))
rows-bottom | report | {which} & {least} | say which owner has the smallest total size
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    print(min(totals, key=totals.get))
rows-distinct | report | {count} & {distinct} | count the different owners
    print(len({r["owner"] for r in rows}))
rows-per | report | {group} & {sum}|{count} | give the total size per owner
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    print(dict(totals))
rows-mean | report | {mean} | give the average size
    print(statistics.mean(r["size"] for r in rows))
rows-median | report | median | give the median size
    print(statistics.median(r["size"] for r in rows))
rows-max | report | {most} | give the highest size
    print(max(r["size"] for r in rows))
rows-min | report | {least} | give the lowest size
    print(min(r["size"] for r in rows))
rows-sum | report | {sum} | give the total size
    print(sum(r["size"] for r in rows))
rows-count | report | {count} | count them
    print(len(rows))
rows-list | report | who|which|list|names? | list their names
    print([r["name"] for r in rows])
rows-plain | report | - | give the total size
    print(sum(r["size"] for r in rows))
"""
DATA_PARTS = r"""
data-remove | change | remove|delete|drop | remove the dock's depth
    del data["dock"]["depth"]
data-append | change | add|append & list | add Tern to the list of boats
    data["boats"].append("Tern")
data-set | change | - | set the dock's depth to 7
    data["dock"]["depth"] = 7
data-save | save | - | save that as TARGET
    Path("TARGET").write_text(json.dumps(data, indent=2))
data-count | report | {count} | count the boats
    print(len(data["boats"]))
data-value | report | - | give the dock's depth
    print(data["dock"]["depth"])
"""
DB_PARTS = r"""
db-export | save | TO_(?:CSV|JSON|XLSX) | save each boat's name and size as TARGET
    write_table("TARGET", db.execute("SELECT name, size FROM boats").fetchall(), ["name", "size"])
db-change | save | - | paint the boat Gull red
    db.execute("UPDATE boats SET colour = 'red' WHERE name = 'Gull'")
    db.commit()
db-top | report | {which} & {most}|{least} | name the owner with the greatest total size
    query = "SELECT o.name FROM owners o JOIN boats b ON b.owner_id = o.id GROUP BY o.id ORDER BY SUM(b.size) DESC"
    print(db.execute(query).fetchone())
db-count | report | {count} | count the red boats
    print(db.execute("SELECT COUNT(*) FROM boats WHERE colour = 'red'").fetchall())
db-mean | report | {mean} | give the average size of the red boats
    print(db.execute("SELECT AVG(size) FROM boats WHERE colour = 'red'").fetchall())
db-list | report | who|which|list | name the red boats
    print(db.execute("SELECT name FROM boats WHERE colour = 'red'").fetchall())
db-sum | report | - | give the total size of the red boats
    print(db.execute("SELECT SUM(size) FROM boats WHERE colour = 'red'").fetchall())
"""
LINES_PARTS = r"""
lines-replace | change | replace|swap | replace Gull with Tern
    lines = [line.replace("Gull", "Tern") for line in lines]
lines-drop | change | remove|delete|drop|strip & contain\w*|start\w*|mention\w*|comments? | drop lines with storm
    lines = [line for line in lines if "storm" not in line]
lines-keep | change | copy|extract|only|filter|contain\w*|pull|grep & lines | take the lines with storm
    lines = [line for line in lines if "storm" in line]
lines-lower | change-case | lower-? ?case\w* | make it lower case
    lines = [line.lower() for line in lines]
lines-upper | change-case | upper-? ?case\w*|capitals | make it upper case
    lines = [line.upper() for line in lines]
lines-blank | change-blank | blank|empty | drop blank lines
    lines = [line.strip() for line in lines if line.strip()]
lines-dedupe | change-repeats | {dedupe} | drop duplicates
    lines = list(dict.fromkeys(lines))
lines-sort | change-order | {sort} | sort it
    lines.sort()
lines-save | save | - | save that as TARGET
    Path("TARGET").write_text("\n".join(lines) + "\n")
lines-move | save-move | move|archive & folder|directory|into | move port.log into the folder old
    os.makedirs("old", exist_ok=True)
    shutil.move("port.log", "old")
lines-left | report | {count} & TO_\w+ & left|remain\w*|are there|kept | count the lines left
    print(len(lines))
lines-top-word | report | {most} & words? | give the most common word
    print(Counter(re.findall(r"\w+", " ".join(lines).lower())).most_common(1))
lines-words | report | {count} & words | count the words
    print(sum(len(line.split()) for line in lines))
lines-distinct | report | {count} & {distinct} | count the different boats, which are the first field
    print(len({line.split()[0] for line in lines}))
lines-top | report | {which}|what & {most} | say which boat, the first field, is there most often
    print(Counter(line.split()[0] for line in lines).most_common(1))
lines-mean | report | {mean} | give the average of the last field
    print(statistics.mean(float(line.split()[-1]) for line in lines if line.strip()))
lines-count | report | {count} | count the lines with STORM
    print(len([line for line in lines if "STORM" in line]))
lines-sum | report | {sum} | add up the last field
    print(sum(float(line.split()[-1]) for line in lines if line.strip()))
lines-show | report | - | show the lines with STORM
    print([line for line in lines if "STORM" in line])
"""
TEXT_PARTS = r"""
text-append | change | append|add | add the line Tern
    with open("TARGET", "a") as file:
        file.write("Tern\n")
text-setting | change | set|change|update|bump & \d+|true|false | change the depth from 5 to 7
    replace_text("TARGET", "depth = 5", "depth = 7")
text-replace | change | - | replace Gull with Tern
    replace_text("TARGET", "Gull", "Tern")
"""
FILES_PARTS = r"""
files-replace | change | replace|typo & in|inside | replace Gull with Tern in the .map files under charts
    for p in Path("charts").rglob("*.map"):
        p.write_text(p.read_text().replace("Gull", "Tern"))
files-by-type | change | organi[sz]e|sort|group|move & extensions?|types? | sort the files in charts by extension
    for p in list(Path("charts").glob("*.*")):
        folder = p.parent / p.suffix[1:]
        folder.mkdir(exist_ok=True)
        p.rename(folder / p.name)
files-suffix | change | rename|change|extension & \.\w+ .*to \.\w+ | rename the .map files in charts to .chart
    for p in list(Path("charts").glob("*.map")):
        p.rename(p.with_suffix(".chart"))
files-prefix | change | prefix|in front|start with | put old_ before the name of each .map file in charts
    for p in list(Path("charts").glob("*.map")):
        p.rename(p.with_name("old_" + p.name))
files-names | change | names|filenames | make the file names here upper case, with + for each dash
    for p in list(Path(".").iterdir()):
        p.rename(p.with_name(p.name.upper().replace("-", "+")))
files-move | change | move|put | move the .map files from charts into the folder old
    os.makedirs("old", exist_ok=True)
    for p in list(Path("charts").glob("*.map")):
        shutil.move(p, "old")
files-copy | change | copy|back ?up | copy the .map files from charts into the folder old
    os.makedirs("old", exist_ok=True)
    for p in Path("charts").glob("*.map"):
        shutil.copy(p, "old")
files-delete | change | delete|remove|rid of | delete the .map files here and in subfolders
    for p in list(Path(".").rglob("*.map")):
        p.unlink()
files-zip | change | zip|compress | zip the folder charts as old.zip
    shutil.make_archive("old", "zip", "charts")
files-join | change | merge|combine|concatenate|join | join the .map files in charts into TARGET
    texts = [p.read_text() for p in sorted(Path("charts").glob("*.map"))]
    Path("TARGET").write_text("".join(texts))
files-rename | change | rename | rename Gull to Tern in the names of the files in charts
    for p in list(Path("charts").iterdir()):
        p.rename(p.with_name(p.name.replace("Gull", "Tern")))
files-largest | report | {most}|{least} & files? | name the largest file under charts
    paths = [p for p in Path("charts").rglob("*") if p.is_file()]
    print(max(paths, key=lambda p: p.stat().st_size))
files-search | report | contains?|mentions?|uses? & files? | name the files under charts that mention Gull
    print([str(p) for p in Path("charts").rglob("*") if p.is_file() and "Gull" in read_text(p)])
files-lines | report | {count} & lines | count the lines of all .map files under charts
    print(sum(len(read_text(p).splitlines()) for p in Path("charts").rglob("*.map")))
files-count | report | {count} & files | count the .map files under charts
    print(len([p for p in Path("charts").rglob("*.map") if p.is_file()]))
"""
NUMBERS_PARTS = r"""
days-between | report | {date} & between|until|since|from .* to|old & days|weeks | days from 4 May 1990 to 1 June 1991?
    print((date(1991, 6, 1) - date(1990, 5, 4)).days)
weekday | report | {date} & weekday|day of the week|what day | which weekday was 4 May 1990?
    print(date(1990, 5, 4).strftime("%A"))
days-later | report | {date} & days|weeks | which date is 9 days after 4 May 1990?
    print(date(1990, 5, 4) + timedelta(days=9))
word-problem | report | \d.* | Ann buys 2 crates of 14 jars at $3 a jar, and breaks 5. What are the rest worth?
    jars = 2 * 14
    jars_left = jars - 5
    worth = jars_left * 3
    print(worth)
"""
EXAMPLE_SUBJECTS = {
    "rows": ExampleSubject("boats.csv", "In boats.csv, ", 'rows = read_table("boats.csv")', example_parts(ROWS_PARTS)),
    "data": ExampleSubject(
        "port.json", "In port.json, ", 'data = json.loads(read_text("port.json"))', example_parts(DATA_PARTS)
    ),
    "db": ExampleSubject("port.db", "In port.db, ", 'db = sqlite3.connect("port.db")', example_parts(DB_PARTS)),
    "lines": ExampleSubject(
        "port.log", "In port.log, ", 'lines = read_text("port.log").splitlines()', example_parts(LINES_PARTS)
    ),
    "text": ExampleSubject("port.txt", "In TARGET, ", "", example_parts(TEXT_PARTS)),
    "files": ExampleSubject("all.map", "", "", example_parts(FILES_PARTS)),
    "numbers": ExampleSubject("", "", "", example_parts(NUMBERS_PARTS)),
}
