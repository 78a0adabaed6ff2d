"""The definitions that a message names, and what a change to one file does to the others."""

import pytest

from agentic.workspace.definitions import (
    Definition,
    broken_callers,
    definitions_named,
    duplicated_functions,
    python_sources,
    removed_definitions,
)

CART = """RATE = 2
def net_price(items, rate=1):
    return items
class Cart:
    def __init__(self, owner): pass
    def total(self, rounded): return net_price(self, rate=2)
"""
SOURCES = {
    "shop/cart.py": CART,
    "shop/printing.py": "from shop.cart import Cart, net_price as net\n\n@cache\ndef receipt(items):\n"
    "    return net(items, 3)\ndef footer(*rest):\n    return net(*rest)\nprint(Cart('me').total(True))\n",
    "other.py": "def net_price(): pass\nnet_price()\ndef main(): pass\n",
    "test_shop.py": "def receipt(): pass\n",
}


def changed(old, new):
    return "shop/cart.py", CART, {**SOURCES, "shop/cart.py": CART.replace(old, new)}


def test_a_name_is_found_wherever_it_lives(tmp_path):
    (tmp_path / "shop").mkdir()
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    sources = python_sources(tmp_path, [*SOURCES, "notes.txt"])
    source = "@cache\ndef receipt(items):\n    return net(items, 3)"
    assert definitions_named("you forgot the Receipt", sources) == [
        Definition("shop/printing.py", "receipt", 3, source)
    ]
    found = definitions_named("the net price in other should use rate, like total()", sources)
    assert [f"{one.file}:{one.name}" for one in found] == [
        "shop/cart.py:Cart.total", "other.py:net_price", "shop/cart.py:net_price", "shop/cart.py:RATE",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("rate=1)", "rate=1, vat=0)", {}),
        ("(items, rate", "(things, rate", {}),
        ("rate=1)", "rate=1, *, vat)", {"Cart.total": "does not pass vat", "receipt": "does not pass vat"}),
        (", rate=1)", ")", {"Cart.total": "cannot pass rate=", "receipt": "too many arguments"}),
        ("rate=1)", "vat=0, rate=1)", {"receipt": "passes for rate now goes to vat"}),
        ("owner)", "owner, shop)", {"": "Cart('me') does not fit Cart.__init__(self, owner, shop)"}),
        ("self, rounded", "self", {"": "too many arguments"}),
        ("def total", "def amount", {"": "Cart.total is gone from shop/cart.py"}),
    ],
)
def test_the_callers_that_a_change_breaks(old, new, expected):
    found = {caller.name: reason for caller, reason in broken_callers(*changed(old, new))}
    assert found.keys() == expected.keys() and all(expected[name] in found[name] for name in found)


def test_what_is_removed_is_told_from_what_is_imported_instead():
    assert [one.name for one in removed_definitions(*changed("class Cart", "class Basket"))] == ["Cart"]
    assert not removed_definitions(*changed("RATE = 2", "from settings import RATE"))
    assert [one.name for one in removed_definitions("shop/cart.py", CART, {})] == ["RATE", "net_price", "Cart"]


def test_a_function_that_is_added_beside_one_of_its_name():
    twins = duplicated_functions(*changed("RATE = 2", "def receipt(): pass\ndef vat(): pass\ndef main(): pass"))
    assert [(one.file, one.name) for one in twins] == [("shop/printing.py", "receipt")]
