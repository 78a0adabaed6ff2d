"""Passing tests are evidence only for the code that they run, and they leave nothing behind."""

import re

import pytest

from support.model import last_asked, plays, shown_to_coder, states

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


@pytest.mark.parametrize(("body", "status"), [("sum(prices) + tip", "done"), ("sum(prices)", "paused")])
@pytest.mark.slow
def test_old_tests_say_nothing_of_a_new_parameter(program, server, body, status):
    program.write(PROJECT)
    plays(server, "change", f"replace_function('cart.py', 'def total(prices, tip=0):\\n    return {body}')")
    answer = program.task("let total in cart.py take a tip").answer
    assert (answer["status"], answer["checked"]) == (status, "none")
    assert ("none tries the new tip" if status == "done" else "does nothing with it") in answer["account"] + answer[
        "text"
    ]


def test_a_rename_reaches_the_tests_and_is_no_loss(program, server):
    program.write({**PROJECT, ".gitignore": "local.py\n", "local.py": "print(1)\n"})
    plays(server, "change", "rename_symbol('total', 'amount')", asked=False)
    assert program.task("rename total to amount").answer["status"] == "done"
    assert "def amount(" in program.read("cart.py") and "cart.amount(" in program.read("test_cart.py")


def writes_functions(server, functions, **intent):
    """The first function at once, and each other when the program asks for it by name."""

    def respond(body):
        asked = [name for name in functions if re.search(rf"Now [^\n.]*?\b{name}\b(?![.\w])", last_asked(body))]
        return None if body.is_side else functions[asked[0] if asked else next(iter(functions))] + "\n```"

    states(server, "change", subject="code", **intent)
    server.respond = respond


def test_a_new_parameter_reaches_the_callers_that_the_message_names(program, server, chat):
    scan = "from match import hit\n\n\ndef find(xs):\n    return [x for x in xs if hit(x)]\n"
    program.write({"match.py": "def hit(x):\n    return x == 'a'\n", "scan.py": scan})
    functions = {
        "hit": "def hit(x, loose=False):\n    return (x.lower() if loose else x) == 'a'",
        "find": "def find(xs, loose=False):\n    return [x for x in xs if hit(x, loose)]",
    }
    writes_functions(server, functions, file="match.py")
    assert chat.say("give hit a loose option, and find too")["status"] == "done"
    assert functions["find"] in program.read("scan.py")


def test_functions_that_call_each_other_are_changed_together(program, server, chat):
    program.write(
        {
            "ends.py": "from parts import line\n\n\ndef page(xs):\n    return [line(x) for x in xs]\n",
            "parts.py": "from atoms import money\n\n\ndef line(x):\n    return money(x)\n",
            "atoms.py": "def money(x):\n    return f'${x}'\n",
        }
    )
    functions = {
        "atoms.py": "def money(x, sign='$'):\n    return f'{sign}{x}'",
        "parts.py": "def line(x, sign='$'):\n    return money(x, sign)",
        "ends.py": "def page(xs, sign='$'):\n    return [line(x, sign) for x in xs]",
    }
    plays(server, "change", "\n\n".join(functions.values()), subject="code", file="ends.py")
    assert chat.say("page should take a sign, and hand it down to money")["status"] == "done"
    assert all(function in program.read(file) for file, function in functions.items())
    assert "def line(x):" in shown_to_coder(server, 0)


@pytest.mark.slow
def test_a_failing_test_is_mended_in_a_module_that_the_tested_one_uses(program, server, chat):
    test = "from view import label\n\n\ndef test_label():\n    assert label(2) == '4'\n"
    view = "from sums import twice\n\n\ndef label(x):\n    return str(twice(x))\n"
    program.write({"test_view.py": test, "view.py": view, "sums.py": "def twice(x):\n    return x\n"})
    plays(server, "change", "# view.py\ndef twice(x):\n    return 2 * x", subject="code", asked=True)
    assert chat.say("the tests are red")["checked"] == "tests"
    assert (program.read("view.py"), program.read("sums.py")) == (view, "def twice(x):\n    return 2 * x\n")


@pytest.mark.parametrize("label", ["feature", "helper"])
def test_a_new_function_is_put_to_use_in_its_modules_only_user_if_that_is_wanted(program, server, chat, label):
    cli = "import store\n\n\ndef run(word):\n    return store.ITEMS\n"
    program.write({"store.py": "ITEMS = []\n\n\ndef add(x):\n    ITEMS.append(x)\n", "cli.py": cli})
    functions = {
        "wipe": "def wipe():\n    ITEMS.clear()",
        "run": "def run(word):\n    return store.wipe() if word == 'wipe' else store.ITEMS",
    }
    writes_functions(server, functions, file="store.py", labels=[label])
    assert chat.say("add a wipe command, in store.py")["status"] == "done"
    assert ("store.wipe()" in program.read("cli.py")) == (label == "feature")
