"""The aids for a small model, and that a larger one goes without them."""

import json

import pytest

from support.program import python_block
from support.server import model_entry

RAIN = "station;day;rain\nHill;13.03.2025;4,5\nCoast;14.03.2025;\nHill;14.04.2025;7,0\n"
TOTAL = 'print(sum(r["rain"] for r in rows))'
QUESTION = "What is the total rain in rain.csv?"


@pytest.fixture(autouse=True)
def rain(program):
    program.write({"rain.csv": RAIN})


def test_the_first_line_is_given_and_is_shown_with_the_code(program, server):
    server.add(python_block(TOTAL), "It is 11.5.")
    done = program.task(QUESTION)
    starter = 'rows = [r for r in read_table("rain.csv") if r["rain"] != ""]'
    assert starter in server.prompt(0) and done.events("code")[0]["code"] == f"{starter}\n{TOTAL}"
    assert done.answer["status"] == "done"


def test_a_larger_model_gets_the_facts_and_no_crutch(program, server):
    server.models, server.default = [model_entry("larger", billions=8)], "I cannot."
    program.task(QUESTION)
    assert "'station'" in server.prompt(0) and "boats" not in server.prompt(0) and "rows =" not in server.prompt(0)
    assert server.chats[0]["options"]["num_predict"] > 1000


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        ("Average rain at Hill in rain.csv?", ['== "red"', "statistics.mean"]),
        ("Which station in rain.csv had the most rain in March?", ["[5:7]", "max(totals"]),
        ("Sort rain.csv by rain, highest first, and save it as wet.xlsx", ["reverse=True", 'write_table("wet.xlsx"']),
        ("Which values are in rain.csv?", ['[r["name"] for r in rows]']),
    ],
)
def test_the_example_has_the_shape_of_the_task(program, server, task, shown):
    server.default = "I cannot."
    program.task(task, "--think", "quick")
    example = server.prompt(0).partition("Example of")[2].partition("Files:")[0]
    assert all(part in example for part in shown) and ("red" in example) == ("Hill" in task)


def test_a_file_name_stays_text_in_the_first_line(program, server):
    name = 'it\'s "wet".csv'
    (program.workspace / "rain.csv").rename(program.workspace / name)
    server.add(python_block(TOTAL), "It is 11.5.")
    assert program.task("What is the total rain?").answer["status"] == "done"


def test_fields_of_nested_records_are_flattened(program, server):
    trips = [{"id": n, "legs": [{"km": 10 * n, "by": {"mode": "bus"}}]} for n in (1, 2)]
    program.write({"trips.json": json.dumps({"trips": trips})})
    server.add(python_block('print(sum(r["km"] for r in rows))'), "It is 30.")
    assert program.task("How many km are in trips.json?").answer["status"] == "done"


def test_the_given_line_alone_is_no_answer(program, server):
    server.default = python_block('rows = read_table("rain.csv")')
    assert program.task(QUESTION).answer["status"] == "failed"


def test_code_without_a_fence_or_a_print_still_works(program, server):
    server.add('total = sum(r["rain"] for r in rows)', "It is 11.5.")
    assert program.task(QUESTION).texts("output").endswith("\n11.5\n")


def test_code_that_leaves_out_a_value_of_the_task_is_tried_again(program, server):
    hill = 'print(sum(r["rain"] for r in rows if r["station"] == "Hill" and r["day"].month == 3))'
    server.add(python_block(TOTAL), python_block(hill), "It is 4.5.")
    done = program.task("What is the total rain at Hill in March in rain.csv?")
    assert "does not use 'Hill'" in done.texts("phase") and done.answer["text"] == "It is 4.5."


def test_a_column_that_is_not_there_is_named_in_the_failure(program, server):
    server.add(*(python_block(f'print({function}(r["wind"] for r in rows))') for function in ("sum", "max", "min")))
    assert "no 'wind', only station, day, rain" in program.task("What is the total wind in rain.csv?").answer["text"]


def test_another_column_may_not_stand_in_for_it(program, server):
    server.add(python_block('print(sum(r["wind"] for r in rows))'))
    server.default = python_block(TOTAL)
    done = program.task("What is the total wind in rain.csv?")
    assert done.answer["status"] == "failed" and "no 'wind'" in done.answer["text"]


def test_talk_is_marked_as_talk(program, server):
    server.default = "Hello."
    program.task("Our staging database listens on port 5433.", "--learn")
    assert "in return to this:\nOur staging" in server.prompt()
    program.task("Which port does the staging database use?")
    assert "5433" in server.prompt() and "Answer it in words" in server.prompt() and len(server.chats) == 2


def test_a_follow_up_keeps_its_request_and_may_not_guess(program, server):
    march = 'print(sum(r["rain"] for r in rows if r["day"].month == 3))'
    server.add(python_block(TOTAL), "It is 11.5.", "It is 105.", python_block(march), "It is 4.5.")
    program.task(QUESTION)
    assert program.task("now only for March", "--resume").answer["text"] == "It is 4.5."
    assert f"{QUESTION}\nThis time instead: only for March" in server.prompt(2)


def test_a_word_problem_needs_two_attempts_that_agree(program, server):
    server.add(*map(python_block, ["print(14 + 25)", "print(14 * 25)", "print(25 * 14)"]), "She has 350.")
    done = program.task("Ann has 14 boxes and there are 25 pins in each of them. How many pins does she have in all?")
    assert (done.answer["status"], done.answer["text"]) == ("done", "She has 350.")


def test_a_saved_function_gets_its_imports_and_may_not_use_unknown_names(program, server):
    program.write({"stats.py": "def middle(values):\n    return values[0]\n"})
    bodies = ["median_of(values)", "statistics.median(values)"]
    server.add(*(python_block(f"def middle(values):\n    return {body}") for body in bodies), "Fixed.")
    done = program.task("Fix middle in stats.py")
    assert "uses median_of" in done.texts("check") and program.read("stats.py").startswith("import statistics\n")


def test_a_failing_test_leads_to_the_module_that_it_called(program, server):
    program.write(
        {
            "cart.py": "from rates import rate\n\n\ndef total(n):\n    return n * rate(n)\n",
            "rates.py": "def rate(n):\n    return 3\n",
            "test_cart.py": "from cart import total\n\n\ndef test_total():\n    assert total(5) == 10\n",
        }
    )
    server.add(python_block("def rate(n):\n    return 2"), "Fixed.")
    assert program.task("Make the tests pass").answer["status"] == "done"
    assert "rates.py: rate(5) returned 3" in server.prompt(0) and "return 2" in program.read("rates.py")
