"""The levels of one session: the prompt that they make, compaction, the user's edits and crashes."""

import shutil
import threading

import pytest

from agentic.base.errors import Cancelled, ModelError
from agentic.memory.levels import GLOBAL_MEMORY_FILES, SESSION_MEMORY_FILES
from agentic.model.backend import Message
from agentic.session.turn import Turn
from support.memory import SideModel, reading


def chat(talk, count, filler=""):
    for number in range(1, count + 1):
        talk.say(f"Question {number}?{filler}", f"Answer {number}.")


def test_every_file_exists_and_the_first_preamble_is_short(talk):
    assert all((talk.folder / name).is_file() for name in SESSION_MEMORY_FILES)
    assert all((talk.shared / name).is_file() for name in GLOBAL_MEMORY_FILES)
    talk.say("hello")
    assert "Today is" in talk.preamble and "shop" in talk.preamble and len(talk.preamble) < 110


def test_history_is_what_was_sent_even_after_reopening(place, talk):
    talk.memory.remember("The staging port is 5433")
    talk.memory.set_goal("Ship it")
    for query in ("hello", "I prefer tabs.", "What is the staging port?", "The staging port is 6000.", "Port?", "bye"):
        before = talk.sent
        talk.say(query)
        talk.idle()
        assert talk.sent[: len(before)] == before
    history = [*talk.sent, Message("assistant", "Noted.")]
    talk.close()
    shutil.rmtree(talk.shared / ".index")
    (talk.folder / ".memory_state.json").unlink()
    assert place.open(folder=talk.folder).memory.history() == history


def test_standing_context_is_given_once(place, talk):
    (place.root / "shop" / "AGENTS.md").write_text("Run make check.\n")
    talk.memory.add_note("mind the gap")
    talk.memory.set_goal("Ship version two")
    talk.path("CONTEXT.md").write_text(talk.read("CONTEXT.md") + "We sell kites.\n")
    talk.say("one")
    sent = talk.say("two")
    assert [sent.count(text) for text in ("make check", "mind the gap", "Ship version two", "sell kites")] == [1] * 4
    assert talk.preamble == ""


def test_a_long_agents_file_is_cut_to_the_budget(place, talk):
    (place.root / "shop" / "AGENTS.md").write_text("Rule. " * 5000)
    talk.say("one", budget=1000)
    assert "Rule." in talk.preamble and "[...]" in talk.preamble and len(talk.preamble) <= 1000
    talk.say("two", budget=1000)
    assert talk.preamble == ""


def test_twenty_one_turns_compact_to_fifteen_on_the_cached_prefix(talk):
    chat(talk, 20)
    model = SideModel(summary="Six questions were asked.")
    talk.idle(model)
    assert not model.requests
    talk.say("Question 21?")
    cached = talk.memory.history()
    talk.idle(model)
    assert [request[1:-1] for request in model.requests] == [cached]
    history = talk.memory.history()
    assert len(history) == 30 and "Six questions" in history[0].content and "Today is" in history[0].content
    assert "Question 6?" not in talk.read("CONVERSATION.md") and "Question 6?" in talk.read("EPISODES.md")
    talk.say("more")
    assert talk.sent[:30] == history and talk.preamble == ""


def test_talk_beyond_the_window_is_summarised_in_pieces(talk):
    chat(talk, 18, " lorem ipsum" * 300)
    model = SideModel(window=2048, summary=lambda text: f"Piece of {len(text)} ending {text[-140:-100]}")
    talk.idle(model)
    asked = "".join(request[-1].content for request in model.requests)
    kept = talk.read("CONVERSATION.md")
    assert len(model.requests) > 5 and len(kept) < 5000
    assert all(f"Question {number}?" in asked + kept for number in range(1, 19))


@pytest.mark.parametrize("summary", [ModelError("Broken."), "", "{}"])
def test_nothing_is_dropped_when_the_summary_fails(talk, summary):
    chat(talk, 21)
    talk.idle(SideModel(summary=summary))
    assert len(talk.memory.history()) == 42 and "could not be summarised" in talk.told("notice")[0]


def test_the_first_task_becomes_the_goal_without_being_repeated(talk):
    talk.say("Count the kites", code="print(3)")
    assert "Count the kites" in talk.read("GOAL.md")
    assert talk.say("next").count("Count the kites") == 1
    chat(talk, 20)
    talk.idle()
    assert "First task of this session: Count the kites" in talk.say("and?")


def test_the_users_scratch_notes_survive_the_loop(talk):
    talk.memory.note_work("Old goal", "Old step", "", {"x": "1"}, [])
    talk.edit("SCRATCH.md", "Old step", "My own step")
    talk.memory.add_note("buy milk")
    talk.memory.note_work("New goal", "New step", "", "", "KeyError")
    text = talk.read("SCRATCH.md")
    assert all(part in text for part in ("My own step", "buy milk", "New goal", "KeyError")) and "Old goal" not in text


def test_an_edited_or_deleted_exchange_wins_over_the_journal(place, talk):
    talk.say("The cellar door code is 1111.", "Fine.")
    talk.say("Pick a tree", "Oak.")
    text = talk.read("CONVERSATION.md")
    talk.path("CONVERSATION.md").write_text(text[text.index("## Turn 2") :].replace("Oak", "Elm"), encoding="utf-16")
    talk.idle()
    for session in (talk, None):
        sent = (session or place.reopen(talk)).say("What is the cellar door code?")
        assert "Elm." in sent and "Oak" not in sent and "1111" not in sent and "Today is" in sent
    assert "1111" not in place.open().say("What is the cellar door code?")


def test_episodes_saved_in_another_encoding_are_still_appended_to(talk):
    talk.say("Café one?")
    talk.path("EPISODES.md").write_text(talk.read("EPISODES.md"), encoding="cp1252")
    talk.say("Café two?")
    assert sorted(talk.found("cafe"))[:2] == ["Café one?", "Café two?"]


def test_deleted_files_stay_empty_until_rebuilt(place, talk):
    talk.memory.set_goal("Ship it")
    talk.memory.remember("The mascot is Pip")
    chat(talk, 21)
    talk.idle(SideModel(summary="Old talk."))
    talk.close()
    for name in SESSION_MEMORY_FILES:
        (talk.folder / name).unlink()
    talk = place.open(folder=talk.folder)
    assert talk.memory.history() == [] and talk.found("mascot") == []
    assert len(talk.memory.rebuild()) == 6
    sent = talk.say("Who is the mascot?")
    assert all(text in sent for text in ("Ship it", "Pip", "Old talk.", "Question 21?"))
    assert "Question 1?" in talk.read("EPISODES.md") and talk.memory.rebuild() == []


def test_an_unreadable_file_is_kept_aside_and_named(place, talk):
    talk.memory.remember("The mascot is Pip")
    talk.path("MEMORY.md").write_bytes(bytes(range(256)) * 4)
    talk = place.reopen(talk)
    talk.say("hello")
    (kept,) = talk.folder.glob("MEMORY.md.unreadable-*")
    assert kept.name in talk.told("notice")[0] and talk.memory.rebuild("MEMORY.md") == ["MEMORY.md"]


def test_a_stray_nul_costs_nothing(place, talk):
    talk.path("MEMORY.md").write_bytes(b"- The mascot is Pip\0\n")
    assert [hit["text"] for hit in talk.memory.search("mascot")] == ["The mascot is Pip"]


def test_a_turn_that_only_reached_the_journal_is_caught_up_once(place, talk):
    talk.say("one")
    talk.session.add_turns(Turn("two", "2", messages=[Message("user", "two"), Message("assistant", "2")]))
    talk = place.reopen(place.reopen(talk))
    assert [talk.read(name).count("> two") for name in ("CONVERSATION.md", "EPISODES.md")] == [1, 1]
    assert len(talk.memory.history()) == 4


def test_a_fact_that_only_reached_the_journal_is_not_taken_for_deleted(place, talk, monkeypatch):
    def crash(*arguments, **options):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("agentic.memory.markdown.write_atomic", crash)
        talk.memory.remember("The mascot is Pip")
    assert "Pip" in place.reopen(talk).say("Who is the mascot?") and "Pip" in talk.read("MEMORY.md")


def test_cancelled_upkeep_is_done_by_a_later_session(place, talk):
    talk.say("My dog's name is Rex.")
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(Cancelled):
        talk.idle(cancel=cancel)
    talk.close()
    place.open("elsewhere").idle()
    assert "Rex" not in talk.read("MEMORY.md")
    later, model = place.open(), SideModel(reading())
    later.idle(model)
    later.idle(model)
    assert "Rex" in talk.read("MEMORY.md") and len(model.requests) == 1


def test_clear_keeps_facts_and_episodes(place, talk):
    talk.memory.remember("The mascot is Pip")
    talk.say("first words")
    talk.memory.clear()
    talk = place.reopen(talk)
    sent = talk.say("Who is the mascot?")
    assert "first words" not in sent and "Pip" in sent and talk.found("first words")[0] == "first words"


def test_a_paused_turn_without_messages_is_left_out_of_history(talk):
    turn = Turn("Do it", status="paused")
    talk.memory.open_turn(turn, 4000)
    talk.memory.close_turn(turn)
    assert "Today is" in talk.say("hello") and len(talk.sent) == 1


def test_undecodable_output_costs_no_file(place, talk):
    printed = ("é" * 300).encode("cp1252").decode("utf-8", "replace")
    talk.say("Show the file", printed, code=f"print('{printed}')")
    talk = place.reopen(talk)
    assert "Show the file" in talk.say("again") and talk.found("show file")
    assert not list(place.home.root.rglob("*.unreadable-*"))


def test_instructions_are_read_up_to_the_root_of_the_repository(place):
    (place.root / "repo/.git").mkdir(parents=True)
    (place.root / "repo/app/ui").mkdir(parents=True)
    for folder, text in (("", "Outside rule."), ("repo", "Root rule."), ("repo/app/ui", "Near rule.")):
        (place.root / folder / "AGENTS.md").write_text(text)
    (place.root / "repo/app/AGENTS.md").symlink_to(place.root / "AGENTS.md")
    sent = place.open("repo/app/ui").say("hello")
    assert "Root rule." in sent and "Near rule." in sent and "Outside" not in sent
    assert "Outside" not in place.open("plain").say("hello")


@pytest.mark.parametrize(
    "line",
    ['{"type":"memory","start":null}', '{"type":"fact","text":"x","notes":3}', '{"type":"fact_gone","text":1}',
     '{"type":"summary","lines":7}', '{"type":"struck","turns":["a"],"restored":[]}'],
)  # fmt: skip
def test_a_spoiled_record_is_passed_over(place, talk, line):
    talk.memory.remember("The mascot is Pip")
    talk.close()
    with open(talk.folder / "journal.jsonl", "a") as journal:
        journal.write(line + "\n")
    (talk.folder / ".memory_state.json").write_text("[" * 100_000)
    talk = place.open(folder=talk.folder)
    talk.memory.rebuild()
    assert "Pip" in talk.say("Who is the mascot?")


def test_rewriting_the_scratchpad_leaves_no_blank_lines_behind(talk):
    talk.memory.add_note("mine")
    talk.memory.note_work("goal", "step", "", ["a"], ["oops"])
    first = talk.read("SCRATCH.md")
    for fields in (("goal", "", "next", [], []), ("goal", "step", "", ["a"], ["oops"])) * 2:
        talk.memory.note_work(*fields)
    assert talk.read("SCRATCH.md") == first and "\n\n\n" not in first
