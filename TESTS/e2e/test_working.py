"""A result of plain arithmetic is checked by a working in words, whose sums are done again."""

import pytest

from support.model import AGREEMENT, last_asked, last_output, plays, replies_asked

PROBLEM = "I bake 5 pies of 8 slices. After the party 14 slices are left. How many were eaten?"
MISREAD = "print(8 * (5 - 14))"
WORKING = "There were 5 * 8 = 40 slices.\nSo 40 - 14 = 26 slices were eaten."


def asked(program, server, code, working, *flags, problem=PROBLEM):
    plays(server, "answer", code, words=last_output)
    in_code = server.respond
    server.respond = lambda body: working if asks_for_a_working(body, problem) else in_code(body)
    return program.task(problem, *flags, env=AGREEMENT)


def asks_for_a_working(body, problem=PROBLEM):
    return not body.is_side and last_asked(body).endswith(problem)


def workings(server):
    return [body["messages"] for body in replies_asked(server) if asks_for_a_working(body)]


def test_a_working_that_agrees_makes_the_answer_checked(program, server):
    answer = asked(program, server, "print(5 * 8 - 14)", WORKING).answer
    assert (answer["text"], answer["checked"]) == ("It is 26.", "agreed")
    assert workings(server) == [[{"role": "user", "content": PROBLEM}]]


def test_a_working_whose_sums_hold_replaces_the_first_result_and_says_so(program, server):
    done = asked(program, server, MISREAD, WORKING)
    assert done.answer["text"].startswith("The attempts disagree, so check this. The first gave: -72\n")
    assert done.answer["text"].endswith(WORKING) and done.answer["checked"] == "none"
    assert len(done.events("code")) == 2


@pytest.mark.parametrize(
    "working",
    [
        r"\[ 5 \times 8 = 40 \] Then \( 40 - 14 = 26 \). The answer is $\boxed{26}$.",
        "5 pies x 8 slices/pie = 40 slices\n40 slices (baked) \u2212 14 slices = **26** slices\n#### 26",
        "Baked = 5 * 8\nBaked = 40\nOf 40, 65% were eaten: 65% of 40 = 26.\nSo 26 of the slices of 5 pies were eaten.",
        "40 - 14 = 2x\n26 = 2x\nx = 26 / 2 = 13\nEaten: 2 * 13 = 26",
        "Es sind 5 \u00d7 8 = 40 St\u00fccke. Gegessen: 40 St\u00fccke - 14 St\u00fccke = 26.",
    ],
)
def test_sums_are_read_however_they_are_written(program, server, working):
    assert asked(program, server, "print(5 * 8 - 14)", working).answer["checked"] == "agreed"
    assert len(replies_asked(server)) == 3, "no third attempt was needed"


def test_a_slip_in_a_sum_is_put_right_before_the_comparison(program, server):
    done = asked(program, server, "print(5 * 8 - 14)", "5 * 8 = 45\n45 - 14 = 31\nSo 31 were eaten.")
    assert (done.answer["text"], done.answer["checked"]) == ("It is 26.", "agreed")
    assert done.events("code")[1]["code"].startswith("step_1 = 5 * 8\nstep_2 = step_1 - 14")


@pytest.mark.parametrize(
    "working",
    ["I think that 30 were eaten.", "5 * 8 = 40, so about 30.", "5 + 8 = 30, so 30.", "5 / 0 = 30, so 30."],
)
def test_a_working_that_its_sums_do_not_bear_out_is_never_the_answer(program, server, working):
    answer = asked(program, server, "print(5 * 8 - 14)", working).answer
    assert (answer["status"], answer["text"]) == ("done", "It is 26.")


def test_a_working_that_loses_a_sign_is_not_borne_out(program, server):
    answer = asked(program, server, "print(5 * 8 - 14)", "14 - 50 = 36, so 36 were eaten.").answer
    assert answer["text"].endswith("It is 26.") and "36 were eaten" not in answer["text"]


@pytest.mark.parametrize("said", ["-26", "\u221226", "-$26"])
def test_a_working_may_conclude_below_zero(program, server, said):
    working = f"5 * 8 = 40\n14 - 40 = {said}\nThe change is {said}."
    assert asked(program, server, "print(14 - 5 * 8)", working).answer["checked"] == "agreed"
    assert len(replies_asked(server)) == 3, "no third attempt was needed"


def test_a_working_is_tried_when_the_arithmetic_raised(program, server):
    answer = asked(program, server, "print(5 * slices - 14)", WORKING).answer
    assert (answer["status"], answer["text"]) == ("done", WORKING)


@pytest.mark.parametrize(
    "code",
    [
        "print(40 - 14)",
        "print(sum(8 for pie in range(5)) * 1 - 14)",
        "print(len(read_text('slices.txt')) * 8 - 14)",
        "def slices(n):\n    return n and 8 + slices(n - 1)\nprint(slices(5) - 14)",
    ],
)
def test_code_that_does_more_or_less_than_a_few_sums_is_checked_by_code(program, server, code):
    program.write({"slices.txt": "12345"})
    assert asked(program, server, code, WORKING).answer["text"] == "It is 26."
    assert not workings(server)


def test_the_working_sees_the_figures_that_were_given_earlier(program, server):
    plays(server, "talk", words="Noted.")
    server.respond = lambda body: None if body.is_side else "Noted."
    session = program.task("Each of my pies weighs 900 g.").answer["session"]
    asked(program, server, MISREAD, WORKING, "--resume", session)
    assert "900 g" in str(workings(server)[0])
