"""Parts of worked examples about tables, JSON and databases. example_parts.py explains the notation."""

ROWS_PARTS = r"""
rows-join | join | _second & join\w*|merge|match\w*|look ?up|combine|add|enrich
    # join docks.csv to it on id | (?s)read_table.*(?:==|get\(|\]\])
    others = read_table("docks.csv")
    rows = [{**r, **other} for r in rows for other in others if r["id"] == other["id"]]
rows-before | before | {count} & (?:were|was|you|got) (?:removed|dropped|deleted|remove|drop|delete)
    # count the boats
    count_before = len(rows)
rows-not-value | value | _value & {drop}|not
    # drop the red boats | !=|not
    rows = [r for r in rows if r["colour"] != "red"]
rows-set-number | value | _value & (?:(?:change|set|update|make).* to|should be) \W?\d[\d.]* & \w+ & TO_\w+
    # set the size of the red boats to 9
    for r in rows:
        if r["colour"] == "red":
            r["size"] = 9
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
rows-others | otherwise | {picking} & {drop}
    # drop those whose owner is Gull | \bif\b|filter
    rows = [r for r in rows if not r["owner"] == "Gull"]
rows-some | otherwise | {picking}
    # take those whose owner is Gull | \bif\b|filter
    rows = [r for r in rows if r["owner"] == "Gull"]
rows-each | otherwise | _alike
    # replace Gull with Tern in each name | \bfor\b|sort|\[.*:|revers|shuffle|sample|delimiter|zip\(
    for r in rows:
        r["name"] = r["name"].replace("Gull", "Tern")
rows-delimited | save | TO_CSV & (?:to|into|as) (?:an? )?(?:semi-?colon|pipe)\S*|semi-?colon.\w+ copy
    # save that with semicolons as TARGET | delimiter|sep|join|replace
    write_table("TARGET", rows, delimiter=";")
rows-database | save | TO_(?:DB|SQLITE3?) & \w+
    # save that in TARGET, as the table boats | (?s)^(?!.*boats).*commit
    db = sqlite3.connect("TARGET")
    db.execute(f"CREATE TABLE boats {tuple(rows[0])}")
    for r in rows:
        db.execute(f"INSERT INTO boats VALUES ({','.join('?' * len(r))})", list(r.values()))
    db.commit()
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
data-compact | save | TO_JSON & minif\w+|compact|(?:one|single) line
    # save that without spaces as TARGET | separators
    Path("TARGET").write_text(json.dumps(data, separators=(",", ":")))
data-sorted | save | TO_JSON & sort\w* & keys
    # save that with sorted keys as TARGET | sort
    Path("TARGET").write_text(json.dumps(data, indent=2, sort_keys=True) + "\n")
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
db-tables | report | tables|schema & \w+
    # list its tables
    print(db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall())
db-count | report | {count}
    # count the red boats
    print(db.execute("SELECT COUNT(*) FROM boats WHERE colour = 'red'").fetchall())
db-sum | report | -
    # give the total size of the red boats
    print(db.execute("SELECT SUM(size) FROM boats WHERE colour = 'red'").fetchall())
"""
