"""Model-written chores for tuning: moving, converting and editing files."""

import json

from chores.checks import GONE, number, same_json, same_rows
from chores.chore import Chore, table
from chores.tuning_questions import APP_LOG, SALES, STAFF

BOOKS = [
    {"title": "Salt, Sand and Sea", "year": 1998, "pages": 312},
    {"title": "Night Trains", "year": 2011, "pages": 208},
    {"title": "The Orchard", "year": 1974, "pages": 455},
]
SETTINGS = "[server]\nhost = localhost\n# raise this on slow links\ntimeout = 30\n\n[cache]\nsize = 30\n"
LETTER = "Dear team,\n\nAcme Ltd has moved. Please send Acme Ltd's mail to the new office.\n\nThanks\n"
GRADES = "Ines,88 | Jon,47 | Kemal,72 | Lotte,59 | Musa,95 | Nell,60"

CHORES = [
    Chore(
        "jpeg-to-jpg",
        "organise",
        "rename all the .jpeg files in photos/ to .jpg",
        {"photos/beach.jpeg": b"\xff\xd8a", "photos/dog.v2.jpeg": b"\xff\xd8b", "photos/map.png": b"\x89PNG"},
        "for p in list(Path('photos').glob('*.jpeg')): p.rename(p.with_suffix('.jpg'))",
        after={
            "photos/beach.jpg": b"\xff\xd8a",
            "photos/dog.v2.jpg": b"\xff\xd8b",
            "photos/beach.jpeg": GONE,
            "photos/dog.v2.jpeg": GONE,
        },
    ),
    Chore(
        "tidy-names",
        "organise",
        "my filenames here have spaces, make them all lowercase with underscores instead",
        {"Meeting Notes.txt": "a\n", "Tax Return 2024.pdf": "b\n", "ok_already.txt": "c\n"},
        "for name in os.listdir(): os.rename(name, name.lower().replace(' ', '_'))",
        after={
            "meeting_notes.txt": "a",
            "tax_return_2024.pdf": "b",
            "Meeting Notes.txt": GONE,
            "Tax Return 2024.pdf": GONE,
        },
    ),
    Chore(
        "move-pdfs",
        "organise",
        "Move the PDFs out of downloads into a new folder called documents (next to downloads).",
        {"downloads/lease.pdf": "1\n", "downloads/ticket.pdf": "2\n", "downloads/song.mp3": "3\n"},
        "for p in list(Path('downloads').glob('*.pdf')): move(p, 'documents/' + p.name)",
        after={
            "documents/lease.pdf": "1",
            "documents/ticket.pdf": "2",
            "downloads/lease.pdf": GONE,
            "downloads/ticket.pdf": GONE,
        },
    ),
    Chore(
        "delete-temporary",
        "organise",
        "delete every .tmp file, subfolders too",
        {"a.tmp": "x", "keep.txt": "x", "build/b.tmp": "x", "build/deep/c.tmp": "x", "build/tmp_notes.md": "x"},
        "for p in list(Path().rglob('*.tmp')): p.unlink()",
        after={"a.tmp": GONE, "build/b.tmp": GONE, "build/deep/c.tmp": GONE},
    ),
    Chore(
        "csv-to-json",
        "convert",
        "turn contacts.csv into contacts.json, a list of objects",
        {"contacts.csv": table("name,city", 'Zoë,Ghent | "Park, Min",Busan | Tom,Cork')},
        "write('contacts.json', json.dumps(rows('contacts.csv')))",
        after={
            "contacts.json": same_json(
                [
                    {"name": "Zoë", "city": "Ghent"},
                    {"name": "Park, Min", "city": "Busan"},
                    {"name": "Tom", "city": "Cork"},
                ]
            )
        },
    ),
    Chore(
        "json-to-csv",
        "convert",
        "Could you export books.json as books.csv? Columns title and year only.",
        {"books.json": json.dumps(BOOKS, indent=1)},
        "save('books.csv', ['title', 'year'], [(b['title'], b['year']) for b in load('books.json')])",
        after={
            "books.csv": same_rows(
                table("title,year", '"Salt, Sand and Sea",1998 | Night Trains,2011 | The Orchard,1974')
            )
        },
    ),
    Chore(
        "set-timeout",
        "edit",
        "change the timeout in settings.ini to 90, leave the rest as it is",
        {"settings.ini": SETTINGS},
        "swap('settings.ini', 'timeout = 30', 'timeout = 90')",
        after={"settings.ini": SETTINGS.replace("timeout = 30", "timeout = 90")},
    ),
    Chore(
        "replace-name",
        "edit",
        "We rebranded. Replace Acme Ltd with Zenith Group in all the txt files under letters/",
        {"letters/move.txt": LETTER, "letters/thanks.txt": "Acme Ltd thanks you.\n", "letters/old.md": "Acme Ltd\n"},
        "for p in Path('letters').glob('*.txt'): swap(p, 'Acme Ltd', 'Zenith Group')",
        after={
            "letters/move.txt": LETTER.replace("Acme Ltd", "Zenith Group"),
            "letters/thanks.txt": "Zenith Group thanks you.",
        },
    ),
    Chore(
        "merge-and-count",
        "steps",
        "Merge jan.csv and feb.csv into all.csv (one header), sort it by amount from high to low, "
        "and tell me the total amount.",
        {
            "jan.csv": table("item,amount", "rent,900 | bus,35 | gym,120"),
            "feb.csv": table("item,amount", "laptop,1150 | tea,8"),
        },
        """
        both = sorted(rows('jan.csv') + rows('feb.csv'), key=lambda r: -int(r['amount']))
        save('all.csv', ['item', 'amount'], [r.values() for r in both])
        print(sum(int(r['amount']) for r in both))
        """,
        number(2213),
        {"all.csv": same_rows(table("item,amount", "laptop,1150 | rent,900 | gym,120 | bus,35 | tea,8"))},
    ),
    Chore(
        "clean-addresses",
        "steps",
        "emails.txt is a mess. lowercase everything, drop duplicates and blank lines, sort it and save as clean.txt. "
        "how many are left?",
        {
            "emails.txt": table(
                "Zed@example.org",
                """amy@example.com | AMY@example.com\n | kit@example.net |
            bo@example.com | zed@example.org | lu@example.com | Max@example.net | pia@example.org | Bo@Example.com""",
            )
            + "\n\n"
        },
        "kept = sorted(set(read('emails.txt').lower().split())); write('clean.txt', '\\n'.join(kept))\n"
        "print(len(kept))",
        number(7),
        {
            "clean.txt": table(
                "amy@example.com",
                """bo@example.com | kit@example.net | lu@example.com |
            max@example.net | pia@example.org | zed@example.org""",
            )
        },
    ),
    Chore(
        "extract-and-archive",
        "steps",
        "copy the ERROR lines from app.log into errors.txt, then move app.log into a folder named archive",
        {"app.log": APP_LOG},
        "write('errors.txt', '\\n'.join(x for x in lines('app.log') if 'ERROR' in x))\n"
        "move('app.log', 'archive/app.log')",
        after={
            "errors.txt": "\n".join(line for line in APP_LOG.splitlines() if "ERROR" in line),
            "app.log": GONE,
            "archive/app.log": APP_LOG,
        },
    ),
    Chore(
        "units-report",
        "steps",
        "From sales.csv work out the units sold per product and write them to units.json as {product: units}. "
        "Also put just the name of the best seller in best.txt",
        {"sales.csv": SALES},
        """
        units = totals(rows('sales.csv'), 'product', 'units')
        write('units.json', json.dumps(units))
        write('best.txt', units.most_common(1)[0][0])
        """,
        after={"units.json": same_json({"lamp": 10, "desk": 6, "chair": 7, "shelf": 14}), "best.txt": "shelf"},
    ),
    Chore(
        "save-those",
        "follow-up",
        ["who earns more than 80000 in staff.csv?", "save those names to high.txt, one per line, alphabetical"],
        {"staff.csv": STAFF},
        "write('high.txt', '\\n'.join(sorted(r['name'] for r in rows('staff.csv') if int(r['salary']) > 80000)))",
        after={"high.txt": "Dalia\nFarah\nIvo"},
    ),
    Chore(
        "change-threshold",
        "follow-up",
        [
            "Write the rows of grades.csv with a score of at least 50 to passed.csv, same columns",
            "oops the pass mark is actually 60. redo it",
        ],
        {"grades.csv": table("student,score", GRADES)},
        "save('passed.csv', ['student', 'score'], [r.values() for r in rows('grades.csv') if int(r['score']) >= 60])",
        after={"passed.csv": same_rows(table("student,score", "Ines,88 | Kemal,72 | Musa,95 | Nell,60"))},
    ),
]
