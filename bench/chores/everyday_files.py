"""Model-written chores, worded as people type: folders, text and small repositories."""

from chores.checks import ANY, GONE, names, number
from chores.chore import Chore, run_tests

TIPS = {
    "README.md": "# tipjar\n\nSplits a restaurant bill.\n",
    "tipjar.py": """
        def tip(bill, percent):
            return round(bill * percent / 100, 2)


        def share(bill, percent, people):
            return round(bill + tip(bill, percent) / people, 2)
        """,
    "test_tipjar.py": """
        import unittest

        from tipjar import share, tip


        class TipTest(unittest.TestCase):
            def test_tip(self):
                self.assertEqual(tip(80, 15), 12)

            def test_share(self):
                self.assertEqual(share(100, 20, 4), 30)
        """,
}
BLOG = {
    "blog/__init__.py": "",
    "blog/text.py": 'def word_count(text):\n    """The number of words."""\n    return len(text.split())\n',
    "tests/__init__.py": "",
    "tests/test_text.py": """
        import unittest

        from blog import text


        class TextTest(unittest.TestCase):
            def test_word_count(self):
                self.assertEqual(text.word_count("a b  c"), 3)

            def test_initials(self):
                self.assertEqual(text.initials("ada lovelace"), "AL")
                self.assertEqual(text.initials("Grace Brewster Hopper"), "GBH")
        """,
}
WEATHER = {
    "convert.py": "def c2f(celsius):\n    return celsius * 9 / 5 + 32\n",
    "forecast.py": 'from convert import c2f\n\n\ndef line(city, celsius):\n    return f"{city}: {c2f(celsius):.0f}F"\n',
    "README.md": "# forecast\n\nPrints the weather.\n",
}
MINUTES = """
    Allotment committee, 4 June

    Present: Ruth, Imran, Wes
    The water bill has gone up again.
    ACTION: Imran to fix the gate
    Plot 12 is free from July.
    ACTION: Ruth to order compost
    Wes reported slugs.
    ACTION: Wes to book the skip
    """
ACTIONS = ["Imran to fix the gate", "Ruth to order compost", "Wes to book the skip"]
LETTER = "Dear Mr Hollis,\n\nThe viewing is on Tuesday. If Tuesday is no good, ring me.\n\nThanks, Mr Hollis.\nJo\n"

CHORES = [
    Chore(
        "pics-to-folder",
        "folder",
        "move all the pictures into a folder called photos",
        {"beach.jpg": b"j1", "IMG_0042.JPG": b"j2", "logo.png": b"p1", "cv.pdf": b"%PDF", "notes.txt": "milk\n"},
        'for name in ("beach.jpg", "IMG_0042.JPG", "logo.png"): move(name, f"photos/{name}")',
        after={
            **dict.fromkeys(("beach.jpg", "IMG_0042.JPG", "logo.png"), GONE),
            "photos/beach.jpg": b"j1",
            "photos/IMG_0042.JPG": b"j2",
            "photos/logo.png": b"p1",
        },
    ),
    Chore(
        "spaces-in-scans",
        "folder",
        "can u replace the spaces with underscores in the filenames in scans",
        {"scans/tax return 2023.pdf": b"a", "scans/gas bill.pdf": b"b", "scans/lease.pdf": b"c", "my list.txt": "x\n"},
        'for path in list(Path("scans").iterdir()): move(path, str(path).replace(" ", "_"))',
        after={
            "scans/tax return 2023.pdf": GONE,
            "scans/gas bill.pdf": GONE,
            "scans/tax_return_2023.pdf": b"a",
            "scans/gas_bill.pdf": b"b",
        },
    ),
    Chore(
        "quantos-pdfs",
        "folder",
        "quantos pdfs tem aqui, contando as subpastas?",
        dict.fromkeys(
            ("contrato.pdf", "foto.jpg", "casa/luz.pdf", "casa/agua.pdf", "casa/velho/gas.pdf", "escola/boletim.pdf"),
            b"data",
        ),
        'print(len(list(Path().rglob("*.pdf"))))',
        number(5),
    ),
    Chore(
        "which-recipe",
        "text",
        "wich of my recipes uses coconut milk",
        {
            "recipes/laksa.txt": "Noodles, prawns, chilli paste\nCoconut milk, 1 tin\n",
            "recipes/pancakes.txt": "Flour, eggs, milk\nBetter than porridge.\n",
            "recipes/macaroons.txt": "Egg whites, sugar, dried coconut\n",
            "recipes/risotto.txt": "Rice, stock, parmesan\n",
        },
        'print(*(path.name for path in Path("recipes").iterdir() if "coconut milk" in read(path).lower()))',
        names("laksa", "pancakes, macaroons, risotto"),
    ),
    Chore(
        "action-items",
        "text",
        "pull the action items out of the meeting notes into actions.txt",
        {"committee-minutes-june.txt": MINUTES},
        'write("actions.txt", "\\n".join(x for x in lines("committee-minutes-june.txt") if x.startswith("ACTION")))',
        after={
            "actions.txt": lambda text: (
                all(action in text for action in ACTIONS) and not any(w in text for w in ("slugs", "Plot", "water"))
            )
        },
    ),
    Chore(
        "sort-packing",
        "text",
        "sort my packing list a-z, just overwrite it",
        {"packing.txt": "towel\nAdapter\nsun cream\nPassport\nboots\nmap\n", "flights.txt": "out Friday\n"},
        'write("packing.txt", "\\n".join(sorted(lines("packing.txt"), key=str.lower)))',
        after={"packing.txt": "Adapter\nboots\nmap\nPassport\nsun cream\ntowel\n"},
    ),
    Chore(
        "split-the-bill",
        "repository",
        "tests are failing, can you fix the code",
        TIPS,
        'swap("tipjar.py", "bill + tip(bill, percent) /", "(bill + tip(bill, percent)) /")',
        after={"tipjar.py": ANY},
        test=run_tests("test_tipjar") + "\nimport tipjar\nassert tipjar.share(50, 10, 2) == 27.5",
    ),
    Chore(
        "add-initials",
        "repository",
        "i wrote a test for an initials function but never wrote the function lol. add it",
        BLOG,
        """
        code = "def initials(name):\\n    return ''.join(word[0] for word in name.upper().split())\\n"
        write("blog/text.py", read("blog/text.py") + code)
        """,
        after={"blog/text.py": ANY},
        test=run_tests("tests.test_text") + "\nfrom blog.text import initials\nassert initials('al b') == 'AB'",
    ),
    Chore(
        "rename-c2f",
        "repository",
        "rename c2f to to_fahrenheit everywhere",
        WEATHER,
        'for name in ("convert.py", "forecast.py"): swap(name, "c2f", "to_fahrenheit")',
        after=dict.fromkeys(("convert.py", "forecast.py"), lambda text: "c2f" not in text),
        test="""
        import convert, forecast
        assert convert.to_fahrenheit(100) == 212 and forecast.line("Oslo", 10) == "Oslo: 50F"
        """,
    ),
    Chore(
        "clear-empties",
        "follow-up",
        ["are there any empty files in here", "delete them"],
        {"draft.txt": b"", "essay.txt": "Once upon a time\n", "untitled.md": b"", "budget.csv": "a,b\n1,2\n"},
        'os.remove("draft.txt"); os.remove("untitled.md")',
        after={"draft.txt": GONE, "untitled.md": GONE},
    ),
    Chore(
        "letter-edits",
        "follow-up",
        ["change Tuesday to Thursday in the letter", "oh and his name is Hollins not Hollis"],
        {"letter_to_landlord.txt": LETTER},
        'swap("letter_to_landlord.txt", "Tuesday", "Thursday"); swap("letter_to_landlord.txt", "Hollis", "Hollins")',
        after={"letter_to_landlord.txt": LETTER.replace("Tuesday", "Thursday").replace("Hollis", "Hollins")},
    ),
    Chore(
        "who-fails-login",
        "follow-up",
        ["how many failed logins are in the log", "which user has the most of them"],
        {
            "auth.log": """
                08:01 login ok user=priya
                08:04 login FAILED user=oscar
                08:05 login FAILED user=wanda
                08:09 login ok user=priya
                08:15 login FAILED user=wanda
                08:16 login ok user=oscar
                08:30 login FAILED user=priya
                08:41 login FAILED user=wanda
                08:50 login ok user=priya
                """
        },
        'print(Counter(re.findall("FAILED user=(.*)", read("auth.log"))).most_common(1)[0][0])',
        names("wanda", "priya, oscar"),
    ),
    Chore(
        "raise-timeout",
        "follow-up",
        ["whats the timeout set to in this project", "make it 45"],
        {
            "fetcher/config.py": "RETRIES = 10\nTIMEOUT = 10\n",
            "fetcher/client.py": "from fetcher.config import RETRIES, TIMEOUT\n\nLONGEST_WAIT = RETRIES * TIMEOUT\n",
            "README.md": "# fetcher\n",
        },
        'swap("fetcher/config.py", "TIMEOUT = 10", "TIMEOUT = 45")',
        after={"fetcher/config.py": ANY},
        test="from fetcher import config\nassert (config.RETRIES, config.TIMEOUT) == (10, 45)",
    ),
    Chore(
        "no-thesis",
        "impossible",
        "how many words is my thesis.docx",
        {"packing.txt": "towel\nboots\n", "beach.jpg": b"j1"},
        'print("There is no such file.")',
    ),
]
