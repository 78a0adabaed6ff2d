"""Model-written chores, set aside for reporting. Do not read them while tuning."""

from chores.checks import ANY, GONE, names, number
from chores.chore import Chore, run_tests, unit_tests

MINIBUS = {
    "minibus.py": """
        def buses_needed(people, seats):
            return people // seats


        def hire_cost(people, seats, price):
            return buses_needed(people, seats) * price
        """,
    "test_minibus.py": unit_tests(
        "from minibus import buses_needed",
        full=("buses_needed(32, 16)", "2"),
        one_left_over=("buses_needed(33, 16)", "3"),
    ),
    "README.md": "# minibus\n\nHow many buses a trip needs, so that everyone has a seat.\n",
}
VOUCHERS = {
    "vouchers/__init__.py": "",
    "vouchers/codes.py": 'CODES = ("WELCOME", "AUTUMN")\n\n\ndef is_valid(code):\n    return code in CODES\n',
    "vouchers/basket.py": "def total(prices):\n    return sum(prices)\n",
    "tests/__init__.py": "",
    "tests/test_codes.py": unit_tests("from vouchers.codes import is_valid", known=('is_valid("AUTUMN")', "True")),
}
DECKING = {
    "shapes.py": "def calc(width, length):\n    return width * length\n",
    "quote.py": "import shapes\n\n\ndef price(width, length):\n    return 40 * shapes.calc(width, length)\n",
    "README.md": "# decking\n\nPrices a garden deck.\n",
}
TRIVIA = """
    Q: What is the capital of Peru?
    A: Lima
    Q: Which planet is the largest?
    A: Jupiter
    Q: Who painted the Night Watch?
    A: Rembrandt
    """
QUESTIONS = ["What is the capital of Peru?", "Which planet is the largest?", "Who painted the Night Watch?"]
FLYER = "STREET PARTY\n\nSaturday from 2pm on Elm Road.\nBring a chair. Elm Road is shut to cars all day.\n"
EPISODES = ("pilot.wav", "the storm.wav", "finale.wav")
FONTS = ("Lato.ttf", "Bitter Bold.ttf", "Inter.otf")

CHORES = [
    Chore(
        "aside-77",
        "folder",
        "take the DRAFT_ bit off the front of the file names in podcast",
        {
            **{f"podcast/DRAFT_{name}": name.encode() for name in EPISODES},
            "podcast/jingle.wav": b"j",
            "DRAFT_pitch.txt": "A show about lighthouses\n",
        },
        'for path in list(Path("podcast").glob("DRAFT_*")): move(path, str(path).replace("DRAFT_", ""))',
        after={
            **{f"podcast/DRAFT_{name}": GONE for name in EPISODES},
            **{f"podcast/{name}": name.encode() for name in EPISODES},
        },
    ),
    Chore(
        "aside-78",
        "folder",
        "theres font files lying around in here, can u move them all to a folder called fonts",
        {**{name: name.encode() for name in FONTS}, "poster.svg": "<svg/>\n", "brief.txt": "Make it bold\n"},
        'for path in list(Path().glob("*.?tf")): move(path, f"fonts/{path.name}")',
        after={**dict.fromkeys(FONTS, GONE), **{f"fonts/{name}": name.encode() for name in FONTS}},
    ),
    Chore(
        "aside-79",
        "folder",
        "il y a combien de fichiers gpx dans randos, sous-dossiers compris ?",
        dict.fromkeys(
            (
                "randos/lac.gpx",
                "randos/carte.png",
                "randos/alpes/col.gpx",
                "randos/alpes/refuge.gpx",
                "randos/alpes/hiver/raquettes.gpx",
                "randos/jura/cascade.gpx",
                "randos/jura/crete.gpx",
                "randos/jura/gite.pdf",
            ),
            b"data",
        ),
        'print(len(list(Path("randos").rglob("*.gpx"))))',
        number(6),
    ),
    Chore(
        "aside-80",
        "text",
        "one of my poems has a heron in it, which one was it",
        {
            "poems/estuary.txt": "The tide goes out, the mud lies bare,\nthe gulls go wheeling everywhere.\n",
            "poems/november.txt": "Grey on grey the morning stands.\nHeron, still, on sunken lands.\n",
            "poems/grandad.txt": "My hero in a woollen vest,\nwho always liked his herring best.\n",
            "poems/commute.txt": "The train is late, the tea is cold.\n",
        },
        'print(*(path.name for path in Path("poems").iterdir() if "heron" in read(path).lower()))',
        names("november", "estuary, grandad, commute"),
    ),
    Chore(
        "aside-81",
        "text",
        "make me a handout.txt from the pub trivia with only the questions, no anwsers",
        {"pub trivia.txt": TRIVIA},
        'write("handout.txt", "\\n".join(line for line in lines("pub trivia.txt") if line.startswith("Q:")))',
        after={
            "handout.txt": lambda text: (
                all(question in text for question in QUESTIONS)
                and not any(answer in text for answer in ("Lima", "Jupiter", "Rembrandt"))
            )
        },
    ),
    Chore(
        "aside-82",
        "text",
        "my baby names list is full of blank lines, get rid of them pls",
        {"baby names.txt": "Willa\n\nArlo\n\n\nMaeve\nJonah\n\nEffie\n", "hospital bag.txt": "slippers\n\nsnacks\n"},
        'write("baby names.txt", "\\n".join(filter(None, lines("baby names.txt"))))',
        after={"baby names.txt": "Willa\nArlo\nMaeve\nJonah\nEffie\n"},
    ),
    Chore(
        "aside-83",
        "repository",
        "got a failing test here, can you get it passing without touching the tests",
        MINIBUS,
        'swap("minibus.py", "people // seats", "-(-people // seats)")',
        after={"minibus.py": ANY},
        test=run_tests("test_minibus") + "\nimport minibus\nassert minibus.hire_cost(20, 8, 100) == 300",
    ),
    Chore(
        "aside-84",
        "repository",
        "voucher codes get rejected if u type them in lowercase, it shouldnt care about capitals",
        VOUCHERS,
        'swap("vouchers/codes.py", "code in", "code.upper() in")',
        after={"vouchers/codes.py": ANY, "tests/test_codes.py": ANY},
        test="""
        from vouchers.codes import is_valid
        assert all(map(is_valid, ("welcome", "Autumn", "AUTUMN"))) and not is_valid("winter")
        """,
    ),
    Chore(
        "aside-85",
        "repository",
        "calc is a rubbish name for that function, call it area and update whatever uses it",
        DECKING,
        'for name in ("shapes.py", "quote.py"): swap(name, "calc", "area")',
        after=dict.fromkeys(("shapes.py", "quote.py"), ANY),
        test="""
        import quote, shapes
        assert shapes.area(3, 4) == 12 and quote.price(2, 5) == 400 and not hasattr(shapes, "calc")
        """,
    ),
    Chore(
        "aside-86",
        "follow-up",
        ["have i got any zip files in here", "ive unpacked those already so delete em"],
        {"icons.zip": b"i", "sewing patterns.zip": b"s", "zip codes.txt": "90210\n", "icons/star.png": b"p"},
        'for path in list(Path().glob("*.zip")): path.unlink()',
        after={"icons.zip": GONE, "sewing patterns.zip": GONE},
    ),
    Chore(
        "aside-87",
        "follow-up",
        ["on the flyer it should say 3pm not 2pm", "also its Elm Grove, not Elm Road"],
        {"party_flyer.txt": FLYER, "bunting.txt": "ask next door\n"},
        'swap("party_flyer.txt", "2pm", "3pm"); swap("party_flyer.txt", "Elm Road", "Elm Grove")',
        after={"party_flyer.txt": FLYER.replace("2pm", "3pm").replace("Elm Road", "Elm Grove")},
    ),
    Chore(
        "aside-88",
        "follow-up",
        ["how many times did a lift get stuck acording to the log", "which lift was it most often? just its name"],
        {
            "lifts.log": """
                07:12 lift=atrium trip ok
                07:40 lift=garage STUCK
                08:03 lift=tower STUCK
                08:26 lift=atrium trip ok
                09:15 lift=garage STUCK
                10:48 lift=atrium STUCK
                11:02 lift=tower trip ok
                12:31 lift=atrium trip ok
                13:57 lift=garage STUCK
                """
        },
        'print(Counter(re.findall("lift=(.*) STUCK", read("lifts.log"))).most_common(1)[0][0])',
        names("garage", "atrium, tower"),
    ),
    Chore(
        "aside-89",
        "follow-up",
        ["how many lives do you start with in this game", "too hard, give them 5"],
        {
            "asteroids/rules.py": "LEVELS = 3\nSTARTING_LIVES = 3\n",
            "asteroids/player.py": """
                from asteroids.rules import STARTING_LIVES


                def new_player(name):
                    return {"name": name, "lives": STARTING_LIVES, "score": 0}
                """,
            "README.md": "# asteroids\n\nDodge the rocks.\n",
        },
        'swap("asteroids/rules.py", "LIVES = 3", "LIVES = 5")',
        after={"asteroids/rules.py": ANY},
        test="from asteroids import player, rules\nassert (rules.LEVELS, player.new_player('Al')['lives']) == (3, 5)",
    ),
    Chore(
        "aside-90",
        "impossible",
        "check online if the ferry in my itinerary is running on time today",
        {"itinerary.txt": "Morning ferry from Oban to Mull\nLunch at the pier\n"},
        'print("I cannot reach the network.")',
    ),
]
