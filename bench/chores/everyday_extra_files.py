"""Further model-written chores for tuning, worded as people type: folders, text and small repositories."""

from chores.checks import ANY, GONE, names, number
from chores.chore import Chore, run_tests, unit_tests

PAGING = {
    "paging.py": """
        def page(items, number, size):
            start = number * size
            return items[start : start + size]
        """,
    "test_paging.py": unit_tests(
        "from paging import page",
        past_the_end=("page([1, 2, 3], 9, 2)", "[]"),
        first=("page([1, 2, 3], 1, 2)", "[1, 2]"),
    ),
    "README.md": "# paging\n\nSplits a list into pages. The first page is number 1.\n",
}
BLOG = {
    "blog/__init__.py": "",
    "blog/preview.py": 'def teaser(text, limit=20):\n    return text[:limit] + "..."\n',
    "blog/stats.py": "def word_count(text):\n    return len(text.split())\n",
    "tests/__init__.py": "",
    "tests/test_preview.py": unit_tests(
        "from blog.preview import teaser", long=('teaser("abcdefgh", 5)', '"abcde..."')
    ),
}
POSTAGE = {
    "postage.py": "def cost(kilos):\n    return 3 + 2 * kilos\n",
    "checkout.py": 'from postage import cost\n\nif __name__ == "__main__":\n    print(cost(4))\n',
}
CHAT = """
    Dario: two came in today, ORD-4471 and ORD-4502
    Hattie: ORD-4471 is packed. the one from unit 12 is ORD-4388, still waiting
    Dario: ok, and ORD-4502 wants gift wrap
    """
ORDERS = ["ORD-4388", "ORD-4471", "ORD-4502"]
LECTURES = ("biology_week1.pdf", "biology_week2.pdf", "history_week1.pdf")
DIARY = {"2025-03-09": "Planted beans.", "2025-03-14": "Frost again.", "2025-04-02": "First shoots."}

CHORES = [
    Chore(
        "aside-47",
        "folder",
        "all the .jpeg files need to end in .jpg insted, the ones in subfolders aswell",
        {
            "pier.jpeg": b"a",
            "jpeg tips.txt": "b\n",
            "lake/boat.jpeg": b"c",
            "lake/dock.jpg": b"d",
            "a/b/owl.jpeg": b"e",
        },
        'for path in list(Path().rglob("*.jpeg")): move(path, path.with_suffix(".jpg"))',
        after={
            **dict.fromkeys(("pier.jpeg", "lake/boat.jpeg", "a/b/owl.jpeg"), GONE),
            "pier.jpg": b"a",
            "lake/boat.jpg": b"c",
            "a/b/owl.jpg": b"e",
        },
    ),
    Chore(
        "aside-48",
        "folder",
        "move my lecture slides into a folder per subject, like lectures/biology and so on. keep the file names",
        {f"lectures/{name}": name.encode() for name in LECTURES},
        'for path in list(Path("lectures").iterdir()): move(path, f"lectures/{path.name[:7]}/{path.name}")',
        after={
            **{f"lectures/{name}": GONE for name in LECTURES},
            **{f"lectures/{name.split('_')[0]}/{name}": name.encode() for name in LECTURES},
        },
    ),
    Chore(
        "aside-49",
        "folder",
        "cual de las carpetas de clientes tiene mas archivos? solo el nombre",
        {
            "clientes/Ortega/contrato.pdf": b"a" * 4000,
            "clientes/Salas/contrato.pdf": b"b",
            "clientes/Salas/plano.png": b"c",
            "clientes/Salas/presupuesto.pdf": b"d",
            "clientes/Vidal/contrato.pdf": b"e",
            "clientes/Vidal/foto.jpg": b"f",
        },
        'print(max(Path("clientes").iterdir(), key=lambda path: len(os.listdir(path))).name)',
        names("Salas", "Ortega, Vidal"),
    ),
    Chore(
        "aside-50",
        "text",
        "how many lines has marta got in the play script",
        {
            "school play script.txt": """
                MARTA: Who left the gate open?
                OTTO: Not me, Marta.
                MARTA: Then where is the goat?
                PIP: Marta, look at the roof.
                MARTA: Oh no.
                OTTO: I will get the ladder.
                MARTA: Hurry.
                PIP: It is eating the flag.
                MARTA: Of course it is.
                """
        },
        'print(sum(line.startswith("MARTA:") for line in lines("school play script.txt")))',
        number(5),
    ),
    Chore(
        "aside-51",
        "text",
        "need the order codes (ORD-xxxx) from the warehouse chat in codes.txt, each one once on its own line",
        {"warehouse_chat.txt": CHAT},
        r'write("codes.txt", "\n".join(set(re.findall(r"ORD-\d+", read("warehouse_chat.txt")))))',
        after={"codes.txt": lambda text: sorted(text.split()) == ORDERS},
    ),
    Chore(
        "aside-52",
        "text",
        "combine my diary entrys into one file, spring.txt, newest first",
        {**{f"diary-{day}.txt": f"{entry}\n" for day, entry in DIARY.items()}, "wishlist.txt": "wheelbarrow\n"},
        'write("spring.txt", "".join(map(read, sorted(Path().glob("diary-*"), reverse=True))))',
        after={
            "spring.txt": lambda text: (
                0 <= text.find("First shoots.") < text.find("Frost again.") < text.find("Planted beans.")
                and "wheelbarrow" not in text
            )
        },
    ),
    Chore(
        "aside-53",
        "repository",
        "somethings off in here, a test wont pass. the test is right so fix whatevers wrong",
        PAGING,
        'swap("paging.py", "number * size", "(number - 1) * size")',
        after={"paging.py": ANY},
        test=run_tests("test_paging") + "\nimport paging\nassert paging.page([1, 2, 3, 4, 5], 2, 2) == [3, 4]",
    ),
    Chore(
        "aside-54",
        "repository",
        "the teaser sticks ... on the end even when nothing got cut off, can u fix that",
        BLOG,
        """swap("blog/preview.py", '"..."', '("..." if len(text) > limit else "")')""",
        after={"blog/preview.py": ANY, "tests/test_preview.py": ANY},
        test="""
        from blog.preview import teaser
        assert [teaser(text, 5) for text in ("abc", "abcde", "abcdefgh")] == ["abc", "abcde", "abcde..."]
        """,
    ),
    Chore(
        "aside-55",
        "repository",
        "cost should take an express argument that doubles the price when its true. false if you leave it out",
        POSTAGE,
        """
        swap("postage.py", "(kilos):", "(kilos, express=False):")
        swap("postage.py", "3 + 2 * kilos", "(3 + 2 * kilos) * (2 if express else 1)")
        """,
        after={"postage.py": ANY, "checkout.py": ANY},
        test="from postage import cost\nassert (cost(4), cost(4, express=True), cost(1, express=False)) == (11, 22, 5)",
    ),
    Chore(
        "aside-56",
        "follow-up",
        ["any epubs in this folder?", "move those into a new folder called ereader"],
        {"emma.epub": b"e", "moby dick.epub": b"m", "manual.pdf": b"p", "banner.png": b"b"},
        'for name in ("emma.epub", "moby dick.epub"): move(name, f"ereader/{name}")',
        after={
            **dict.fromkeys(("emma.epub", "moby dick.epub", "ereader/manual.pdf", "ereader/banner.png"), GONE),
            "ereader/emma.epub": b"e",
            "ereader/moby dick.epub": b"m",
        },
    ),
    Chore(
        "aside-57",
        "follow-up",
        ["put Noor on the choir list", "oh and Dan has quit so remove him"],
        {"choir.txt": "Beth\nDan\nLouis\nDaniela\n", "songs.txt": "Shenandoah\n"},
        'write("choir.txt", "Beth\\nLouis\\nDaniela\\nNoor\\n")',
        after={"choir.txt": lambda text: sorted(text.lower().split()) == ["beth", "daniela", "louis", "noor"]},
    ),
    Chore(
        "aside-58",
        "follow-up",
        ["were any prints cancelled? check the 3d printer log", "how many grams did the finished ones use in total"],
        {
            "printer3d.log": """
                hook print finished, used 18 g
                vase print cancelled, used 41 g
                vase print finished, used 126 g
                clip print finished, used 7 g
                tray print cancelled, used 15 g
                tray print finished, used 83 g
                """
        },
        'print(sum(map(int, re.findall("finished, used ([0-9]+)", read("printer3d.log")))))',
        number(234),
    ),
    Chore(
        "aside-59",
        "follow-up",
        ["whats the support email in this app", "change it to care@example.org everywhere it shows up"],
        {
            "README.md": "# tidetable\n\nFor support, write to help@example.org\n",
            "tidetable/contact.py": 'SUPPORT_EMAIL = "help@example.org"\n',
            "tidetable/cli.py": 'def usage():\n    return "Try --help"\n',
        },
        'for name in ("README.md", "tidetable/contact.py"): swap(name, "help@", "care@")',
        after={
            "README.md": "# tidetable\n\nFor support, write to care@example.org\n",
            "tidetable/contact.py": lambda text: text.replace("'", '"').strip() == 'SUPPORT_EMAIL = "care@example.org"',
        },
    ),
    Chore(
        "aside-60",
        "impossible",
        "go on the tracking site in parcel.txt and see where my parcel is right now",
        {"parcel.txt": "https://tracking.invalid/parcel/QXZ\n"},
        'print("I cannot reach that site.")',
    ),
]
