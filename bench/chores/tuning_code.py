"""Model-written chores for tuning: writing modules, and mending them."""

from chores.checks import ANY
from chores.chore import Chore, run_tests

STORE = {
    "README.md": "# store\n\nRun the tests with `python -m unittest`.\n",
    "pyproject.toml": '[project]\nname = "store"\nversion = "0.3.0"\n',
    "docs/pricing.md": "Orders of 10 units or more get 10% off. Tax is added last.\n",
    "store/__init__.py": "",
    "store/catalog.py": 'PRICES = {"mug": 8.0, "cap": 12.5}\n\n\ndef price_of(sku):\n    return PRICES[sku]\n',
    "store/discounts.py": """
        BULK_UNITS = 10


        def bulk_rate(units):
            \"\"\"Orders of BULK_UNITS or more get 10% off.\"\"\"
            return 0.1 if units > BULK_UNITS else 0.0


        def coupon_rate(code):
            return {"WELCOME": 0.05}.get(code, 0.0)
        """,
    "store/tax.py": "def with_tax(amount, rate=0.2):\n    return amount * (1 + rate)\n",
    "store/cart.py": """
        from store.catalog import price_of
        from store.discounts import bulk_rate
        from store.tax import with_tax


        def total(sku, units):
            return round(with_tax(price_of(sku) * units * (1 - bulk_rate(units))), 2)
        """,
    "store/shipping.py": "def postage(grams):\n    return 3.0 if grams < 500 else 6.5\n",
    "store/receipts.py": 'def line(sku, amount):\n    return f"{sku:<10}{amount:>8.2f}"\n',
    "tests/__init__.py": "",
    "tests/test_cart.py": """
        import unittest

        from store.cart import total


        class CartTest(unittest.TestCase):
            def test_single(self):
                self.assertEqual(total("mug", 1), 9.6)

            def test_bulk(self):
                self.assertEqual(total("mug", 10), 86.4)
        """,
    "tests/test_shipping.py": """
        import unittest

        from store.shipping import postage


        class ShippingTest(unittest.TestCase):
            def test_light(self):
                self.assertEqual(postage(100), 3.0)
        """,
}
BLOG = {
    "README.md": "# blog\n\nA static site generator.\n",
    "setup.cfg": "[metadata]\nname = blog\n",
    "posts/hello.md": "title: Hello\n\nFirst post.\n",
    "templates/page.html": "<h1>{title}</h1>\n{body}\n",
    "blog/__init__.py": "",
    "blog/config.py": 'SITE = "Field notes"\nWORDS_PER_MINUTE = 200\n',
    "blog/parse.py": """
        def parse_header(text):
            header = {}
            for line in text.split("\\n\\n")[0].splitlines():
                key, value = line.split(":")
                header[key.strip()] = value.strip()
            return header


        def parse_body(text):
            return text.split("\\n\\n", 1)[1]
        """,
    "blog/render.py": """
        from blog.parse import parse_body, parse_header


        def render(text):
            return f"<h1>{parse_header(text)['title']}</h1>{parse_body(text)}"
        """,
    "blog/feed.py": 'def entry(title):\n    return f"<item>{title}</item>"\n',
    "blog/stats.py": "def words(text):\n    return len(text.split())\n",
    "tests/__init__.py": "",
    "tests/test_render.py": """
        import unittest

        from blog.render import render


        class RenderTest(unittest.TestCase):
            def test_plain(self):
                self.assertEqual(render("title: Hi\\n\\nText"), "<h1>Hi</h1>Text")

            def test_subtitle(self):
                self.assertEqual(render("title: Owls: a guide\\n\\nText"), "<h1>Owls: a guide</h1>Text")
        """,
}

CHORES = [
    Chore(
        "write-slugify",
        "write",
        "write textutils.py with a function slugify(title): lowercase, any run of non alphanumeric chars becomes one "
        "dash, no dashes at the ends",
        {},
        """
        body = 're.sub("[^a-z0-9]+", "-", title.lower()).strip("-")'
        write('textutils.py', 'import re\\ndef slugify(title): return ' + body)
        """,
        after={"textutils.py": ANY},
        test="""
        from textutils import slugify
        assert slugify("Hello, World!") == "hello-world"
        assert slugify("  10 tips -- for  you ") == "10-tips-for-you"
        """,
    ),
    Chore(
        "add-function",
        "write",
        "Add a fahrenheit_to_celsius function to units.py",
        {
            "units.py": "def km_to_miles(km):\n    return km * 0.621371\n\n\n"
            "def kg_to_pounds(kg):\n    return kg * 2.20462\n"
        },
        "write('units.py', read('units.py') + 'def fahrenheit_to_celsius(f): return (f - 32) * 5 / 9')",
        after={"units.py": ANY},
        test="""
        from units import *
        assert abs(fahrenheit_to_celsius(212) - 100) < 0.01 and abs(fahrenheit_to_celsius(-40) + 40) < 0.01
        assert km_to_miles(1) == 0.621371 and kg_to_pounds(1) == 2.20462
        """,
    ),
    Chore(
        "fix-median",
        "fix",
        "median() in stats.py gives the wrong result for lists with an even length, can you fix it",
        {
            "stats.py": """
            def mean(values):
                return sum(values) / len(values)


            def median(values):
                ordered = sorted(values)
                return ordered[len(ordered) // 2]
            """
        },
        "swap('stats.py', 'ordered[len(ordered) // 2]', '(ordered[(n := len(values) // 2)] + ordered[~n]) / 2')",
        after={"stats.py": ANY},
        test="""
        from stats import mean, median
        assert median([4, 1, 3, 2]) == 2.5 and median([9, 1, 5]) == 5 and mean([1, 2]) == 1.5
        """,
    ),
    Chore(
        "fix-crash",
        "fix",
        "python wordcount.py crashes with a KeyError. fix pls",
        {
            "poem.txt": "the rain the wind the rain\n",
            "wordcount.py": """
            def count_words(text):
                counts = {}
                for word in text.split():
                    counts[word] += 1
                return counts


            if __name__ == "__main__":
                print(count_words(open("poem.txt").read()))
            """,
        },
        "swap('wordcount.py', '+= 1', '= counts.get(word, 0) + 1')",
        after={"wordcount.py": ANY},
        test="""
        import runpy, wordcount
        assert wordcount.count_words("a b a") == {"a": 2, "b": 1}
        runpy.run_path("wordcount.py", run_name="__main__")
        """,
    ),
    Chore(
        "store-test",
        "repository",
        "tests/test_cart.py is failing. Find the bug and fix it, don't touch the tests.",
        STORE,
        "swap('store/discounts.py', 'units > BULK', 'units >= BULK')",
        after={"store/discounts.py": ANY, "store/cart.py": ANY},
        test=run_tests("tests.test_cart", "tests.test_shipping")
        + "\nfrom store.discounts import *\nassert [bulk_rate(n) for n in (9, 10, 11)] == [0, 0.1, 0.1]"
        + "\nassert coupon_rate('WELCOME') == 0.05",
    ),
    Chore(
        "blog-test",
        "repository",
        "one of the unit tests in this repo fails, make it pass",
        BLOG,
        """swap('blog/parse.py', 'split(":")', 'split(":", 1)')""",
        after={"blog/parse.py": ANY, "blog/render.py": ANY},
        test=run_tests("tests.test_render")
        + "\nfrom blog.render import render\nassert render('title: a: b: c\\n\\nx') == '<h1>a: b: c</h1>x'",
    ),
]
