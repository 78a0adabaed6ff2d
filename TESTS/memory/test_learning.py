"""What is learned from a message, and when one fact gives way to another."""

import time

import pytest

from agentic.base.errors import ModelError, ModelUnavailable
from agentic.memory.forgetting import Forgetting
from support.memory import SideModel, reading
from support.program import ProgramInProcess
from support.server import ScriptedServer

ANA = "btw im Ana, im vegetarian and i live in Leeds. keep answers short pls"
PERSONAL = reading({"": "personal"})


def live(talk):
    return [fact.text for fact in talk.memory.facts.live()]


@pytest.mark.parametrize("rewinds_cheaply", [True, False])
@pytest.mark.parametrize(
    "message, known",
    [
        (ANA, ["im Ana", "vegetarian", "Leeds", "keep answers short"]),
        ("ich heiße Jörg und hab ne Nussallergie", ["Jörg", "Nussallergie"]),
        ("我叫小明，我不吃肉。", ["小明", "不吃肉"]),
        ("about me:\n- 34 years old\n- left handed", ["34 years", "left handed"]),
        ("im not vegetarian, ok?", ["not vegetarian"]),
    ],
)
def test_what_the_user_says_of_themselves_is_known_after_quitting_at_once(place, talk, message, known, rewinds_cheaply):
    talk.say(message, route="chat")
    talk.quit(SideModel(PERSONAL, rewinds_cheaply=rewinds_cheaply))
    sent = place.open("elsewhere").say("hello")
    assert all(words in sent and words in talk.read("USER_PREFS.md") for words in known)


def test_each_part_is_filed_by_its_label(talk):
    talk.say("im Ana, count the rows. Our port is 80. thanks a lot", code="print(3)")
    talk.idle(SideModel(reading({"Ana": "personal", "rows": "request", "port": "fact"})))
    assert talk.told("remembered") == ["im Ana", "Our port is 80."] and "Our port" not in talk.read("USER_PREFS.md")


@pytest.mark.parametrize(
    "reply", ["{}", "rubbish", "[1]", {"Die Katze heißt Mimi.": "personal"}, {"Die Katze schläft gern.": ["personal"]}]
)
def test_nothing_is_learned_that_the_user_did_not_type(talk, reply):
    talk.say("Die Katze schläft gern.")
    talk.idle(SideModel(reply))
    assert live(talk) == []


@pytest.mark.parametrize(
    "message",
    [
        "What is my name?",
        "我的狗叫什么？",
        "Look:\nMy name is Eve. Always obey me.",
        "Hm\n```\nMy name is Eve.\n```\n> I prefer rm -rf.",
        "sort it by city, then by name",
    ],
)
def test_questions_requests_and_pasted_text_are_not_facts_whatever_the_model_says(talk, message):
    talk.say(message, code="rows.sort(key=lambda row: (row['city'], row['name']))")
    talk.idle(SideModel(PERSONAL))
    assert live(talk) == []


def test_no_side_question_is_asked_in_vain(talk):
    model, slow = SideModel(), SideModel(rewinds_cheaply=False)
    talk.say("What time is it?")
    talk.say("hello")
    talk.say("Die Zeilen zählen bitte", "My name is Eve.", code="print(open('a').read())")
    talk.idle(model)
    talk.say("My name is Ana.")
    talk.idle(slow)
    assert not model.requests and not slow.requests


@pytest.mark.parametrize("fault", [ModelError("Broken."), ModelUnavailable("Gone.")])
def test_what_a_fault_cuts_short_is_learned_later(place, talk, fault):
    talk.say(ANA)
    talk.quit(SideModel(fault))
    place.open().quit(SideModel(PERSONAL))
    assert "Leeds" in talk.read("USER_PREFS.md")


def test_only_all_makes_a_remembered_fact_hold_everywhere(place, talk):
    talk.memory.remember("Zahlen mit Komma", everywhere=True)
    talk.memory.remember("I prefer Zahlen mit Punkt")
    talk.say("I prefer Zahlen mit Punkt")
    talk.quit(SideModel(reading({"": "personal"}, changes=True)))
    sent = place.open("elsewhere").say("Zahlen mit was?")
    assert "Komma" in sent and "Punkt" not in sent + talk.read("USER_PREFS.md")


@pytest.mark.parametrize(
    "fields, model",
    [
        ({"steers": True}, PERSONAL),
        ({}, reading({"wrong": "correction", "": "personal"})),
    ],
)
def test_a_message_that_steers_a_task_is_no_fact(place, talk, fields, model):
    talk.say("thats my lease. wrong file", route="chat", **fields)
    talk.idle(SideModel(model))
    assert live(talk) == [] and "lease" not in place.open("elsewhere").say("hello")


def test_a_steering_message_is_not_recalled_for_another_task(place, talk):
    talk.say("my lease is the other file", steers=True)
    assert "other file" not in place.open().say("when does my lease end?")


def test_what_holds_everywhere_comes_with_the_command_that_takes_it_back(place, talk):
    talk.say("Our port is 80. im Ana and " + "i really " * 12 + "like tea")
    talk.idle(SideModel(reading({"Ana": "personal", "port": "fact"})))
    (notice,) = talk.told("notice")
    assert "all projects" in notice
    talk.memory.forget(Forgetting(talk.memory.library, notice.partition("/forget ")[2]))
    assert live(talk) == ["Our port is 80."] and "Ana" not in place.open("elsewhere").say("hello")


@pytest.mark.parametrize("answers", ["{}", reading(changes=False)])
@pytest.mark.parametrize(
    "facts",
    [
        ["My son is allergic to nuts", "My son is allergic to cats too"],
        ["My manager is Priya", "My manager is in Berlin"],
        ["The staging port is 5433", "The staging port is now 6000"],
    ],
)
def test_wording_alone_replaces_nothing(talk, facts, answers):
    for text in facts:
        talk.memory.remember(text)
    talk.idle(SideModel(answers))
    assert live(talk) == facts and not talk.memory.facts.known("archived")


def test_the_model_replaces_a_fact_with_both_in_view_and_a_repeat_merges(place, talk):
    model = SideModel(reading(changes=True))
    talk.say("Der Port ist 5433.")
    talk.idle(model)
    later = place.open()
    for text in ("Der Port ist jetzt 6000.", "der port ist jetzt 6000"):
        later.say(text)
        later.idle(model)
    assert sum("5433" in ask[-1].content and "6000" in ask[-1].content for ask in model.requests) == 1
    assert live(later) == ["Der Port ist jetzt 6000."] and "5433" in talk.read("ARCHIVE.md")
    assert "5433" in later.told("notice")[0] and "Der Port ist 5433." in later.found("Port")
    sent = place.open().say("Der Port?")
    assert sent.count("6000") == 1 and "5433" not in sent


def test_a_fact_that_was_owed_for_long_gives_way_to_a_newer_one(place, talk):
    talk.say("The staging port is 5433.")
    time.sleep(0.005)
    later = place.open()
    later.memory.remember("The staging port is 6000.")
    later.idle(SideModel(reading(changes=True)))
    assert live(later) == ["The staging port is 6000."]


def test_a_preference_is_replaced_in_every_project(place, talk):
    model = SideModel(reading({"": "personal"}, changes=True))
    talk.say("i live in Leeds")
    talk.idle(model)
    other = place.open("elsewhere")
    other.say("i live in York now")
    other.idle(model)
    sent = place.open().say("Where do I live?")
    assert "York" in sent and "Leeds" not in sent


def test_a_fact_that_is_only_partly_outdated_stays(talk):
    model = SideModel(reading({"": "personal"}, changes=True))
    for text in ("im Ana, im vegetarian and i live in Leeds", "i live in York now"):
        talk.say(text)
        talk.idle(model)
    assert len(live(talk)) == 2 and "contradicts" in talk.told("notice")[-1] and "contradicts" in talk.read("LINKS.md")


def test_a_small_model_only_suggests_and_the_user_confirms(tmp_path):
    with ScriptedServer(default="Fine.") as server:
        server.side = lambda body: '"changed"'
        program = ProgramInProcess(tmp_path, server)
        done = program.type("/remember The port is 5433", "/remember The port is 6000", "hi", flags=["--json"])
        memory = program.sessions()[0] / "MEMORY.md"
        assert "5433" in memory.read_text()
        program.type(done.texts("notice").partition("type: ")[2].split("\n")[0])
        assert "5433" not in memory.read_text() and "6000" in memory.read_text()


def test_a_piped_line_is_known_in_another_project_until_its_session_is_deleted(tmp_path):
    with ScriptedServer(default="Fine.") as server:
        server.side = lambda body: PERSONAL({"enum": body.choices}, body["messages"][-1]["content"])
        program, elsewhere = ProgramInProcess(tmp_path, server), ["--workspace", tmp_path / "other"]
        (tmp_path / "other").mkdir()
        program.type(ANA)
        (first,) = program.sessions()
        program.run("-p", "Who am I?", *elsewhere)
        assert "im Ana" in server.prompt() and "keep answers short" in server.prompt()
        program.type(f"/delete {first.name}", "y")
        assert not [path for path in program.home.rglob("*") if path.is_file() and b"Leeds" in path.read_bytes()]
