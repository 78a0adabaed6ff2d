"""The parts that worked examples are made of, by what is being worked on.

An example takes at most one part of each stage, in the order given here. A part is offered when all of its cues are
in the task; the one with the most cues wins, and then the earlier. In the cues, _value stands for a value of the
file's cells, _label for a column of text and TO_CSV for a file of that type to be written. With no cue, as in other
languages than English, the stage's plainest part serves.
"""

from typing import NamedTuple

EXAMPLE_NOUNS = (
    "boats?",
    "charts",
    "gull",
    "tern",
    "docks?",
    "storm",
    "jars",
)  # an answer that has one tells of the example


class ExamplePart(NamedTuple):
    name: str
    stage: str
    cues: tuple[str, ...]
    task: str
    sign: str  # a pattern that any code which does this has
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
    """A part is a line `name | stage | cue & cue`; and then, indented, `# task` or `# task | sign`, and its code."""
    parts = []
    for entry in table.strip().replace("\n    ", "\0").split("\n"):
        head, remark, *code = entry.split("\0")
        (name, stage, cues), (task, _, sign) = head.split(" | "), remark[2:].partition(" | ")
        words = tuple(cue.strip() for cue in cues.split(" & ") if cue != "-")
        parts.append(ExamplePart(name, stage, words, task, sign, "\n".join(code)))
    return parts


ROWS_PARTS = r"""
rows-before | before | {count} & (?:were|was|you|got) (?:removed|dropped|deleted|remove|drop|delete)
    # count the boats
    count_before = len(rows)
rows-not-value | value | _value & {drop}|not
    # drop the red boats | !=|not
    rows = [r for r in rows if r["colour"] != "red"]
rows-set-value | value | _value & (?:change|set|update|mark|replace).* (?:to|as|with) & TO_\w+
    # paint the red boats tan
    for r in rows:
        if r["colour"] == "red":
            r["colour"] = "tan"
rows-value | value | _value
    # take the red boats
    rows = [r for r in rows if r["colour"] == "red"]
rows-not-above | bound | {above} & (?:{drop}) .*(?:{above})
    # drop those with a size over 90 | <|not
    rows = [r for r in rows if r["size"] <= 90]
rows-not-below | bound | {below} & (?:{drop}) .*(?:{below})
    # drop those with a size under 90 | >|not
    rows = [r for r in rows if r["size"] >= 90]
rows-above | bound | {above}
    # take those with a size over 90
    rows = [r for r in rows if r["size"] > 90]
rows-below | bound | {below}
    # take those with a size under 90
    rows = [r for r in rows if r["size"] < 90]
rows-month | period | {month}
    # take those built in May | if
    rows = [r for r in rows if r["built"][5:7] == "05"]
rows-year | period | in (?:19|20)\d\d
    # take those built in 1990
    rows = [r for r in rows if r["built"][:4] == "1990"]
rows-fill | change-blank | {blank} & fill|replace|set & with|to
    # fill in 0 for an empty size
    for r in rows:
        if r["size"] == "":
            r["size"] = 0
rows-not-blank | change-blank | {blank} & {drop}
    # drop those without an owner | if
    rows = [r for r in rows if r["owner"] != ""]
rows-blank | change-blank | {blank}
    # take those without an owner
    rows = [r for r in rows if r["owner"] == ""]
rows-case | change-case | lower-? ?case\w*|upper-? ?case\w*|capitali[sz]e|title.case
    # make the names lower case
    for r in rows:
        r["name"] = r["name"].lower()
rows-dedupe | change-repeats | {dedupe}
    # drop the duplicates, keeping the first
    first = {}
    for r in rows:
        first.setdefault(r["name"], r)
    rows = list(first.values())
rows-dates | change | dates? & (?:re)?format\w*|iso|yyyy\S*|dd\W?mm\S*|mm\W?dd\S* & iso|(?:to|as|into) \W?yyyy\S*
    # write the date built as YYYY-MM-DD | strftime
    for r in rows:
        r["built"] = r["built"].strftime("%Y-%m-%d")
rows-other-dates | change | dates? & (?:to|as|into) \W?(?:dd|mm)\W\S*
    # write the date built as DD.MM.YYYY | strftime
    for r in rows:
        r["built"] = r["built"].strftime("%d.%m.%Y")
rows-split-column | change | split|separate & into (?:\S+ ){1,3}and|two columns
    # split the column place into dock and berth | split|partition
    for r in rows:
        r["dock"], _, r["berth"] = r.pop("place").partition(" ")
rows-trim | change | trim|strip & (?:white ?)?spaces?
    # drop the spaces around each cell
    rows = [{k: v.strip() for k, v in r.items()} for r in rows]
rows-round | change | round & decimals?|places?|nearest|whole
    # round size to 1 decimal | round
    for r in rows:
        r["size"] = round(r["size"], 1)
rows-new-column | change | add|new|append & column|field
    # add a column area, of size times width
    for r in rows:
        r["area"] = round(r["size"] * r["width"], 2)
rows-new-row | change | add|append|insert & row|entry|record|line
    # add a row for Tern, of size 7
    rows.append({"name": "Tern", "size": 7})
rows-rename | change | rename & columns?|header|field
    # rename the column size to length
    rows = [{("length" if k == "size" else k): v for k, v in r.items()} for r in rows]
rows-drop-column | change | {drop}|without & columns?
    # drop the column size
    for r in rows:
        del r["size"]
rows-columns | change | only|just & columns?|fields?
    # keep only the columns name and size
    rows = [{"name": r["name"], "size": r["size"]} for r in rows]
rows-cut | change | reduce|decrease|discount|cut
    # reduce size by 5%
    for r in rows:
        r["size"] = round(r["size"] * 0.95, 2)
rows-raise | change | raise|increase|double|multiply
    # raise size by 5%
    for r in rows:
        r["size"] = round(r["size"] * 1.05, 2)
rows-sort-down | change-order | {sort} & {down}
    # sort by size, highest first | reverse|-
    rows.sort(key=lambda r: r["size"], reverse=True)
rows-sort | change-order | {sort}
    # sort by name | sort
    rows.sort(key=lambda r: r["name"])
rows-highest | change-order | (?:top|bottom) (?:\d+|three|five|ten)|(?:\d+|three|five|ten) (?:{most})
    # take the 9 with the highest size | sort|largest
    rows = sorted(rows, key=lambda r: r["size"], reverse=True)[:9]
rows-split | save | split|separate|one \w+ per|own file & per|by|each & TO_CSV
    # save one file per owner
    for owner in {r["owner"] for r in rows}:
        write_table(f"{owner}.csv", [r for r in rows if r["owner"] == owner])
rows-counts-json | save | {group} & {count}|counts & TO_JSON
    # save the number of boats per owner as TARGET
    Path("TARGET").write_text(json.dumps(Counter(r["owner"] for r in rows)))
rows-totals-json | save | {group}|totals & TO_JSON
    # save the total size per owner as TARGET
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    Path("TARGET").write_text(json.dumps({k: round(v, 2) for k, v in totals.items()}))
rows-mapping | save | map(?:s|ping)?|keyed|dict\w*|lookup & TO_JSON
    # save a map from name to size as TARGET
    Path("TARGET").write_text(json.dumps({r["name"]: r["size"] for r in rows}))
rows-totals-table | save | {group} & TO_CSV
    # save the total size per owner as TARGET
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    write_table("TARGET", [{"owner": k, "size": round(v, 2)} for k, v in totals.items()])
rows-markdown | save | TO_MD & table
    # save that as TARGET
    write_table("TARGET", rows)
rows-save | save | TO_(?:CSV|TSV|JSONL?|XLSX)
    # save that as TARGET
    write_table("TARGET", rows)
rows-best | save | TO_(?:TXT|MD) & {most} & name|{which}
    # save the owner with the greatest total size in TARGET | max|most|sort
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    Path("TARGET").write_text(max(totals, key=totals.get))
rows-totals-text | save | TO_(?:TXT|MD) & {group}
    # save the total size per owner in TARGET
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    Path("TARGET").write_text("".join(f"{k}: {round(v, 2)}\n" for k, v in totals.items()))
rows-names | save | TO_(?:TXT|MD) & per line|each line|names|list
    # save their names in TARGET, one per line
    Path("TARGET").write_text("\n".join(r["name"] for r in rows) + "\n")
rows-number | save | TO_(?:TXT|MD) & {count}
    # save their number in TARGET
    Path("TARGET").write_text(str(len(rows)))
rows-average | save | TO_(?:TXT|MD) & {mean}
    # save their average size in TARGET
    Path("TARGET").write_text(str(statistics.mean(r["size"] for r in rows)))
rows-figure | save | TO_(?:TXT|MD)
    # save their total size in TARGET
    Path("TARGET").write_text(str(round(sum(r["size"] for r in rows), 2)))
rows-columns-named | report | columns|headers? & what|which|{count}
    # list the columns
    print(len(rows[0]), list(rows[0]))
rows-commonest | report | {which} & {most} & {often}
    # say which owner is there most often
    print(Counter(r["owner"] for r in rows).most_common(1))
rows-top | report | {which} & {most}
    # say which owner has the greatest total size | max|most|sort
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    print(max(totals, key=totals.get))
rows-bottom | report | {which} & {least}
    # say which owner has the smallest total size | min|most|sort
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    print(min(totals, key=totals.get))
rows-removed | report | {count} & (?:were|was|you|got) (?:removed|dropped|deleted|remove|drop|delete)
    # count those dropped
    print(count_before - len(rows))
rows-count | report | {count}
    # count them
    print(len(rows))
rows-mean | report | {mean}
    # give the average size | mean|/
    print(statistics.mean(r["size"] for r in rows))
rows-sum | report | {sum}
    # give the total size
    print(sum(r["size"] for r in rows))
rows-max | report | {most}
    # give the highest size
    print(max(r["size"] for r in rows))
rows-min | report | {least}
    # give the lowest size
    print(min(r["size"] for r in rows))
rows-list | report | who|which|list|names?
    # list their names
    print([r["name"] for r in rows])
"""
DATA_PARTS = r"""
data-rename | change | rename
    # rename the dock's depth to draught
    data["dock"]["draught"] = data["dock"].pop("depth")
data-remove | change | remove|delete|drop
    # remove the dock's depth
    del data["dock"]["depth"]
data-append | change | add|append & list|array
    # add Tern to the list of boats
    data["boats"].append("Tern")
data-switch | change | turn|switch|(?:en|dis)able|true|false|off & set|change
    # turn lights off and set the dock's depth to 7
    data["lights"] = False
    data["dock"]["depth"] = 7
data-set | change | set|change|update|bump|add|turn|switch|(?:en|dis)able|make|increase
    # set the dock's depth to 7
    data["dock"]["depth"] = 7
data-table | save | TO_(?:CSV|TSV|XLSX)
    # save its keys and values as TARGET
    write_table("TARGET", [{"key": k, "value": v} for k, v in data.items()])
data-save | save | TO_JSON
    # save that as TARGET
    Path("TARGET").write_text(json.dumps(data, indent=2) + "\n")
data-count | report | {count}
    # count the boats
    print(len(data["boats"]))
data-sum | report | {sum}
    # add up the fees
    print(sum(data["fees"].values()))
data-value | report | -
    # give the dock's depth
    print(data["dock"]["depth"])
"""
DB_PARTS = r"""
db-export | save | TO_(?:CSV|JSON|XLSX)
    # save each boat's name and size as TARGET
    write_table("TARGET", db.execute("SELECT name, size FROM boats").fetchall(), ["name", "size"])
db-delete | save | TO_(?:DB|SQLITE3?) & {drop}
    # delete the red boats | commit
    db.execute("DELETE FROM boats WHERE colour = 'red'")
    db.commit()
db-insert | save | TO_(?:DB|SQLITE3?) & add|insert
    # add the red boat Gull | commit
    db.execute("INSERT INTO boats (name, colour) VALUES ('Gull', 'red')")
    db.commit()
db-change | save | -
    # paint the boat Gull red
    db.execute("UPDATE boats SET colour = 'red' WHERE name = 'Gull'")
    db.commit()
db-count | report | {count}
    # count the red boats
    print(db.execute("SELECT COUNT(*) FROM boats WHERE colour = 'red'").fetchall())
db-sum | report | -
    # give the total size of the red boats
    print(db.execute("SELECT SUM(size) FROM boats WHERE colour = 'red'").fetchall())
"""
LINES_PARTS = r"""
lines-mails | pick | (?:extract|pull|find|collect|list|all|many).* e-?mails?(?: address\w*)?
    # take the mail addresses | @
    lines = re.findall(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", "\n".join(lines))
lines-links | pick | urls|links
    # take the links | http
    lines = re.findall(r"https?://[^\s<>()]*[\w/]", "\n".join(lines))
lines-addresses | pick | ip(?:s| address\w*)
    # take the IP addresses | \\d|0-9|split
    lines = re.findall(r"\d+\.\d+\.\d+\.\d+", "\n".join(lines))
lines-replace | change | replace|swap
    # replace Gull with Tern
    lines = [line.replace("Gull", "Tern") for line in lines]
lines-drop-start | change | {drop} & start\w*|begin\w*|comments?
    # drop lines that start with ; | startswith|match|\[0
    lines = [line for line in lines if not line.startswith(";")]
lines-drop | change | {drop} & contain\w*|mention\w*|with|(?-i:[A-Z]{4,}) lines
    # drop lines with storm | not
    lines = [line for line in lines if "storm" not in line]
lines-keep | change | {pick} & (?:the|all|every) \w+ lines?|lines? (?:that|with|contain\w*|mention\w*)
    # take the lines with storm
    lines = [line for line in lines if "storm" in line]
lines-head | change | first \w+ lines
    # take the first 9 lines
    lines = lines[:9]
lines-tail | change | last \w+ lines
    # take the last 9 lines
    lines = lines[-9:]
lines-numbered | change | line numbers?|number (?:the|each|every|all)
    # number the lines
    lines = [f"{n}. {line}" for n, line in enumerate(lines, 1)]
lines-reverse | change | revers\w+ (?:the )?(?:order|lines)
    # reverse the lines
    lines.reverse()
lines-trim | change-space | white ?space|trailing|trim
    # drop the spaces at the ends of lines
    lines = [line.rstrip() for line in lines]
lines-lower | change-case | lower-? ?case\w*
    # make it lower case | lower
    lines = [line.lower() for line in lines]
lines-upper | change-case | upper-? ?case\w*|capitals
    # make it upper case | upper
    lines = [line.upper() for line in lines]
lines-blank | change-blank | blanks?|empty
    # drop blank lines
    lines = [line for line in lines if line.strip()]
lines-dedupe | change-repeats | {dedupe}
    # drop duplicates | set\(|fromkeys|not in|\{
    lines = list(dict.fromkeys(lines))
lines-sort-numbers | change-order | {sort} & numbers|numeric\w*
    # sort it as numbers | sort
    lines.sort(key=float)
lines-sort | change-order | {sort}
    # sort it | sort
    lines.sort()
lines-word-counts | save | TO_JSON & words? & count\w*|frequenc\w+|often
    # save how often each word occurs as TARGET
    Path("TARGET").write_text(json.dumps(Counter(re.findall(r"\w+", " ".join(lines).lower()))))
lines-settings | save | TO_JSON & object|keys?|dict\w*|settings|pairs
    # save its key=value lines as TARGET | dict\(|\{k|\] *=
    settings = {}
    for line in lines:
        key, sign, value = line.partition("=")
        if sign and not key.startswith("#"):
            settings[key.strip()] = value.strip()
    Path("TARGET").write_text(json.dumps(settings))
lines-json | save | TO_JSON & list|array
    # save that as TARGET
    Path("TARGET").write_text(json.dumps(lines))
lines-table | save | TO_(?:CSV|TSV|XLSX)
    # save its fields as TARGET, with the columns name and size
    write_table("TARGET", [line.split() for line in lines], ["name", "size"])
lines-number | save | TO_TXT & (?:write|save|put) (?:the|that) (?:count|number|total)
    # save their number in TARGET
    Path("TARGET").write_text(str(len(lines)))
lines-save | save | TO_(?!JSON)\w+
    # save that as TARGET
    Path("TARGET").write_text("\n".join(lines) + "\n")
lines-left | report | {count} & TO_\w+ & left|remain\w*|(?:are|were) there|kept|them|that (?:is|was)
    # count the lines left
    print(len(lines))
lines-top-word | report | {most} & words?
    # give the most common word
    print(Counter(re.findall(r"\w+", " ".join(lines).lower())).most_common(1))
lines-longest | report | longest|shortest & line|word & what|which|find|print
    # give the longest line
    print(max(lines, key=len))
lines-one-word | report | {count} & times|often & word|appear\w*|occur\w*
    # count the word gull
    print(re.findall(r"\w+", " ".join(lines).lower()).count("gull"))
lines-distinct-words | report | {count} & words & {distinct}
    # count the different words
    print(len(set(re.findall(r"\w+", " ".join(lines).lower()))))
lines-words | report | {count} & words
    # count the words
    print(sum(len(line.split()) for line in lines))
lines-distinct | report | {count} & {distinct}
    # count the different boats, which are the first field
    print(len({line.split()[0] for line in lines if line.strip()}))
lines-all | report | {count} & (?:many|of|the) lines (?:are )?(?:there|in|does|long)
    # count the lines
    print(len(lines))
lines-top | report | {which}|what & most|{often}
    # say which boat, the first field, is there most often
    print(Counter(line.split()[0] for line in lines).most_common(1))
lines-mean | report | {mean}
    # give the average of the last field
    print(statistics.mean(float(line.split()[-1]) for line in lines if line.strip()))
lines-count | report | {count}
    # count the lines with STORM
    print(len([line for line in lines if "STORM" in line]))
lines-max | report | {most}|{least}
    # give the highest of the last field
    print(max(float(line.split()[-1]) for line in lines if line.strip()))
lines-sum | report | {sum}
    # add up the last field
    print(sum(float(line.split()[-1]) for line in lines if line.strip()))
lines-show | report | lines
    # show the lines with STORM
    print([line for line in lines if "STORM" in line])
"""
TEXT_PARTS = r"""
text-prepend | change | add|put|insert|prepend & top|start|beginning|first line
    # put the line Tern at the top
    Path("TARGET").write_text("Tern\n" + read_text("TARGET"))
text-append | change | append|add|put|at the (?:end|bottom)
    # add the line Tern
    append_line("TARGET", "Tern")
text-setting | change | set|change|update|bump|turn|switch & \d[\d.]*|true|false|on|off|set \S+ to
    # change the depth from 5 to 7
    replace_text("TARGET", "depth = 5", "depth = 7")
text-replace | change | -
    # replace Gull with Tern
    replace_text("TARGET", "Gull", "Tern")
"""
FILE_PARTS = r"""
file-into | change | move|put|archive & folder|directory|into|\w+/
    # move port.map into the folder old
    os.makedirs("old", exist_ok=True)
    shutil.move("port.map", "old")
file-copy-into | change | copy|back ?up & folder|directory|\w+/
    # copy port.map into the folder old
    os.makedirs("old", exist_ok=True)
    shutil.copy("port.map", "old")
file-copy | change | copy|back ?up|duplicate
    # copy port.map to dock.map
    shutil.copy("port.map", "dock.map")
file-delete | change | delete|remove|rm
    # delete port.map
    os.remove("port.map")
file-rename | change | rename|move
    # rename port.map to dock.map
    os.rename("port.map", "dock.map")
file-unzip | change | unzip|unpack|extract
    # unpack port.zip into the folder old
    shutil.unpack_archive("port.zip", "old")
"""
FILES_PARTS = r"""
files-starting | name | (?:start|begin)(?:s|ning|ing)? with
    # take those whose name starts with sea | startswith|match|\*
    files = [p for p in files if p.name.startswith("sea")]
files-ending | name | end(?:s|ing)? (?:with|in) (?!\.)\S+
    # take those whose name ends with sea
    files = [p for p in files if p.stem.endswith("sea")]
files-named | name | (?:with|have|has|contain\w*) (?!spaces?)\S+ in (?:the|their|its) (?:file ?)?names?|names? contains?
    # take those with sea in their name
    files = [p for p in files if "sea" in p.name]
files-holding | text | contain(?:s|ing)?(?! \S+ in)|mention(?:s|ing)?
    # take those that mention Gull
    files = [p for p in files if "Gull" in read_text(p)]
files-copies | text | duplicates?|identical|same contents?
    # take those with the same content as an earlier one | read|hash|cmp
    contents = [p.read_bytes() for p in files]
    files = [p for n, p in enumerate(files) if contents[n] in contents[:n]]
files-excepting | name | except|other than|apart from|but (?:not|keep|leave)
    # take all but sea.map | !=|not
    files = [p for p in files if p.name != "sea.map"]
files-empty | size | empty|zero.bytes?
    # take the empty ones | st_size|getsize|read
    files = [p for p in files if p.stat().st_size == 0]
files-large | size | {above} & \d* ?(?:[kmg]b|bytes)
    # take those over 9 KB
    files = [p for p in files if p.stat().st_size > 9 * 1024]
files-aged | age | older than
    # take those older than 9 days
    files = [p for p in files if p.stat().st_mtime < time.time() - 9 * 86400]
files-replace | change | replace|typo|change|rename & {contents}
    # replace Gull with Tern in their text | read
    for p in files:
        if "Gull" in read_text(p):
            replace_text(p, "Gull", "Tern")
files-by-type | change | organi[sz]e|sort|group|move|put|tidy & extensions?|types? & \w*folders?|\w*director\w+|by
    # put each in a subfolder named after its extension
    for p in files:
        folder = p.parent / p.suffix[1:]
        folder.mkdir(exist_ok=True)
        p.rename(folder / p.name)
files-by-date | change | organi[sz]e|sort|group|move|put & (?:by|per|each|after|their|its) (?:the )?(?:year|month)
    # put each in a subfolder named after the year in its name
    for p in files:
        folder = p.parent / re.search(r"\d{4}", p.name)[0]
        folder.mkdir(exist_ok=True)
        p.rename(folder / p.name)
files-suffix | change | rename|change|extension & to \*?\.\w+|extensions? .*to
    # give them the extension .chart
    for p in files:
        p.rename(p.with_suffix(".chart"))
files-turned-dates | change | rename|change & \w*(?:[\dmd]{2}\W){2}[\dy]{4}\w* & \w*[\dy]{4}\W\w\w\W\w+
    # turn the date in their names from DD.MM.YYYY to YYYY-MM-DD
    for p in files:
        p.rename(p.with_name(re.sub(r"(\d\d)\W(\d\d)\W(\d{4})", r"\3-\2-\1", p.name)))
files-numbered | change | rename|number & sequen\w+|numbered|\w*0?1\.\w+|in order
    # rename them to sea_1, sea_2 and so on
    for n, p in enumerate(files, 1):
        p.rename(p.with_name(f"sea_{n}{p.suffix}"))
files-unprefix | change | {drop} & prefix|suffix|(?:file ?)?names? & from|prefix
    # take sea_ out of their names
    for p in files:
        p.rename(p.with_name(p.name.replace("sea_", "")))
files-prefix | change | prefix\w*|prepend|in front|(?:start|beginning) of
    # put sea_ before each name
    for p in files:
        p.rename(p.with_name("sea_" + p.name))
files-postfix | change | suffix|(?:add|append) .* (?:end of|before the extension)
    # put _sea after each name
    for p in files:
        p.rename(p.with_name(p.stem + "_sea" + p.suffix))
files-case-spaces | change | lower-? ?case\w* & spaces?|underscores?|dash\w*|hyphens?
    # make the names lower case, with + for each dash
    for p in files:
        p.rename(p.with_name(p.name.lower().replace("-", "+")))
files-lower | change | lower-? ?case\w*
    # make the names lower case | lower
    for p in files:
        p.rename(p.with_name(p.name.lower()))
files-upper | change | upper-? ?case\w*
    # make the names upper case | upper
    for p in files:
        p.rename(p.with_name(p.name.upper()))
files-spaces | change | spaces|underscores|dashes|hyphens
    # replace each dash in the names with +
    for p in files:
        p.rename(p.with_name(p.name.replace("-", "+")))
files-join-tables | change | merge|combine|concatenate|join|stack & TO_(?:CSV|XLSX|JSON)
    # join their rows into TARGET
    rows = [r for p in files for r in read_table(p)]
    write_table("TARGET", rows)
files-join | change | merge|combine|concatenate|join
    # join them into TARGET
    lines = [line for p in files for line in read_text(p).splitlines()]
    Path("TARGET").write_text("\n".join(lines) + "\n")
files-convert | change | convert|turn
    # convert each to JSON
    for p in files:
        write_table(p.with_suffix(".json"), read_table(p))
files-zip | change | zip|compress|TO_ZIP
    # zip them as TARGET
    with zipfile.ZipFile("TARGET", "w", zipfile.ZIP_DEFLATED) as archive:
        for p in files:
            archive.write(p)
files-index | change | list|index|names & TO_(?:TXT|MD)
    # save their names in TARGET, one per line
    Path("TARGET").write_text("".join(p.name + "\n" for p in files))
files-copy | change | copy|back ?up
    # copy them into the folder old | copy
    os.makedirs("old", exist_ok=True)
    for p in files:
        shutil.copy(p, "old")
files-move | change | move|put|archive
    # move them into the folder old | move|rename|replace
    os.makedirs("old", exist_ok=True)
    for p in files:
        shutil.move(p, "old")
files-delete | change | delete|remove|rid of|erase|clean|purge
    # delete them
    for p in files:
        p.unlink()
files-rename | change | rename
    # rename Gull to Tern in their names
    for p in files:
        p.rename(p.with_name(p.name.replace("Gull", "Tern")))
files-longest | report | {most}|{least} & lines
    # name the one with the most lines
    print(max(files, key=lambda p: len(read_text(p).splitlines())))
files-newest | report | newest|latest|oldest|recent\w*
    # name the newest
    print(max(files, key=lambda p: p.stat().st_mtime))
files-largest | report | {most}|{least}
    # name the largest
    print(max(files, key=lambda p: p.stat().st_size))
files-some-lines | report | {count} & (?-i:[A-Z]{4,}s?)(?! files)|errors|warnings & across|in all|lines|total
    # count their lines with STORM
    print(sum("STORM" in line for p in files for line in read_text(p).splitlines()))
files-lines | report | {count} & lines
    # count their lines
    print(sum(len(read_text(p).splitlines()) for p in files))
files-words | report | {count} & words
    # count their words
    print(sum(len(read_text(p).split()) for p in files))
files-rows | report | {count} & rows|records
    # count their rows
    print(sum(len(read_table(p)) for p in files))
files-size | report | bytes|total size|how big|disk space
    # give their total size
    print(sum(p.stat().st_size for p in files), "bytes")
files-count | report | {count}
    # count them
    print(len(files))
files-sum | report | {sum}
    # give the total of the column size in all of them
    print(sum(r["size"] for p in files for r in read_table(p)))
files-list | report | -
    # name them
    print([str(p) for p in files])
"""
PAIR_PARTS = r"""
pair-shared | pick | both|common|shared?|also in|overlap\w*
    # take the lines that are in both
    lines = [line for line in first if line in second]
pair-lacking | pick | missing from|(?:not|\w+n't)(?: \w+)? in|only in
    # take the lines of the first that the second lacks | not|-|difference
    lines = [line for line in first if line not in second]
pair-save | save | TO_\w+
    # save that as TARGET
    Path("TARGET").write_text("\n".join(lines) + "\n")
pair-count | report | {count}
    # count them
    print(len(lines))
pair-show | report | -
    # show them
    print(lines)
"""
NUMBERS_PARTS = r"""
working-days-later | report | {date} & \d+ (?:working|business|work) ?days & after|from|later|within
    # which date is 9 working days after 4 May 1990?
    days = [date(1990, 5, 4) + timedelta(days=n) for n in range(1, 999)]
    print([d for d in days if d.weekday() < 5][9 - 1])
weekdays-of-month | report | {count} & (?:mon|tues|wednes|thurs|fri|satur|sun)days & {month}
    # how many Tuesdays has May 1990?
    days = [date(1990, 1, 1) + timedelta(days=n) for n in range(366)]
    print(len([d for d in days if d.strftime("%A %B %Y") == "Tuesday May 1990"]))
weekdays-between | report | {count} & (?:mon|tues|wednes|thurs|fri|satur|sun)days & {date} & between|from
    # how many Tuesdays are there from 4 May 1990 to 1 June 1990, both included?
    start, end = date(1990, 5, 4), date(1990, 6, 1)
    days = [start + timedelta(days=n) for n in range((end - start).days + 1)]
    print(len([d for d in days if d.strftime("%A") == "Tuesday"]))
working-days | report | {date} & (?:working|business|work) ?days|weekdays & {count}
    # how many working days are there from 4 May 1990 to 1 June 1990, both included?
    start, end = date(1990, 5, 4), date(1990, 6, 1)
    days = [start + timedelta(days=n) for n in range((end - start).days + 1)]
    print(len([d for d in days if d.weekday() < 5]))
weekday-later | report | {date} & weekday|day of the week & \d+ (?:days|weeks)
    # which weekday is 9 days after 4 May 1990?
    print((date(1990, 5, 4) + timedelta(days=9)).strftime("%A %Y-%m-%d"))
weekday | report | {date} & weekday|day of (?:the )?week|what day (?:is|was|does|did|will)(?! \d+ (?:days|weeks))
    # which weekday was 4 May 1990?
    print(date(1990, 5, 4).strftime("%A"))
weeks-earlier | report | {date} & \d+ weeks (?:before|earlier|ago|prior)
    # the fair is on 4 May 1990. When is 9 weeks before it? | timedelta
    print(date(1990, 5, 4) - timedelta(weeks=9))
days-earlier | report | {date} & \d+ days (?:before|earlier|ago|prior)
    # which date is 9 days before 4 May 1990? | timedelta
    print(date(1990, 5, 4) - timedelta(days=9))
days-between | report | {date} & (?:many|of) (?:\w+ )?(?:days|weeks|nights)|days (?:between|from|until|since)
    # days from 4 May 1990 to 1 June 1991?
    print((date(1991, 6, 1) - date(1990, 5, 4)).days)
age | report | {date} & how old|age
    # how old is someone born on 4 May 1990, on 1 March 2001?
    born, on = date(1990, 5, 4), date(2001, 3, 1)
    print(on.year - born.year - ((on.month, on.day) < (born.month, born.day)))
days-later | report | {date} & \d+.(?:days?|weeks?)
    # which date is 9 days after 4 May 1990? | timedelta
    print(date(1990, 5, 4) + timedelta(days=9))
clock-between | report | \d\d?:\d\d.*\d\d?:\d\d\w* & minutes|hours|how long
    # how many minutes is it from 9:05 to 17:20?
    start, end = 9 * 60 + 5, 17 * 60 + 20
    print((end - start) % (24 * 60))
clock-later | report | \d\d?:\d\d\w* & what time|when
    # what time is it 2 hours and 9 minutes after 17:20?
    print((datetime(1990, 5, 4, 17, 20) + timedelta(hours=2, minutes=9)).strftime("%H:%M"))
instalments | report | loan|mortgage & monthly (?:re)?payments?|per month
    # what is the monthly payment on 900 at 6% a year over 2 years?
    rate, months = 6 / 100 / 12, 2 * 12
    print(round(900 * rate / (1 - (1 + rate) ** -months), 2))
compounding | report | compound\w* & \d.*
    # what is 900 at 6% a year, compounded quarterly, after 2 years?
    per_year = 4
    print(round(900 * (1 + 6 / 100 / per_year) ** (per_year * 2), 2))
percent-change | report | percent\w*|% & from \W?\d[\d.,]*(?: \w+)? to \W?\d[\d.,]*
    # a price goes from 90 to 99. By what percentage does it change?
    old, new = 90, 99
    print(round((new - old) / old * 100, 2))
percentages | report | \d+ ?(?:%|percent).*\d.*|\d.*\d ?(?:%|percent) & off|discount|tax|vat|tip
    # a 90 euro jar is 9% off, and 6% tax is added. What does it cost?
    price = 90 * (1 - 9 / 100)
    price = price * (1 + 6 / 100)
    print(round(price, 2))
word-problem | report | \d+[^\d.,].*\d.*|how (?:many|much)
    # Ann buys 2 crates of 14 jars at $3 a jar, and breaks 5. What are the rest worth?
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
    "first, second": ExampleSubject(
        "both.log",
        "Of port.log and dock.log, ",
        'first, second = read_text("port.log").splitlines(), read_text("dock.log").splitlines()',
        example_parts(PAIR_PARTS),
    ),
    "text": ExampleSubject("port.txt", "In TARGET, ", "", example_parts(TEXT_PARTS)),
    "file": ExampleSubject("", "", "", example_parts(FILE_PARTS)),
    "files": ExampleSubject(
        "all.map", "Of the files in charts, ", 'files = list_files("charts")', example_parts(FILES_PARTS)
    ),
    "numbers": ExampleSubject("", "", "", example_parts(NUMBERS_PARTS)),
}
