"""Facts: how they are learned, recalled, edited, aged and erased, within a project and across them."""

import re
import threading

import pytest

from agentic.base.errors import UsageError
from agentic.memory.forgetting import Forgetting
from agentic.session.task import Task
from agentic.session.turn import CodeRun
from support.memory import SideModel, reading


def learning(label="fact", changes=False):
    return SideModel(reading({"": label}, changes))


@pytest.mark.parametrize(
    "fact, question",
    [
        ("My dog's name is Biscuit.", "Remind me what my dog is called"),
        ("The staging database listens on port 5433.", "Which port does the staging db use?"),
        ("The code word is marzipan.", "What was the code word I gave you?"),
        ("Remember this number: 48151.", "What number did I ask you to remember?"),
        ("我的狗叫旺财。", "我的狗叫什么名字？"),
        ("会議は金曜日です。", "会議はいつですか？"),
        ("Mi café favorito es el cortado.", "¿Cual es mi cafe favorito?"),
    ],
)
@pytest.mark.parametrize("extracted", [True, False])
def test_what_was_said_is_recalled_in_its_project_only(place, talk, fact, question, extracted):
    talk.say(fact)
    if extracted:
        talk.idle(learning())
    value, later = fact[-8:], place.open()
    assert value not in later.say("Explain how tides work")
    assert later.say(question).count(value) == 1
    assert later.say(question).count(value) == 1
    assert value not in place.open("elsewhere").say(question)


def test_a_shared_word_or_an_old_result_is_not_recalled(place, talk):
    talk.memory.remember("My sister lives in France")
    talk.say("Count the rows in sales.csv", "There are 42 rows in sales.csv.", code="print(42)")
    later = place.open()
    later.say("hello")
    for query in ("What is the capital of France?", "Count the rows in sales.csv", "How many rows has sales.csv?"):
        later.say(query)
        assert later.preamble == ""
    assert "42" in later.say("How many rows did we count in sales.csv earlier?")


def test_preferences_hold_everywhere_and_one_edit_changes_both_copies(place, talk):
    talk.say("I prefer short answers.")
    talk.idle(learning("style"))
    assert "short answers" in place.open("elsewhere").say("hello")
    talk.edit("MEMORY.md", "short", "long")
    sent = place.open("third").say("hello")
    assert "long answers" in sent and "short" not in sent
    talk.edit("USER_PREFS.md", "long answers")
    assert "answers" not in talk.say("What do I prefer?") and "answers" not in talk.read("MEMORY.md")


@pytest.mark.parametrize(
    "fact, old, new, question",
    [
        ("The staging port is 5433.", "5433", "6000", "What is the staging port?"),
        ("My favourite colour is teal.", "teal", "ochre", "What is my favourite colour?"),
        ("My dog's name is Biscuit.", "Biscuit", None, "What is my dog's name?"),
        ("My favourite colour is teal.", "teal", None, "What is my favourite colour?"),
        ("我的狗叫旺财。", "旺财", "小白", "我的狗叫什么？"),
    ],
)
def test_an_old_value_never_comes_back(place, talk, fact, old, new, question):
    talk.say(fact, f"So {old}, then.")
    talk.idle(learning())
    for number in range(20):
        talk.say(f"Question {number}?")
    talk.idle(SideModel(summary=f"We met. {fact}"))
    talk.say(fact + " Got it?")
    other = place.open()
    assert old in other.say(question, f"{old}.")
    talk.edit("MEMORY.md", old, new)
    for session in (other, talk, place.open()):
        session.idle(learning())
        sent = session.say(question)
        assert old not in sent and (new or "") in sent
    assert old not in talk.read("MEMORY.md") and "We met." in talk.say("ok")


def test_a_deleted_fact_can_be_told_again(talk):
    talk.memory.remember("The staging port is 5433.")
    talk.edit("MEMORY.md", "5433")
    talk.say("The staging port is 5433.")
    talk.idle(learning())
    assert "5433" in talk.read("MEMORY.md") and "5433" in talk.say("ok")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_any_way_is_read_and_never_overwritten(talk, encoding):
    talk.path("MEMORY.md").write_bytes("Mine\r\n----\r\n* The café opens at 7\r\nThe wifi is Zoë\r\n".encode(encoding))
    assert "The café opens at 7" in talk.say("When does the cafe open?")
    talk.memory.remember("The mascot is Pip")
    assert "* The café opens at 7" in talk.read("MEMORY.md") and "\nThe wifi is Zoë\n" in talk.read("MEMORY.md")


def test_faded_facts_are_archived_but_never_the_users_own(place, talk):
    talk.say("The build server is Hermes. My mood is grand today.")
    talk.idle(learning())
    talk.path("MEMORY.md").write_text(re.sub(r"(today.*importance=)0.8", r"\g<1>0.25", talk.read("MEMORY.md")))
    talk.memory.remember("The mascot is Pip")
    talk.path("MEMORY.md").write_text(talk.read("MEMORY.md") + "- Typed by hand <!-- importance=0.01 -->\n")
    assert talk.memory.facts.prune() == ["My mood is grand today."]
    talk.path("MEMORY.md").write_text(re.sub(r"at=\S+", "at=1000000000", talk.read("MEMORY.md")))
    assert talk.memory.facts.prune() == ["The build server is Hermes."]
    assert talk.memory.search("build server")[0]["level"] == "archive"


def test_a_fact_that_is_often_recalled_is_promoted(place, talk):
    talk.memory.remember("The mascot is Pip")
    for _ in range(3):
        assert "Pip" not in place.open().say("hello")
        place.open().say("Who is the mascot?")
    assert "Pip" in place.open().say("hello") and "Pip" not in place.open("elsewhere").say("hello")


def test_a_run_that_does_not_learn_teaches_nothing(place):
    run = place.open(learn=False)
    run.say("My name is Ana. I prefer tabs.", code="print(1)")
    run.idle()
    run.memory.remember("The mascot is Pip")
    later = place.open()
    later.idle()
    sent = later.say("What is my name, and who is our mascot?")
    assert "Ana" in run.read("EPISODES.md") and "Ana" not in sent and "Pip" in sent
    assert not any("tabs" in path.read_text() for path in run.shared.glob("*.md"))


def test_reflection_writes_what_later_tasks_read(place, talk):
    failed = CodeRun("import csv\nrow['Total']", "", "KeyError: 'Total'", kept=False)
    code = "import csv\npassword = 'hunter2'\nprint('```', row['total'])"
    talk.say("Sum the total column of sales.csv", "9", code=code, runs=[failed], model="tiny", route="data")
    later, stranger = place.open().memory, place.open("elsewhere").memory
    assert later.nearest_skill("Sum the total column of costs.csv")[1] == code.replace("'hunter2'", "[secret]")
    assert "row['total']" in later.known_issue("KeyError: 'Total'")
    assert later.nearest_skill("Draw a cat") is None and later.known_issue("KeyError: 'x'") == ""
    assert stranger.nearest_skill("Sum the total column of sales.csv") is None
    assert stranger.known_issue("KeyError: 'Total'") == ""
    talk.say("Sum the total column of sales.csv", "9", code=code, model="tiny", route="data")
    expected = {"STRENGTHS.md": "checks 2 times", "WEAKNESSES.md": "KeyError", "TOOLS_LOG.md": "module csv",
                "INSIGHTS.md": "first went wrong", "INDEX.md": "(SKILLS.md): 1"}  # fmt: skip
    assert all(text in talk.read(name) for name, text in expected.items())
    assert not any("hunter2" in path.read_text() for path in talk.shared.glob("*.md"))


def test_an_added_level_is_recalled_and_searched(talk):
    level = talk.memory.add_level("recipes", ["Pancakes need two eggs"])
    level.path.write_text(level.path.read_text() + "Soup needs leeks\n")
    assert "two eggs" in talk.say("How many eggs for pancakes?")
    assert talk.memory.search("leeks")[0]["level"] == "recipes"
    for name in ("../out", "skills", ""):
        with pytest.raises(UsageError):
            talk.memory.add_level(name)


def test_forget_erases_every_byte_and_leaves_the_rest(place, talk):
    talk.say("My locker code is 77123. I like trains. Print it?", "Got 77123.", code="print('77123')")
    task = Task("Open the locker code box", "t1", "paused", variables={"x77123": "77123"})
    talk.session.record("task", **task.to_record())
    talk.idle(learning())
    talk.close()
    later = place.open()
    later.say("What is my LOCKER code?", "It is 77123.")
    forgetting = Forgetting(later.memory.library, "locker code")
    assert "My locker code is 77123." in forgetting.matches()
    assert later.memory.forget(forgetting) == []
    holders = [path for path in place.home.root.rglob("*") if path.is_file()]
    assert [path.name for path in holders if re.search(rb"(?i)(?<![.\dx])77123|locker", path.read_bytes())] == []
    assert "77123" not in later.say("Again?")
    reopened = place.open(folder=talk.folder)
    assert "I like trains." in reopened.say("hi") and list(reopened.session.state.tasks) == ["t1"]


def test_forget_names_a_session_that_is_open_elsewhere(place, talk):
    talk.say("The mascot is Pippin.")
    other = place.open().memory
    assert other.forget(Forgetting(other.library, "Pippin")) == [talk.session.id]


def test_two_programs_lose_no_write(place):
    def remember(talk, letter):
        for number in range(10):
            talk.memory.remember(f"I like {letter}{number}", everywhere=True)

    talks = [place.open(), place.open()]
    threads = [threading.Thread(target=remember, args=pair) for pair in zip(talks, "xy", strict=True)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert talks[0].read("USER_PREFS.md").count("I like") == 20
