"""A word problem is worked out in words, and Python does its sums."""

from support.model import plays, replies_asked, shown_to_coder, states

PROBLEM = "I bake 5 pies of 8 slices each for a party. After the party 14 slices are left. How many were eaten?"


def works_out(server, working, code="1 / 0"):
    plays(server, "answer", code, subject="none")
    in_code = server.respond
    server.respond = lambda body: working if body.role == "coder/working" else in_code(body)


def test_a_slip_in_a_sum_is_put_right(server, chat):
    works_out(server, "5 * 8 = 45\n45 - 14 = 31\nSo 31 were eaten.")
    assert chat.say(PROBLEM)["text"] == "26" and len(replies_asked(server)) == 1


def test_a_working_that_its_sums_do_not_bear_out_gives_way_to_code(server, chat):
    for working in ("I think that 30 were eaten.", "I think that 14 were eaten.", "5 / 0 = 30, so 30."):
        works_out(server, working, "print(5 * 8 - 14)")
        assert chat.say(PROBLEM)["text"] == "26"


def test_the_working_sees_the_figures_that_were_given_earlier(server, chat):
    states(server, "talk")
    server.add("Noted.")
    chat.say("Each of my pies weighs 900 g.")
    works_out(server, "5 * 8 = 40\n40 - 14 = 26")
    assert chat.say(PROBLEM)["text"] == "26" and "900 g" in shown_to_coder(server)


def test_a_sum_that_is_taken_for_a_question_on_an_empty_folder_is_still_worked_out(server, chat):
    works_out(server, "5 * 8 = 40\n40 - 14 = 26")
    states(server, "answer", subject="files")
    assert chat.say(PROBLEM)["text"] == "26"
