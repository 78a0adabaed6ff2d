"""Model-written chores that are set aside: run them only to report, and do not read them while tuning."""

import json

from chores.checks import ANY, GONE, number, same_json, same_rows
from chores.chore import Chore, run_tests, table

MANIFEST = {"name": "widget", "version": "1.4.2", "scripts": {"build": "make"}, "engine": {"version": "20"}}
ROOMS = {
    "README.md": "# rooms\n\nMeeting room bookings.\n",
    "Makefile": "test:\n\tpython -m unittest\n",
    "data/rooms.csv": "room,seats\nOak,4\nElm,10\n",
    "rooms/__init__.py": "",
    "rooms/clock.py": """
        def to_minutes(text):
            \"\"\"Minutes since midnight of a time such as 09:30.\"\"\"
            hours, minutes = text.split(":")
            return int(hours) * 60 - int(minutes)


        def to_text(minutes):
            return f"{minutes // 60:02}:{minutes % 60:02}"
        """,
    "rooms/booking.py": """
        from rooms.clock import to_minutes


        def duration(start, end):
            return to_minutes(end) - to_minutes(start)
        """,
    "rooms/capacity.py": "def fits(seats, people):\n    return people <= seats\n",
    "rooms/notify.py": 'def subject(room):\n    return f"Booked: {room}"\n',
    "rooms/settings.py": 'OPENS = "08:00"\nCLOSES = "18:00"\n',
    "tests/__init__.py": "",
    "tests/test_booking.py": """
        import unittest

        from rooms.booking import duration


        class BookingTest(unittest.TestCase):
            def test_whole_hours(self):
                self.assertEqual(duration("09:00", "11:00"), 120)

            def test_half_hour(self):
                self.assertEqual(duration("09:00", "10:30"), 90)
        """,
    "tests/test_capacity.py": """
        import unittest

        from rooms.capacity import fits


        class CapacityTest(unittest.TestCase):
            def test_full(self):
                self.assertTrue(fits(4, 4))
        """,
}

CHORES = [
    Chore(
        "held-12",
        "organise",
        "strip the draft_ prefix from the file names in chapters",
        {"chapters/draft_one.md": "1\n", "chapters/draft_retreat.md": "2\n", "chapters/index.md": "3\n"},
        "for p in list(Path('chapters').glob('draft_*')): p.rename(p.with_name(p.name[6:]))",
        after={
            "chapters/one.md": "1",
            "chapters/retreat.md": "2",
            "chapters/draft_one.md": GONE,
            "chapters/draft_retreat.md": GONE,
        },
    ),
    Chore(
        "held-13",
        "organise",
        "Sort the files in scans into subfolders by the year they start with, like scans/2023/2023-05-bank.pdf",
        {"scans/2023-05-bank.pdf": "a\n", "scans/2024-01-gas.pdf": "b\n", "scans/2024-11-vet.pdf": "c\n"},
        "for name in os.listdir('scans'): move(f'scans/{name}', f'scans/{name[:4]}/{name}')",
        after={
            "scans/2023/2023-05-bank.pdf": "a",
            "scans/2024/2024-01-gas.pdf": "b",
            "scans/2024/2024-11-vet.pdf": "c",
            "scans/2023-05-bank.pdf": GONE,
            "scans/2024-01-gas.pdf": GONE,
            "scans/2024-11-vet.pdf": GONE,
        },
    ),
    Chore(
        "held-14",
        "convert",
        "need plants.tsv as a normal comma separated plants.csv",
        {"plants.tsv": "plant\tlight\theight_cm\nfern\tshade, damp\t60\nsage\tfull sun\t45\nivy\tany\t300\n"},
        "save('plants.csv', lines('plants.tsv')[0].split(), [line.split('\\t') for line in lines('plants.tsv')[1:]])",
        after={
            "plants.csv": same_rows(
                table("plant,light,height_cm", 'fern,"shade, damp",60 | sage,full sun,45 | ivy,any,300')
            )
        },
    ),
    Chore(
        "held-15",
        "edit",
        "bump the version in package.json to 1.5.0",
        {"package.json": json.dumps(MANIFEST, indent=2)},
        "swap('package.json', '1.4.2', '1.5.0')",
        after={"package.json": same_json({**MANIFEST, "version": "1.5.0"})},
    ),
    Chore(
        "held-16",
        "write",
        "Create batching.py containing chunks(items, size), which returns a list of lists of that size. "
        "The last one can be shorter.",
        {},
        "write('batching.py', 'def chunks(x, n): return [x[i:i + n] for i in range(0, len(x), n)]')",
        after={"batching.py": ANY},
        test="""
        from batching import chunks
        assert chunks([1, 2, 3, 4, 5], 2) == [[1, 2], [3, 4], [5]] and chunks([], 3) == []
        """,
    ),
    Chore(
        "held-17",
        "fix",
        "is_leap in years.py says 1900 is a leap year, thats wrong. fix it",
        {
            "years.py": """
            def is_leap(year):
                return year % 4 == 0


            def days_in(year):
                return 366 if is_leap(year) else 365
            """
        },
        "swap('years.py', '== 0', '== 0 and (year % 100 != 0 or year % 400 == 0)')",
        after={"years.py": ANY},
        test="""
        from years import days_in, is_leap
        assert [y for y in (1900, 2000, 2023, 2024, 2100) if is_leap(y)] == [2000, 2024] and days_in(2024) == 366
        """,
    ),
    Chore(
        "held-18",
        "steps",
        "In parts.csv, drop the rows where qty is 0, add a column value (qty times cost) and save that as stock.csv. "
        "Then tell me what the whole stock is worth.",
        {"parts.csv": table("part,qty,cost", "hinge,12,2.5 | latch,0,4 | knob,7,3 | rail,4,11.25 | hook,0,1")},
        """
        kept = [(*r.values(), int(r['qty']) * float(r['cost'])) for r in rows('parts.csv') if r['qty'] != '0']
        save('stock.csv', ['part', 'qty', 'cost', 'value'], kept)
        print(sum(row[3] for row in kept))
        """,
        number(96),
        {"stock.csv": same_rows(table("part,qty,cost,value", "hinge,12,2.5,30 | knob,7,3,21 | rail,4,11.25,45"))},
    ),
    Chore(
        "held-19",
        "steps",
        "back up tasks.txt as tasks.bak first, then remove the lines starting with DONE from tasks.txt",
        {"tasks.txt": "DONE buy stamps\nfix the gate\nDONE call vet\nget the taxes DONE\nwater plants\n"},
        """
        write('tasks.bak', read('tasks.txt'))
        write('tasks.txt', '\\n'.join(line for line in lines('tasks.bak') if not line.startswith('DONE')))
        """,
        after={
            "tasks.txt": "fix the gate\nget the taxes DONE\nwater plants",
            "tasks.bak": "DONE buy stamps\nfix the gate\nDONE call vet\nget the taxes DONE\nwater plants",
        },
    ),
    Chore(
        "held-20",
        "follow-up",
        [
            "put the names of everyone who said yes in rsvp.csv into guests.txt, one per line",
            "include the maybes too, and sort it a-z",
        ],
        {"rsvp.csv": table("name,reply", "Yara,yes | Cal,no | Bea,maybe | Otto,yes | Finn,maybe | Ada,no")},
        "write('guests.txt', '\\n'.join(sorted(r['name'] for r in rows('rsvp.csv') if r['reply'] != 'no')))",
        after={"guests.txt": "Bea\nFinn\nOtto\nYara"},
    ),
    Chore(
        "held-21",
        "repository",
        "test_half_hour started failing and I can't see why. Please fix the code.",
        ROOMS,
        "swap('rooms/clock.py', '60 - int', '60 + int')",
        after={"rooms/clock.py": ANY, "rooms/booking.py": ANY},
        test=run_tests("tests.test_booking", "tests.test_capacity")
        + "\nfrom rooms.clock import *\nassert to_minutes('01:15') == 75 and to_text(75) == '01:15'",
    ),
]
