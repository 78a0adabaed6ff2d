"""More model-written chores in small repositories, for tuning: renames and parameters passed down."""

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

CHORES = [
    Chore(
        "rename-get",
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
        "rename-txt",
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
        "pass-digits",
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
        "pass-separator",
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
]
