"""A small model works a word problem in words, and its sums are done again in code."""

import pytest

from support.program import python_block
from support.server import Reply, model_entry

PINS = "Eva has 14 boxes and there are 25 pins in each of them. How many pins does she have in all?"
SLIP = "She has 14 boxes x 25 pins = 340 pins.\nSo she has 340 pins."
WRONG = "She has 14 + 25 = 39 pins."


def test_the_question_is_asked_alone_and_then_after_an_example(program, server):
    server.add(SLIP, SLIP)
    done = program.task(PINS)
    assert (done.answer["status"], done.answer["text"], len(server.chats)) == ("done", "Result: 350", 2)
    assert server.prompt(0).strip() == PINS and "crates" in server.prompt(1)


@pytest.mark.parametrize(
    "working",
    [
        "That is $14/box * 25 boxes = $340.\nThe answer is: 340",
        "That is 14 (the boxes) * 25 (in each) = \\boxed{340} pins.",
        "So \\(14 \\text{ boxes} \\times 25 = 340\\).",
        "Pins = 14 boxes * 25 pins/box\nPins = 340 pins\n\nShe has 340.",
        "Each has 5^2 = 20 pins, so she has 14 * 20 = 280.",
    ],
)
def test_sums_are_found_however_they_are_written(program, server, working):
    server.add(working)
    assert program.task(PINS, "--think", "quick").answer["text"] == "Result: 350"


def test_code_settles_it_when_the_workings_disagree(program, server):
    server.add(WRONG, SLIP, python_block("print(14 * 25)"), "She has 350.")
    answer = program.task(PINS).answer
    assert (answer["status"], answer["text"]) == ("done", "She has 350.")


def test_results_that_all_disagree_are_not_called_done(program, server):
    server.add(SLIP, WRONG, python_block("print(25 - 14)"))
    answer = program.task(PINS).answer
    assert answer["status"] == "failed" and "No two attempts agree" in answer["text"] and "350" in answer["text"]
    assert len(server.chats) == 3


def test_the_only_two_results_are_not_called_done_if_they_disagree(program, server):
    server.add(SLIP, WRONG)
    server.default = python_block("print(14 / 0)")
    answer = program.task(PINS).answer
    assert answer["status"] == "failed" and "No two attempts agree" in answer["text"] and "350" in answer["text"]


def test_a_working_that_was_cut_off_is_not_followed(program, server):
    server.add(Reply("First find the boxes. Then it is (14", finish="length"), python_block("print(14 * 25)"), SLIP)
    assert program.task(PINS).answer["status"] == "done" and "First find" not in server.prompt(1)


def test_a_result_in_hand_is_not_lost_to_the_timeout(program, server):
    server.add(Reply(SLIP, silence=3))
    done = program.task(PINS, "--timeout", "8.9")
    assert (done.answer["status"], done.answer["text"], len(server.chats)) == ("done", "Result: 350", 1)


def test_a_question_that_may_lean_on_the_conversation_is_asked_in_it(program, server):
    server.add("Hello.", SLIP, python_block("print(14 * 25)"), "You have 350.")
    program.task("Hello there")
    program.task("I have 14 boxes and there are 25 pins in each of them. How many pins do I have in all?", "--resume")
    assert "Hello there" in server.prompt(1) and "crates" in server.prompt(1)


def test_what_needs_a_loop_goes_straight_to_code(program, server):
    server.add(python_block("print(sum(n % 7 == 0 for n in range(100, 901)))"), "There are 114.")
    done = program.task("How many of the integers from 100 to 900, both ends included, are divisible by 7?")
    assert (done.answer["text"], len(server.chats)) == ("There are 114.", 2)


def test_a_larger_model_writes_code_at_once(program, server):
    server.models = [model_entry("larger", billions=8)]
    server.add(python_block("print(14 * 25)"), "She has 350.")
    assert program.task(PINS).answer["text"] == "She has 350." and len(server.chats) == 2


def test_code_that_leaves_out_a_number_has_no_vote(program, server):
    server.add("That is 350 * 14 / 4 = 1475 g.", "That is 14 * 350 = 4900 g.", python_block("print(350 * 14)"))
    answer = program.task("A cake for 4 people takes 350 g of flour. How many grams does one for 14 take?").answer
    assert answer["status"] == "failed" and "1225" in answer["text"]


def test_then_in_a_story_makes_no_plan(program, server):
    server.add("She has 14 + 25 - 3 = 30 pins.")
    story = "Eva has 14 pins. Then she buys 25 more, and after that she loses 3 of them. How many are left?"
    assert program.task(story, "--think", "quick").answer["text"] == "Result: 36"
