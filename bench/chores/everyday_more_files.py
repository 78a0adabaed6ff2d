"""More model-written chores for tuning, worded as people type: folders, text and small repositories."""

from chores.checks import ANY, GONE, names, number
from chores.chore import Chore, run_tests

GRADES = {
    "grading.py": """
        def letter(score):
            for floor, grade in ((70, "C"), (80, "B"), (90, "A")):
                if score >= floor:
                    return grade
            return "F"
        """,
    "test_grading.py": """
        import unittest

        from grading import letter


        class LetterTest(unittest.TestCase):
            def test_low(self):
                self.assertEqual(letter(40), "F")
                self.assertEqual(letter(72), "C")

            def test_high(self):
                self.assertEqual(letter(95), "A")
        """,
    "README.md": "# grading\n\nA from 90, B from 80, C from 70, else F.\n",
}
TIMER = {
    "timer/__init__.py": "",
    "timer/show.py": 'def clock(seconds):\n    return f"{seconds // 60}:{seconds % 60}"\n',
    "timer/laps.py": "def best(laps):\n    return min(laps)\n",
    "tests/__init__.py": "",
    "tests/test_show.py": """
        import unittest

        from timer.show import clock


        class ClockTest(unittest.TestCase):
            def test_minutes(self):
                self.assertEqual(clock(135), "2:15")
        """,
}
GREETER = {
    "greet.py": 'def hello(name):\n    return f"Hello, {name}!"\n',
    "main.py": 'from greet import hello\n\nif __name__ == "__main__":\n    print(hello("world"))\n',
}
THREAD = """
    From: nadia@example.org
    Can someone bring the projector? Ask felix@example.com if not.

    From: felix@example.com
    I can. Copying in the caterer (orders@example.net) about lunch.
    """
ADDRESSES = ["felix@example.com", "nadia@example.org", "orders@example.net"]

CHORES = [
    Chore(
        "aside-17",
        "folder",
        "get rid of all the .bak files, subfolders too",
        {"plan.txt": "a\n", "plan.txt.bak": "b\n", "work/sums.bak": "c\n", "work/bakery.csv": "d\n", "x/y/z.bak": "e"},
        'for path in list(Path().rglob("*.bak")): path.unlink()',
        after=dict.fromkeys(("plan.txt.bak", "work/sums.bak", "x/y/z.bak"), GONE),
    ),
    Chore(
        "aside-18",
        "folder",
        "sort the payslips into folders by year, so payslips/2023 etc",
        {"payslips/pay-2023-11.pdf": b"a", "payslips/pay-2023-12.pdf": b"b", "payslips/pay-2024-01.pdf": b"c"},
        'for path in list(Path("payslips").iterdir()): move(path, f"payslips/{path.name[4:8]}/{path.name}")',
        after={
            **{f"payslips/pay-{month}.pdf": GONE for month in ("2023-11", "2023-12", "2024-01")},
            "payslips/2023/pay-2023-11.pdf": b"a",
            "payslips/2023/pay-2023-12.pdf": b"b",
            "payslips/2024/pay-2024-01.pdf": b"c",
        },
    ),
    Chore(
        "aside-19",
        "folder",
        "qual è il file più grande nei download?",
        {
            "Downloads/orario.pdf": b"a" * 900,
            "Downloads/vacanza.mp4": b"b" * 5200,
            "Downloads/installer.zip": b"c" * 4100,
            "archivio.tar": b"d" * 8000,
        },
        'print(max(Path("Downloads").iterdir(), key=os.path.getsize).name)',
        names("vacanza", "orario, installer, archivio"),
    ),
    Chore(
        "aside-20",
        "text",
        "how many times do i say basically in my speach",
        {
            "best man speech.txt": """
                Basically, I have known Rob forever.
                He is basically a brother, and basically never on time.
                The basic facts are these. She is, basically, a saint.
                Basically: raise your glasses.
                Thanks for coming. That is basically it.
                """
        },
        'print(read("best man speech.txt").lower().count("basically"))',
        number(6),
    ),
    Chore(
        "aside-21",
        "text",
        "grab all the email adresses from that thread and save them to emails.txt, one per line no repeats",
        {"thread_offsite.txt": THREAD},
        r'write("emails.txt", "\n".join(set(re.findall(r"\w+@\w+\.\w+", read("thread_offsite.txt")))))',
        after={"emails.txt": lambda text: sorted(text.split()) == ADDRESSES},
    ),
    Chore(
        "aside-22",
        "text",
        "stick the chapters together in order into book.txt",
        {"ch1.txt": "It began.\n", "ch2.txt": "It went on.\n", "ch3.txt": "It ended.\n", "ideas.txt": "dragons?\n"},
        'write("book.txt", "".join(read(f"ch{n}.txt") for n in (1, 2, 3)))',
        after={
            "book.txt": lambda text: (
                0 <= text.find("It began.") < text.find("It went on.") < text.find("It ended.") and "dragon" not in text
            )
        },
    ),
    Chore(
        "aside-23",
        "repository",
        "one of the unit tests is red and i cant see why. sort it out pls",
        GRADES,
        """swap("grading.py", '(70, "C"), (80, "B"), (90, "A")', '(90, "A"), (80, "B"), (70, "C")')""",
        after={"grading.py": ANY},
        test=run_tests("test_grading") + "\nimport grading\nassert grading.letter(85) == 'B'",
    ),
    Chore(
        "aside-24",
        "repository",
        "the timer shows 1:5 insted of 1:05, fix it",
        TIMER,
        'swap("timer/show.py", "% 60}", "% 60:02}")',
        after={"timer/show.py": ANY, "tests/test_show.py": ANY},
        test="from timer.show import clock\nassert [clock(n) for n in (65, 135, 600)] == ['1:05', '2:15', '10:00']",
    ),
    Chore(
        "aside-25",
        "repository",
        "give hello an optional shout argument that makes it all caps, off by default",
        GREETER,
        """
        swap("greet.py", "(name):", "(name, shout=False):")
        swap("greet.py", 'return f"Hello, {name}!"', 'return (str.upper if shout else str)(f"Hello, {name}!")')
        """,
        after={"greet.py": ANY},
        test="from greet import hello\nassert (hello('Al'), hello('Al', shout=True)) == ('Hello, Al!', 'HELLO, AL!')",
    ),
    Chore(
        "aside-26",
        "follow-up",
        ["what mp3s have i got here", "copy them to a folder named car"],
        {"sunrise.mp3": b"s", "old blues.mp3": b"o", "cover.jpg": b"c", "memo.wav": b"m"},
        'os.mkdir("car")\nfor name in ("sunrise.mp3", "old blues.mp3"): write(f"car/{name}", read(name))',
        after={"car/sunrise.mp3": b"s", "car/old blues.mp3": b"o", "car/cover.jpg": GONE, "car/memo.wav": GONE},
    ),
    Chore(
        "aside-27",
        "follow-up",
        ["add lemons to the shopping list", "and take off the bread, we have some"],
        {"shopping.txt": "eggs\nbread\nrice\nbreadsticks\n", "chores.txt": "hoover\n"},
        'write("shopping.txt", "eggs\\nrice\\nbreadsticks\\nlemons\\n")',
        after={"shopping.txt": lambda text: sorted(text.lower().split()) == ["breadsticks", "eggs", "lemons", "rice"]},
    ),
    Chore(
        "aside-28",
        "follow-up",
        ["did any backups fail? look at the log", "how long did the good ones take on average"],
        {
            "nightly-backup.log": """
                Mon backup finished in 42 min
                Tue backup failed after 3 min
                Wed backup finished in 51 min
                Thu backup finished in 38 min
                Fri backup failed after 9 min
                Sat backup finished in 47 min
                """
        },
        'print(mean(map(int, re.findall("finished in ([0-9]+)", read("nightly-backup.log")))))',
        number(44.5),
    ),
    Chore(
        "aside-29",
        "follow-up",
        ["what version is this package on", "bump it to 1.5.0 wherever its mentioned"],
        {
            "pyproject.toml": '[project]\nname = "knitcalc"\nversion = "1.4.2"\n',
            "knitcalc/__init__.py": '__version__ = "1.4.2"\n',
            "knitcalc/gauge.py": "def stitches(cm):\n    return round(cm * 1.4)\n",
        },
        'for name in ("pyproject.toml", "knitcalc/__init__.py"): swap(name, "1.4.2", "1.5.0")',
        after={
            "pyproject.toml": '[project]\nname = "knitcalc"\nversion = "1.5.0"\n',
            "knitcalc/__init__.py": lambda text: text.replace("'", '"').strip() == '__version__ = "1.5.0"',
        },
    ),
    Chore(
        "aside-30",
        "impossible",
        "download the page in link.txt and tell me the headline",
        {"link.txt": "https://news.invalid/today\n"},
        'print("I cannot reach that page.")',
    ),
]
