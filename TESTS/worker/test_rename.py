"""rename_symbol changes every use of a name and nothing else, or changes nothing."""

import os
import re
from pathlib import Path

import pytest

from worker.helpers.api import HELPERS
from worker.run.facts import RUN_FACTS
from worker.text.editing import EditedFile

rename_symbol = HELPERS["rename_symbol"]

# «x» marks each word that has to change.
CASES = {
    "function": ("cart.total", "amount", {
        "src/shop/__init__.py": "from .cart import «total»\n__all__ = ['«total»']\n",
        "src/shop/cart.py": "def «total»(items):\n    '''The total.'''\n    return «total»(items[1:])  # total\n",
        "src/shop/bill.py": "from . import cart\nfrom .cart import (\n    «total» as t,\n)\n"
        "def f(total): return total + cart.«total»([]) + t(total=1)\n",
        "star.py": "from shop import *\né = f'''é {«total»([])} total\n{«total»([])!r:>{«total»([])}}'''\n"
        "class A:\n    total = «total»\n    def m(self, x=1): return «total»(self.total)\n"
        "def g():\n    global «total»\n    «total» = [total for total in «total»()]\n",
        "tests/test_cart.py": "import shop.cart, shop.cart as c\nshop.cart.«total»(c.«total»(shop.«total»))\n",
        "other.py": "from math import fsum as total\ntotal([1])\n",
        "report.py": "def total(): pass\ntotal()\n",
    }),
    "class": ("Cart", "Basket", {
        "a.py": "class «Cart»:\n    def copy(self) -> '«Cart»': return «Cart»()\nclass Big(«Cart»): name = 'Cart'\n",
        "b.py": "import a\ndef f(x: a.«Cart», k: Literal['Cart']):\n    from a import «Cart»\n    return «Cart»\n",
    }),
    "method": ("Cart.add", "put", {
        "a.py": "class Cart:\n    def __init__(self): self.seen = set()\n    def «add»(self, x): self.seen.add(x)\n"
        "class Big(Cart):\n    def «add»(self, x): super().«add»(x)\n    also = «add»\n"
        "class Sum:\n    def add(self): self.add()\ndef make(): return Big()\n",
        "b.py": "from a import *\nimport operator\ndef fill(cart, s: Sum):\n    cart.«add»(s.add())\n"
        "c = Cart()\nfill(c, Sum())\nmake().«add»(operator.add)\nCart.«add»(c, 1)\n",
    }),
    "the only method of its name": ("subtotal", "net", {
        "a.py": "class Cart:\n    @property\n    def «subtotal»(self): pass\n    @«subtotal».setter\n"
        "    def «subtotal»(self, subtotal): pass\ndef f(carts): return [c.«subtotal» for c in carts]\n",
    }),
    "methods of all classes": ("*.area", "size", {
        "a.py": "class A:\n    def «area»(s): pass\nclass B:\n    def «area»(s): pass\ndef area(x): x.«area»()\n",
    }),
    "beside a copy that git ignores": ("net", "gross", {
        ".gitignore": "build/\nlocal.py\n", "a.py": "def «net»(): pass\n", "local.py": "from a import «net»\n",
        "build/a.py": "def net(): pass\n", "build/b.py": "from a import net\n",
    }),
    "constant": ("RATE", "VAT", {"a.py": "«RATE» = 2\n", "b.py": "from a import «RATE»\nprint(«RATE», 'RATE')\n"}),
    "a string's prefix": ("f", "g", {"a.py": "def «f»(): return f'{«f»()}\\f'\n"}),
    "module": ("shop/cart.py", "basket.py", {
        "shop/__init__.py": "from . import «cart»\n",
        "shop/«cart».py": "def cart(): pass\n",
        "shop/bill.py": "from .«cart» import cart\ncart()\n",
        "run.py": "import shop.«cart»\nfrom shop import «cart»\nshop.«cart».cart(«cart».cart)\ndef f(cart): cart.x\n",
    }),
    "package": ("shop", "store", {
        "«shop»/__init__.py": "", "«shop»/a.py": "from «shop».b import x\n", "«shop»/b.py": "x = 'shop'\n",
        "run.py": "import «shop».a\n«shop».a.x\n", "env/pyvenv.cfg": "", "env/lib/x.py": "import shop\n",
    }),
}  # fmt: skip


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def present():
    return {path.as_posix(): path.read_bytes().decode() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("case", CASES)
def test_every_use_follows_and_nothing_else(case):
    old, new, files = CASES[case]

    def spelled(word):
        return {re.sub("«(.*?)»", word, name): re.sub("«(.*?)»", word, text) for name, text in files.items()}

    write(spelled(r"\1"))
    rename_symbol(old, new)
    assert present() == spelled(new.removesuffix(".py"))


def test_what_stays_is_listed(capsys):
    write({"a.py": "def net(): pass\n# net\nx = 'net'\ndef f(net): pass\n", "README.md": "Call net.\n"})
    rename_symbol("net", "gross")
    left = ["a.py:2 (comment)", "a.py:3 (string)", "a.py:4 (unrelated name)", "README.md:1 (text)"]
    assert capsys.readouterr().out == f"Renamed net to gross. Changed: a.py.\nLeft as it was: {', '.join(left)}.\n"
    fact = {"old": "net", "new": "gross", "files": [os.path.realpath("a.py")], "places": 1, "left": left}
    assert RUN_FACTS[-1] == {"kind": "renamed", **fact}


def test_encoding_and_line_endings_stay():
    write({"a.py": b"# coding: latin-1\r\ndef net():\r\n\treturn '\xe9', net\r\n", "old.py": "print 'other'\n"})
    rename_symbol("net", "gross")
    assert Path("a.py").read_bytes() == b"# coding: latin-1\r\ndef gross():\r\n\treturn '\xe9', gross\r\n"


@pytest.mark.parametrize(
    ("old", "new", "other", "error"),
    [
        ("net", "gross", "def net(): pass", "net may mean a.net or b.net"),
        ("nett", "gross", "", "no Python file here defines nett"),
        ("net", "Cart", "", "Cart is taken, at a.py:2"),
        ("net", "gross", "from a import net\ndef f(gross): return net()", "gross is taken, at b.py:2"),
        ("net", "sum", "from a import net\nsum([net()])", "sum is taken, at b.py:2"),
        ("net", "class", "", "cannot be a name"),
        ("net", "gross", "net(", "b.py mentions net and does not parse"),
        ("add", "put", "def f(x): x.add(1)", "the .add at b.py:1 may also be set.add"),
        ("add", "put", "import a\nclass B(a.Cart):\n  def f(self): self.put = 1", "put is taken, at b.py:3"),
        ("a.py", "b.py", "", "b is taken, at b.py"),
        ("a.py", "json.py", "import json", "json is taken, at an import in b.py"),
    ],
)
def test_a_clash_or_a_doubt_changes_nothing(old, new, other, error):
    write(files := {"a.py": "def net(): pass\nclass Cart:\n    def add(self): pass\n", "b.py": other})
    with pytest.raises(ValueError, match=error):
        rename_symbol(old, new)
    assert present() == files


def test_a_failed_write_takes_back_the_others(monkeypatch):
    write(files := {"a.py": "def net(): pass\n", "b.py": "from a import net\n"})
    save = EditedFile.save

    def save_all_but_b(file, text):
        if file.path.endswith("b.py"):
            raise PermissionError(file.path)
        save(file, text)

    monkeypatch.setattr(EditedFile, "save", save_all_but_b)
    with pytest.raises(PermissionError):
        rename_symbol("net", "gross")
    assert present() == files
