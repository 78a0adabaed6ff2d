"""Passing tests are evidence only for the code that they run, and they leave nothing behind."""

import pytest

from support.model import plays

PROJECT = {
    "cart.py": "def total(prices):\n    return sum(prices)\n",
    "test_cart.py": "import os\nimport cart\n\n\ndef test_total():\n    os.makedirs('.benchmarks', exist_ok=True)\n"
    "    open('litter.tmp', 'w').close()\n    assert cart.total([1, 2]) == 3\n",
}


@pytest.mark.parametrize(
    ("code", "checked"),
    [
        ("replace_text('cart.py', 'sum(prices)', 'round(sum(prices), 2)')", "tests"),
        ("replace_function('cart.py', 'def vat(x):\\n    return x * 0.2')", "none"),
    ],
)
@pytest.mark.slow
def test_tests_are_claimed_only_for_lines_that_they_ran(program, server, code, checked):
    program.write(PROJECT)
    plays(server, "change", code)
    done = program.task("improve cart.py")
    assert (done.answer["status"], done.answer["checked"]) == ("done", checked)
    assert ("No test covers the change to vat in cart.py." in done.stdout) == (checked == "none")
    assert sorted(path.name for path in program.workspace.iterdir()) == sorted(PROJECT)


def test_a_rename_reaches_the_tests_and_is_no_loss(program, server):
    program.write({**PROJECT, ".gitignore": "local.py\n", "local.py": "print(1)\n"})
    plays(server, "change", "rename_symbol('total', 'amount')", asked=False)
    assert program.task("rename total to amount").answer["status"] == "done"
    assert "def amount(" in program.read("cart.py") and "cart.amount(" in program.read("test_cart.py")
