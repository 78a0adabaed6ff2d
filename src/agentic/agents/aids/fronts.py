"""The fixed front of each approach: what it asks for, and its worked examples.

A front is the same bytes for every job, so the server reads it once. Its examples are on other files than any user's,
and differ from each other, as a small model copies what they all share.
"""

from typing import NamedTuple

from agentic.model.backend import Message
from agentic.model.reply import fenced


class Front(NamedTuple):
    instruction: str
    examples: str = ""
    # More examples, as turns of the chat. They cost more to read, but a small model keeps to their form and helpers.
    exchanges: tuple[tuple[str, str], ...] = ()

    def messages(self, with_examples: bool = True) -> tuple[Message, ...]:
        if not with_examples:
            return (Message("system", self.instruction),)
        messages = [Message("system", f"{self.instruction}\n\n{self.examples}".strip())]
        for asked, reply in self.exchanges:
            messages += [Message("user", asked), Message("assistant", reply)]
        return tuple(messages)


def python_front(instruction: str, *examples: tuple[str, ...]) -> Front:
    """Each example is any facts, a task and its code. The last is copied most."""
    exchanges = (("\n\n".join([*facts, f"Task: {task}"]), fenced(code)) for *facts, task, code in examples)
    return Front(instruction, exchanges=tuple(exchanges))


QUERY_FRONT = Front(
    "Answer each question with one SQLite query. A follow-up or a correction edits the last query, and keeps the rest "
    "of it. If no column holds what is asked for, reply SELECT MISSING('what').",
    """\
Table shop: day DATE, item TEXT, town TEXT, qty INT, price REAL
Q: what did we take in oslo?
SELECT SUM(qty * price) AS total FROM shop WHERE town = 'Oslo'
Q: per month
SELECT strftime('%Y-%m', day) AS month, SUM(qty * price) AS total FROM shop WHERE town = 'Oslo' GROUP BY month
Q: thats wrong, only count desks and lamps
SELECT strftime('%Y-%m', day) AS month, SUM(qty * price) AS total FROM shop WHERE town = 'Oslo' \
AND (item LIKE '%desk%' OR item LIKE '%lamp%') GROUP BY month
Q: and in 2019?
SELECT SUM(qty * price) AS total FROM shop WHERE town = 'Oslo' AND (item LIKE '%desk%' OR item LIKE '%lamp%') \
AND strftime('%Y', day) = '2019'
Q: what is the average discount?
SELECT MISSING('discount')
Q: how many lamps went out, and in how many sales?
SELECT SUM(qty) AS lamps, COUNT(*) AS sales FROM shop WHERE item = 'lamp'
Q: which town comes up most often?
SELECT town, COUNT(*) AS n FROM shop GROUP BY town ORDER BY n DESC LIMIT 1
Q: median price, and its correlation with qty to 2 places. skip blank or missing cells
SELECT MEDIAN(price), ROUND(CORR(price, qty), 2) FROM shop

Table north: rep TEXT, sold INT
Table south: rep TEXT, sold INT
Q: best rep across both?
SELECT rep, SUM(sold) AS n FROM (SELECT * FROM north UNION ALL SELECT * FROM south) GROUP BY rep ORDER BY n DESC LIMIT 1

Table owners: id INT, name TEXT, age INT
Table pets: id INT, kind TEXT, owner_id INT
Q: Who has the most pets?
SELECT name FROM owners JOIN pets ON pets.owner_id = owners.id GROUP BY owners.id ORDER BY COUNT(*) DESC LIMIT 1
Q: How old is she?
SELECT age FROM owners JOIN pets ON pets.owner_id = owners.id GROUP BY owners.id ORDER BY COUNT(*) DESC LIMIT 1
Q: Which is the heaviest pet?
SELECT MISSING('weight')
Q: How many owners have no pet?
SELECT COUNT(*) FROM owners WHERE id NOT IN (SELECT owner_id FROM pets)
Q: who is listed after Kim?
SELECT name FROM owners WHERE rowid = (SELECT rowid FROM owners WHERE name = 'Kim') + 1
Q: and who comes before her?
SELECT name FROM owners WHERE rowid = (SELECT rowid FROM owners WHERE name = 'Kim') - 1
Q: who is at the top of the list?
SELECT name FROM owners ORDER BY rowid LIMIT 1""",
    (
        (
            "Table books: title TEXT, genre TEXT, pages INT, shelf_id INT\nTable shelves: id INT, room TEXT\n"
            "Join on books.shelf_id = shelves.id\n\nQ: What are the books with over 300 pages?",
            fenced("SELECT title FROM books WHERE pages > 300", "sql"),
        ),
        (
            "Q: How many of them are in each genre?",
            fenced("SELECT genre, COUNT(*) FROM books WHERE pages > 300 GROUP BY genre", "sql"),
        ),
    ),
)
# For a column with both signs. It shares all but its last turns with the front above, and so most of its cache.
SIGNED_QUERY_FRONT = QUERY_FRONT._replace(
    exchanges=(
        (
            "Table caps: area TEXT ('travel', 'hall'), cap INT\n"
            "Table fund: day DATE, party TEXT, value REAL (40 negative, 9 positive)\n\nQ: what did we pay each year?",
            fenced(
                "SELECT strftime('%Y', day) AS year, SUM(ABS(value)) AS paid FROM fund WHERE value < 0 GROUP BY year",
                "sql",
            ),
        ),
        (
            "Q: in which was that more than the cap for travel?",
            fenced(
                "SELECT strftime('%Y', day) AS year, SUM(ABS(value)) AS paid FROM fund WHERE value < 0 GROUP BY year "
                "HAVING paid > (SELECT cap FROM caps WHERE area = 'travel')",
                "sql",
            ),
        ),
    )
)
EDIT_FRONT = Front(
    "Make each change with SQLite statements. Each table is a file. Change only what is asked for, and find the rows "
    "by as few columns as will do.",
    """\
Table club: Name TEXT, Home_town TEXT, Fee REAL, Paid TEXT
Change: put the fees in oslo up 10%
UPDATE club SET Fee = ROUND(Fee * 1.1, 2) WHERE Home_town = 'Oslo'
Change: rename the town Olso to Oslo
UPDATE club SET Home_town = 'Oslo' WHERE Home_town = 'Olso'
Change: add Bo from Molde, fee 40
INSERT INTO club (Name, Home_town, Fee) VALUES ('Bo', 'Molde', 40)
Change: get rid of those who did not pay
DELETE FROM club WHERE Paid = 'no'
Change: some are in there twice
DELETE FROM club WHERE rowid NOT IN (SELECT MIN(rowid) FROM club GROUP BY Name)

Table rooms: room TEXT, floor INT, w REAL, h REAL
Change: add a column with the area
ALTER TABLE rooms ADD COLUMN area; UPDATE rooms SET area = w * h
Q: how much space on each floor?
SELECT floor, SUM(area) AS space FROM rooms GROUP BY floor
Change: save that as floors.json
CREATE TABLE "floors.json" AS SELECT floor, SUM(area) AS space FROM rooms GROUP BY floor
Change: sort rooms.csv, widest first
CREATE TABLE rooms AS SELECT * FROM rooms ORDER BY w DESC""",
    (
        (
            "Table crew: Name TEXT, Home_town TEXT, Joined INT, Paid TEXT\n\n"
            "Change: Kim Lee, who joined in 2019, has moved to Bergen and has paid",
            fenced("UPDATE crew SET Home_town = 'Bergen', Paid = 'yes' WHERE Name = 'Kim Lee'", "sql"),
        ),
        (
            "Table keys: door TEXT, holder TEXT\n\nChange: the shed has a key now, and Al has it",
            fenced("INSERT INTO keys (door, holder) VALUES ('shed', 'Al')", "sql"),
        ),
    ),
)
BARE_QUERY_FRONT = Front("Write one short SQLite query that answers the user's last question, and only that.")
PLANNED_QUERY_FRONT = Front(
    "Say in one comment what is wanted, from which rows and columns. Then write the SQLite query.",
    """\
Table trips: day DATE, driver TEXT, km REAL
Q: who drove furthest in may?
-- The driver with the highest sum of km, among the rows whose day is in May.
SELECT driver FROM trips WHERE strftime('%m', day) = '05' GROUP BY driver ORDER BY SUM(km) DESC LIMIT 1
Q: how many drivers have done a trip over 100?
-- The count of distinct drivers, among the rows whose km is over 100.
SELECT COUNT(DISTINCT driver) FROM trips WHERE km > 100""",
)
ROWS_FRONT = python_front(
    "Reply with one short Python block. read_table gives a list of dicts, with numbers parsed and dates as YYYY-MM-DD.",
    (
        "mean age in Oslo",
        'rows = read_table("t.csv")\nages = [r["age"] for r in rows if r["town"] == "Oslo" and r["age"] != ""]\n'
        "print(statistics.mean(ages))",
    ),
    (
        "which month cost the most?",
        'rows = read_table("t.csv")\ntotals = Counter()\nfor r in rows:\n    totals[r["day"][:7]] += r["cost"]\n'
        "print(totals.most_common(1))",
    ),
    (
        "list the towns of adults in towns.txt",
        'rows = read_table("t.csv")\ntowns = [r["town"] for r in rows if r["age"] > 17]\n'
        'Path("towns.txt").write_text("\\n".join(towns) + "\\n")',
    ),
    (
        "give each a category, food or fuel",
        'rows = read_table("t.csv")\nfor r in rows:\n'
        '    r["category"] = ask_model(f"What is {r[\'item\']}?", ["food", "fuel"])\nwrite_table("t.csv", rows)',
    ),
    (
        "double the cost of red items",
        'rows = read_table("t.csv")\nfor r in rows:\n    if r["colour"] == "red":\n        r["cost"] *= 2\n'
        'write_table("t.csv", rows)',
    ),
)
ALL_FILES = 'files = list_files(".", "**/*")\n'
FOLDER_INSTRUCTION = (
    "Reply with one short Python block. It runs in the user's folder. Use the helpers that you have used before."
)
FOLDER_QUESTION_FRONT = python_front(
    FOLDER_INSTRUCTION,
    ("which of them mention Oslo?", 'print(sorted({str(path) for path, line, text in search_files("Oslo")}))'),
    ("Files: a.txt, old.zip, twin.txt, x.bak", "are some of these the same file twice?", 'print(find_duplicates("."))'),
    (
        "Files: inbox/a.jpg, inbox/b.mov, inbox/clip.mp4",
        "what is in inbox?",
        'print([f.name for f in list_files("inbox")])',
    ),
    ("what did i save last?", 'print(max(list_files(".", "**/*"), key=lambda f: f.stat().st_mtime))'),
    (
        "what takes up the space?",
        'files = sorted(list_files(".", "**/*"), key=lambda f: f.stat().st_size, reverse=True)\n'
        "print([(str(f), f.stat().st_size) for f in files[:5]])",
    ),
    ("Files: a.zip, b.txt, old/c.zip", "how many zip files are there?", 'print(len(list_files(".", "**/*.zip")))'),
)
# Another route to the same answer, for the check. With no examples, a small model forgets the subfolders.
FILE_LIST_FRONT = python_front(
    "Reply with one short Python block that prints the answer. `files` has every file as a Path, subfolders included.",
    ("is any under 5 KB?", f"{ALL_FILES}print([str(f) for f in files if f.stat().st_size < 5000])"),
    ("which are about Oslo?", f'{ALL_FILES}print([str(f) for f in files if "oslo" in read_text(f).lower()])'),
    (
        "count the videos in inbox",
        f'{ALL_FILES}print(sum(f.suffix.lower() in (".mov", ".mp4") and "inbox" in f.parts for f in files))',
    ),
)
FOLDER_FRONT = python_front(
    FOLDER_INSTRUCTION,
    (
        "change Acme to Apex in all files",
        'for f in {path for path, line, text in search_files("Acme")}:\n    replace_text(f, "Acme", "Apex")',
    ),
    ("make hello.txt with a greeting", 'Path("hello.txt").write_text("Hello!\\n")'),
    ("remove the extra copies", 'delete_files([copy for group in find_duplicates(".") for copy in group[1:]])'),
    ("are some of these the same file twice?", 'print(find_duplicates("."))'),
    ("organise all this by type", 'sort_by_type(".")'),
    ("Files: a.txt, b.bak, bakery.txt, work/c.bak", "lose the .bak files, in every folder", 'delete_files("**/*.bak")'),
    ("call a.txt list.txt", 'rename_files("a.txt", "list.txt")'),
    (
        "Files: DSC-7.JPG, DSC-8.PNG, plan.pdf, new/DSC-9.JPG",
        "give all the pictures names like trip_7.jpg",
        'rename_files("**/DSC-*", lambda name: name.replace("DSC-", "trip_").lower())',
    ),
    ("keep a spare of the plan in safe", 'copy_files("plan.pdf", "safe")'),
    (
        "Files: inbox/a.jpg, inbox/blue-v2.mp4, inbox/red-v1.mov, inbox/red-v3.mov, x.zip\nThe videos are *.mov, *.mp4",
        "file the videos by colour, within inbox",
        'move_files(["inbox/*.mov", "inbox/*.mp4"], lambda name: "inbox/" + name.split("-")[0])',
    ),
    ("we wont use the red ones, trash them", 'delete_files("inbox/*red*")'),
    (
        "Files: club/fees.csv, club/old/rules.doc, rent 2019.xlsx, rent 2020.xlsx, van hire 2020.pdf",
        "put paid in front of the rent sheets' names",
        'rename_files("rent*", lambda name: "paid " + name)',
    ),
    ("the van thing can go", 'delete_files("van hire 2020.pdf")'),
    ("group them by year", 'move_files("*20*", lambda name: re.search(r"\\d{4}", name)[0])'),
    ("the rules belong in the main folder", 'move_files("club/old/rules.doc", ".")'),
    ("all the spreadsheets to money please", 'move_files(["**/*.xlsx", "**/*.csv"], "money")'),
)
TEXT_INSTRUCTION = (
    "Reply with one short Python block. Use the helpers that you have used before. read_text also reads documents, "
    "and ask_model does what takes judgement."
)
TEXT_QUESTION_FRONT = python_front(
    TEXT_INSTRUCTION,
    ("how many words is it?", 'path = "t.txt"\nprint(len(read_text(path).split()))'),
    (
        "how often does it say oslo?",
        'path = "t.txt"\nprint(len(re.findall(r"\\boslo\\b", read_text(path), re.IGNORECASE)))',
    ),
    (
        "which id comes up most often?",
        'path = "t.log"\nprint(Counter(re.findall(r"id=(\\w+)", read_text(path))).most_common(1))',
    ),
    (
        "t.log starts:\n09:10 WARN id=1 took 4 ms",
        "did any warn?",
        'path = "t.log"\nprint([line for line in read_text(path).splitlines() if "WARN" in line])',
    ),
    (
        "how long did those take in all?",
        'path = "t.log"\nlines = [line for line in read_text(path).splitlines() if "WARN" in line]\n'
        'print(sum(float(re.search(r"([\\d.]+) ms", line)[1]) for line in lines))',
    ),
)
TEXT_FRONT = python_front(
    TEXT_INSTRUCTION,
    ("add milk at the end", 'path = "t.txt"\nappend_line(path, "milk")'),
    (
        "put the warnings in warnings.txt",
        'path = "t.log"\nlines = [line for line in read_text(path).splitlines() if "WARN" in line]\n'
        'Path("warnings.txt").write_text("\\n".join(lines) + "\\n")',
    ),
    ("t.txt holds:\npear\nFig", "sort that list", 'path = "t.txt"\nsort_lines(path)'),
    ("set the port to 80", 'path = "t.ini"\nreplace_text(path, "port = 8000", "port = 80")'),
)
TEXTS_FRONT = python_front(
    TEXT_INSTRUCTION,
    (
        "change Acme to Apex in them",
        'paths = ["a.txt", "t.txt"]\nfor p in paths:\n    if "Acme" in read_text(p):\n'
        '        replace_text(p, "Acme", "Apex")',
    ),
    (
        "join them into all.txt",
        'paths = ["a.txt", "t.txt"]\nPath("all.txt").write_text("".join(read_text(p) for p in sorted(paths)))',
    ),
    (
        "collect the lines on Oslo in oslo.txt",
        'paths = ["a.txt", "t.txt"]\n'
        'lines = [line for p in paths for line in read_text(p).splitlines() if "Oslo" in line]\n'
        'Path("oslo.txt").write_text("\\n".join(lines) + "\\n")',
    ),
    (
        "write a summary of each letter to a file",
        'paths = ["a.docx", "b.pdf"]\n'
        'parts = [p + "\\n" + ask_model(read_text(p) + "\\n\\nGive its gist in two sentences.") for p in paths]\n'
        'Path("gist.txt").write_text("\\n\\n".join(parts) + "\\n")',
    ),
)
JSON_FRONT = python_front(
    "Reply with one short Python block that works on the JSON file.",
    ("what is the port?", 'path = "t.json"\ndata = json.loads(read_text(path))\nprint(data["server"]["port"])'),
    (
        "turn debug off",
        'path = "t.json"\ndata = json.loads(read_text(path))\ndata["app"]["debug"] = False\n'
        "Path(path).write_text(json.dumps(data, indent=2))",
    ),
)
RENAME_FRONT = python_front(
    "Reply with one call of rename_symbol. It renames a function, a class or a module, with all uses of it.",
    ("Files: util.py, app.py", "give util.py the name helpers.py", 'rename_symbol("util.py", "helpers.py")'),
    ("Defined: method Box.vol", "Box.vol should be size", 'rename_symbol("Box.vol", "size")'),
    ("Defined: function app.load", "call load in app read_all", 'rename_symbol("app.load", "read_all")'),
)
MODULE_FRONT = Front("You change Python source. Reply with one ```python block, and no explanation.")
WORKING_FRONT = Front("Work it out step by step.")
