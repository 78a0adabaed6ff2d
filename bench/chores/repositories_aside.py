"""Model-written chores in small repositories that are only for reporting. Do not read them while tuning."""

from chores.checks import ANY
from chores.chore import Chore, run_tests, unit_tests

PARCELS = {
    "post/__init__.py": "",
    "post/rates.py": """
        PER_KG = 1.5


        def get(kg):
            return 2 + kg * PER_KG
        """,
    "post/parcel.py": """
        from post.rates import get

        LABELS = {"s": "small"}


        class Parcel:
            def __init__(self, size, kg):
                self.size = size
                self.kg = kg

            def txt(self):
                return f"{LABELS.get(self.size, 'large')} {get(self.kg):.2f}"
        """,
    "post/basket.py": """
        from post import rates


        def cost(parcels):
            return sum(rates.get(parcel.kg) for parcel in parcels)


        def receipt(parcels):
            return [parcel.txt() for parcel in parcels]
        """,
    "test_post.py": unit_tests(
        "from post.basket import cost, receipt\nfrom post.parcel import Parcel",
        cost=("cost([Parcel('s', 2), Parcel('l', 4)])", "13"),
        receipt=("receipt([Parcel('s', 2)])", "['small 5.00']"),
    ),
}
LAPS = {
    "units.py": """
        def seconds(value):
            return f"{value:.1f}s"
        """,
    "rows.py": """
        from units import seconds


        def row(runner, time):
            return f"{runner}: {seconds(time)}"
        """,
    "board.py": """
        from rows import row


        def board(times):
            listed = [row(runner, time) for runner, time in times.items()]
            return [*listed, row("best", min(times.values()))]
        """,
    "test_board.py": unit_tests("from board import board", board=("board({'a': 9.87})", "['a: 9.9s', 'best: 9.9s']")),
}
LINKS = {
    "links/__init__.py": "",
    "links/slug.py": """
        def slug(title):
            return "-".join(title.lower().split())
        """,
    "links/paths.py": """
        from links.slug import slug


        def path(title):
            return "/posts/" + slug(title)


        def sitemap(titles):
            return [path(title) for title in titles]
        """,
    "test_paths.py": unit_tests("from links.paths import sitemap", sitemap=("sitemap(['A b'])", "['/posts/a-b']")),
}
SCORES = {
    "scores.py": """
        POINTS = {}


        def award(player):
            POINTS[player] = POINTS.get(player, 0) + 1


        def points(player):
            return POINTS.get(player, 0)
        """,
    "bot.py": """
        import scores


        def reply(command, player):
            if command == "win":
                scores.award(player)
                return "ok"
            if command == "score":
                return str(scores.points(player))
            return "what?"
        """,
}
SHAPES = {
    "geometry.py": """
        def area(width, height):
            return width * height
        """,
    "rooms.py": """
        from geometry import area


        def describe(name, width, height):
            return {"name": name, "area": area(width, height)}
        """,
}
CLOCK = {
    "clock/__init__.py": "",
    "clock/parse.py": """
        def minutes(text):
            hours, rest = text.split(":")
            return int(hours) * 100 + int(rest)
        """,
    "clock/shift.py": """
        from clock.parse import minutes


        def length(start, end):
            return minutes(end) - minutes(start)
        """,
    "test_shift.py": unit_tests(
        "from clock.shift import length",
        short=("length('9:10', '9:40')", "30"),
        long=("length('9:30', '11:00')", "90"),
    ),
}
BACKUP_SETTINGS = "[photos]\nkeep = 7\ntarget = /mnt/a\n\n[mail]\n# in days\nkeep = 7\ntarget = /mnt/b\n"
BACKUP = {
    "settings.ini": BACKUP_SETTINGS,
    "backup.py": """
        import configparser


        def days_to_keep(job):
            settings = configparser.ConfigParser()
            settings.read("settings.ini")
            return settings.getint(job, "keep")
        """,
}

CHORES = [
    Chore(
        "aside-code-1",
        "rename",
        "the get function in rates should be called postage, change it wherever its used",
        PARCELS,
        """
        swap('post/rates.py', 'get', 'postage'); swap('post/basket.py', 'get', 'postage')
        swap('post/parcel.py', 'import get', 'import postage'); swap('post/parcel.py', '{get', '{postage')
        """,
        after=dict.fromkeys(("post/rates.py", "post/parcel.py", "post/basket.py"), ANY),
        test=run_tests("test_post")
        + "\nfrom post import rates\nassert rates.postage(2) == 5 and not hasattr(rates, 'get')",
    ),
    Chore(
        "aside-code-2",
        "rename",
        "Parcel.txt -> Parcel.label please",
        PARCELS,
        "for name in ('parcel', 'basket'): swap(f'post/{name}.py', 'txt', 'label')",
        after=dict.fromkeys(("post/parcel.py", "post/basket.py"), ANY),
        test=run_tests("test_post")
        + "\nfrom post.parcel import Parcel\nassert Parcel('l', 0).label() == 'large 2.00'"
        + "\nassert not hasattr(Parcel, 'txt')",
    ),
    Chore(
        "aside-code-3",
        "parameter",
        "sometimes i want more decimals. board should take digits, 1 if not given, and hand it on down to seconds",
        LAPS,
        """
        swap('units.py', '(value)', '(value, digits=1)'); swap('units.py', '.1f', '.{digits}f')
        swap('rows.py', 'runner, time', 'runner, time, digits=1'); swap('rows.py', '(time)', '(time, digits)')
        swap('board.py', 'board(times', 'board(times, digits=1')
        swap('board.py', 'row(runner, time', 'row(runner, time, digits'); swap('board.py', '()))]', '()), digits)]')
        """,
        after=dict.fromkeys(("units.py", "rows.py", "board.py", "test_board.py"), ANY),
        test="""
        from board import board
        assert board({'a': 9.87}) == ['a: 9.9s', 'best: 9.9s']
        assert board({'a': 9.876, 'b': 8.5}, digits=2) == ['a: 9.88s', 'b: 8.50s', 'best: 8.50s']
        """,
    ),
    Chore(
        "aside-code-4",
        "parameter",
        "make the dash in slug a sep parameter (still a dash by default), path and sitemap need to accept it too",
        LINKS,
        """
        swap('links/slug.py', '"-"', 'sep'); swap('links/slug.py', 'title):', 'title, sep="-"):')
        swap('links/paths.py', '):', ', sep="-"):'); swap('links/paths.py', '(title)', '(title, sep)')
        """,
        after=dict.fromkeys(("links/slug.py", "links/paths.py", "test_paths.py"), ANY),
        test="""
        from links.paths import path, sitemap, slug
        assert sitemap(['A b']) == ['/posts/a-b'] and sitemap(['A b'], sep='_') == ['/posts/a_b']
        assert path('A b', sep='+') == '/posts/a+b' and slug('A b', sep='') == 'ab'
        """,
    ),
    Chore(
        "aside-code-5",
        "feature",
        'the bot needs a reset command: puts that player back to 0 and says "done". use a new reset(player) in scores',
        SCORES,
        """
        write('scores.py', read('scores.py') + '\\n\\ndef reset(player):\\n    POINTS[player] = 0\\n')
        branch = 'if command == "reset":\\n        scores.reset(player)\\n        return "done"\\n    '
        swap('bot.py', 'return "what', branch + 'return "what')
        """,
        after={"scores.py": ANY, "bot.py": ANY},
        test="""
        import scores
        from bot import reply
        assert [reply('win', 'a'), reply('win', 'b'), reply('reset', 'a')] == ['ok', 'ok', 'done']
        assert [reply('score', 'a'), reply('score', 'b'), reply('x', 'a')] == ['0', '1', 'what?']
        scores.reset('b')
        assert scores.points('b') == 0
        """,
    ),
    Chore(
        "aside-code-6",
        "feature",
        "add perimeter(width, height) to geometry, and describe should give it too, key 'perimeter'",
        SHAPES,
        """
        added = '\\n\\ndef perimeter(width, height):\\n    return 2 * (width + height)\\n'
        write('geometry.py', read('geometry.py') + added); swap('rooms.py', 'import area', 'import area, perimeter')
        swap('rooms.py', ')}', '), "perimeter": perimeter(width, height)}')
        """,
        after={"geometry.py": ANY, "rooms.py": ANY},
        test="""
        import geometry, rooms
        assert geometry.perimeter(1, 7) == 16
        assert rooms.describe('hall', 2, 5) == {'name': 'hall', 'area': 10, 'perimeter': 14}
        """,
    ),
    Chore(
        "aside-code-7",
        "failing-test",
        "somethings broken, a test fails. fix the code",
        CLOCK,
        "swap('clock/parse.py', '100', '60')",
        after={"clock/parse.py": ANY, "clock/shift.py": ANY},
        test=run_tests("test_shift") + "\nfrom clock.shift import length\nassert length('0:05', '13:00') == 775",
    ),
    Chore(
        "aside-code-8",
        "configuration",
        "i want mail backups kept for 21 days, photos can stay as is",
        BACKUP,
        "swap('settings.ini', 'days\\nkeep = 7', 'days\\nkeep = 21')",
        after={"settings.ini": BACKUP_SETTINGS.replace("days\nkeep = 7", "days\nkeep = 21")},
    ),
]
