"""Worked examples, by the aid that shows them and by the Contract. The first of each list is for any wording.

Each is a task, and the code that follows the aid's opening.
"""

WorkedExample = tuple[str, str]
SQL_EXAMPLES: list[WorkedExample] = [
    ("what did the red items cost in total?", "SELECT SUM(cost) FROM t WHERE colour = 'red'"),
    ("how many of the items are not sold?", "SELECT COUNT(*) FROM t WHERE sold = 'no'"),
    ("how many different, distinct towns?", "SELECT COUNT(DISTINCT town) FROM t"),
    ("mean or average age in Oslo", "SELECT AVG(age) FROM t WHERE town = 'Oslo'"),
    (
        "who or which seller has the most in all?",
        "SELECT seller, SUM(cost) AS n FROM t GROUP BY seller ORDER BY n DESC LIMIT 1",
    ),
    ("which town comes up most often?", "SELECT town, COUNT(*) AS n FROM t GROUP BY town ORDER BY n DESC LIMIT 1"),
    ("what is the cheapest, or the oldest?", "SELECT item, cost FROM t ORDER BY cost LIMIT 1"),
    ("how much for each month?", "SELECT strftime('%Y-%m', day) AS month, SUM(cost) FROM t GROUP BY month"),
    ("total per town", "SELECT town, SUM(cost) FROM t GROUP BY town"),
    ("how much or how many did I have in march?", "SELECT SUM(cost) FROM t WHERE strftime('%m', day) = '03'"),
    ("who is older than 30? list them", "SELECT name FROM t WHERE age > 30"),
    ("what percentage of them have no town?", "SELECT 100.0 * SUM(town IS NULL) / COUNT(*) FROM t"),
    (
        "who comes next after Kim, or is listed before?",
        "SELECT name FROM t WHERE rowid = (SELECT rowid FROM t WHERE name = 'Kim') + 1",
    ),
    ("which item is listed last, or first at the top?", "SELECT item FROM t ORDER BY rowid DESC LIMIT 1"),
    (
        "difference in age between Kim and Lee",
        "SELECT ABS((SELECT age FROM t WHERE name = 'Kim') - (SELECT age FROM t WHERE name = 'Lee'))",
    ),
    ("Pearson correlation of age and cost", "SELECT CORR(age, cost) FROM t"),
    ("median cost", "SELECT MEDIAN(cost) FROM t"),
    ("standard deviation of cost", "SELECT STDDEV(cost) FROM t"),
    (
        "outliers by z-score",
        "SELECT COUNT(*) FROM t WHERE ABS(cost - (SELECT AVG(cost) FROM t)) > 3 * (SELECT STDDEV(cost) FROM t)",
    ),
    (
        "outliers by quartiles (IQR)",
        "SELECT COUNT(*) FROM t, (SELECT PERCENTILE(cost, 25) AS q1, PERCENTILE(cost, 75) AS q3 FROM t) "
        "WHERE cost < q1 - 1.5 * (q3 - q1) OR cost > q3 + 1.5 * (q3 - q1)",
    ),
]
# For tables that refer to each other, where a small model would answer with an id.
JOIN_EXAMPLES: list[WorkedExample] = [
    (
        "which shop has the most sales?",
        "SELECT shops.name, COUNT(*) AS n FROM sales JOIN shops ON sales.shop_id = shops.id "
        "GROUP BY shops.id ORDER BY n DESC LIMIT 1",
    ),
    (
        "how many sales, or how much in total, for the shops in Oslo?",
        "SELECT COUNT(*) FROM sales JOIN shops ON sales.shop_id = shops.id WHERE shops.town = 'Oslo'",
    ),
    ("what is the average size of the shops?", "SELECT AVG(size) FROM shops"),
    ("what is the name of the oldest shop?", "SELECT name FROM shops ORDER BY opened LIMIT 1"),
    ("which shops have no sales?", "SELECT name FROM shops WHERE id NOT IN (SELECT shop_id FROM sales)"),
]
ROWS_ANSWER_EXAMPLES: list[WorkedExample] = [
    ("what did the red items cost in total?", 'print(sum(r["cost"] for r in rows if r["colour"] == "red"))'),
    ("how many of the items are not sold?", 'print(len([r for r in rows if r["sold"] == "no"]))'),
    (
        "mean or average age in Oslo",
        'ages = [r["age"] for r in rows if r["town"] == "Oslo" and r["age"] != ""]\nprint(statistics.mean(ages))',
    ),
    (
        "who or which seller has the most in all?",
        'totals = Counter()\nfor r in rows:\n    totals[r["seller"]] += r["cost"]\nprint(totals.most_common(1))',
    ),
    (
        "what is the cheapest, or the oldest?",
        'best = min(rows, key=lambda r: r["cost"])\nprint(best["item"], best["cost"])',
    ),
    (
        "how much for each month, or per town?",
        'totals = Counter()\nfor r in rows:\n    totals[r["day"][:7]] += r["cost"]\n'
        "for month, total in sorted(totals.items()):\n    print(month, round(total, 2))",
    ),
    ("how much or how many did I have in march?", 'print(sum(r["cost"] for r in rows if r["day"][5:7] == "03"))'),
    ("who is older than 30? list them", 'print([r["name"] for r in rows if r["age"] > 30])'),
    (
        "Pearson correlation of age and cost",
        'known = [r for r in rows if r["age"] != "" and r["cost"] != ""]\n'
        'print(statistics.correlation([r["age"] for r in known], [r["cost"] for r in known]))',
    ),
    ("median cost", 'print(statistics.median(r["cost"] for r in rows if r["cost"] != ""))'),
    ("standard deviation of cost", 'print(statistics.stdev(r["cost"] for r in rows if r["cost"] != ""))'),
    (
        "outliers by z-score",
        'costs = [r["cost"] for r in rows if r["cost"] != ""]\n'
        "mean, sd = statistics.mean(costs), statistics.stdev(costs)\n"
        "print(sum(abs(x - mean) > 3 * sd for x in costs))",
    ),
    (
        "outliers by quartiles (IQR)",
        'costs = [r["cost"] for r in rows if r["cost"] != ""]\n'
        'q1, _, q3 = statistics.quantiles(costs, method="inclusive")\n'
        "print(sum(x < q1 - 1.5 * (q3 - q1) or x > q3 + 1.5 * (q3 - q1) for x in costs))",
    ),
]
ROWS_CHANGE_EXAMPLES: list[WorkedExample] = [
    (
        "change the cost of red items, double it",
        'for r in rows:\n    if r["colour"] == "red":\n        r["cost"] = round(r["cost"] * 2, 2)\n'
        "write_table(path, rows)",
    ),
    ("delete the rows that are sold", 'rows = [r for r in rows if r["sold"] != "yes"]\nwrite_table(path, rows)'),
    (
        "remove duplicates, by id",
        'unique = {}\nfor r in rows:\n    unique.setdefault(r["id"], r)\nwrite_table(path, list(unique.values()))',
    ),
    ("sort it by age", 'rows.sort(key=lambda r: r["age"])\nwrite_table(path, rows)'),
    ("add a column with the area", 'for r in rows:\n    r["area"] = r["w"] * r["h"]\nwrite_table(path, rows)'),
    ("add a row for Kim, who is 40", 'rows.append({"name": "Kim", "age": 40})\nwrite_table(path, rows)'),
    ("save or convert the red ones to red.json", 'write_table("red.json", [r for r in rows if r["colour"] == "red"])'),
    (
        "put the towns of adults in a text file, one on each line",
        'towns = [r["town"] for r in rows if r["age"] > 17]\nPath("towns.txt").write_text("\\n".join(towns) + "\\n")',
    ),
    (
        "add it up per month and save it",
        'totals = Counter()\nfor r in rows:\n    totals[r["day"][:7]] += r["cost"]\n'
        'write_table("months.csv", [{"month": m, "total": round(t, 2)} for m, t in sorted(totals.items())])',
    ),
]
FOLDER_ANSWER_EXAMPLES: list[WorkedExample] = [
    ("how many zip files are there?", 'print(len([f for f in folder.rglob("*") if f.suffix.lower() == ".zip"]))'),
    (
        "what are the biggest files, what takes up the space?",
        'files = [f for f in folder.rglob("*") if f.is_file()]\n'
        "for f in sorted(files, key=lambda f: -f.stat().st_size)[:5]:\n    print(f, f.stat().st_size)",
    ),
    (
        "which files are smaller than 1 KB?",
        'print([str(f) for f in folder.rglob("*") if f.is_file() and f.stat().st_size < 1000])',
    ),
    (
        "which of them mention or contain Oslo?",
        'print([str(f) for f in folder.rglob("*") if f.is_file() and "oslo" in read_text(f).lower()])',
    ),
]
FOLDER_CHANGE_EXAMPLES: list[WorkedExample] = [
    (
        "move the videos to a new folder films",
        '(folder / "films").mkdir(exist_ok=True)\nfor f in list_files(folder):\n'
        '    if f.suffix.lower() in (".mp4", ".mov", ".avi"):\n        f.rename(folder / "films" / f.name)',
    ),
    (
        "sort or tidy the files into folders by kind",
        'for f in list_files(folder):\n    kind = "other"\n'
        '    if f.suffix.lower() in (".mp4", ".mov"):\n        kind = "films"\n'
        '    elif f.suffix.lower() in (".zip", ".gz"):\n        kind = "archives"\n'
        "    os.renames(f, os.path.join(folder, kind, f.name))",
    ),
    ("rename the files to lower case names", "for f in list_files(folder):\n    f.rename(f.with_name(f.name.lower()))"),
    ("delete the backup files", 'for f in list_files(folder):\n    if f.suffix == ".bak":\n        f.unlink()'),
    ("make a copy of a.txt, or a backup", 'shutil.copy(folder / "a.txt", folder / "a-copy.txt")'),
    ("create a new file hello.txt with a greeting", '(folder / "hello.txt").write_text("Hello!\\n")'),
    (
        "replace the word Acme with Apex in all files, rename it",
        'for f in list_files(folder, "**/*"):\n    if "Acme" in read_text(f):\n        replace_text(f, "Acme", "Apex")',
    ),
]
TEXT_ANSWER_EXAMPLES: list[WorkedExample] = [
    (
        "what does it say about Oslo?",
        'for line in text.splitlines():\n    if "oslo" in line.lower():\n        print(line)',
    ),
    ("how many lines are warnings?", 'print(len([line for line in text.splitlines() if "WARN" in line]))'),
    ("how many words is it?", "print(len(text.split()))"),
    ("which id comes up most often?", 'print(Counter(re.findall(r"id=(\\w+)", text)).most_common(1))'),
]
TEXT_CHANGE_EXAMPLES: list[WorkedExample] = [
    ("change the town to Bergen, it is not Oslo", 'replace_text(path, "Oslo", "Bergen")'),
    (
        "set the port to 80",
        'text = read_text(path)\nPath(path).write_text(text.replace("port = 8000", "port = 80"))',
    ),
    ("add milk at the end", 'append_line(path, "milk")'),
    (
        "sort the lines alphabetically",
        'lines = sorted(read_text(path).splitlines(), key=str.lower)\nPath(path).write_text("\\n".join(lines) + "\\n")',
    ),
    (
        "extract the warnings into warnings.txt, or remove other lines",
        'lines = [line for line in read_text(path).splitlines() if "WARN" in line]\n'
        'Path("warnings.txt").write_text("\\n".join(lines) + "\\n")',
    ),
]
WORKED_EXAMPLES: dict[tuple[str, str], list[WorkedExample]] = {
    ("sql", "answer"): SQL_EXAMPLES,
    ("joins", "answer"): JOIN_EXAMPLES,
    ("rows", "answer"): ROWS_ANSWER_EXAMPLES,
    ("rows", "change"): ROWS_CHANGE_EXAMPLES,
    ("folder", "answer"): FOLDER_ANSWER_EXAMPLES,
    ("folder", "change"): FOLDER_CHANGE_EXAMPLES,
    ("text", "answer"): TEXT_ANSWER_EXAMPLES,
    ("text", "change"): TEXT_CHANGE_EXAMPLES,
    ("json", "answer"): [("what is the port?", 'print(data["server"]["port"])')],
    ("json", "change"): [
        ("set the port to 80", 'data["server"]["port"] = 80\nPath(path).write_text(json.dumps(data, indent=2))')
    ],
    ("database", "answer"): [
        ("how many items are red?", """print(db.execute("SELECT COUNT(*) FROM t WHERE colour = 'red'").fetchall())""")
    ],
    ("database", "change"): [
        ("mark the lamp as sold", """db.execute("UPDATE t SET sold = 'yes' WHERE item LIKE '%lamp%'")\ndb.commit()""")
    ],
    ("callers", "change"): [
        (
            "Acme is to be called Apex",
            'for f in list_files(folder, "**/*.py"):\n'
            '    f.write_bytes(re.sub(rb"\\bAcme\\b", b"Apex", f.read_bytes()))',
        )
    ],
    ("module", "change"): [("fix the bug in the function, or write and add one", "")],
}
