"""Links, topics and reflection, through the commands of the real program."""

import json
import re

import pytest

from support.program import ProgramInProcess, python_block
from support.server import ScriptedServer

FACTS = ["The deploy script targets staging", "Staging listens on port 5433", "The firewall opens 5433 on Mondays"]


@pytest.fixture
def program(tmp_path):
    with ScriptedServer(default="Fine.") as server:
        yield ProgramInProcess(tmp_path, server)


def remembering(*facts):
    return [f"/remember {fact}" for fact in facts]


def linked(talk, source, kind, target):
    links = talk.memory.facts.links
    links.add(*links.find(source), kind, *links.find(target))


@pytest.fixture
def chain(talk):
    for fact in ("Deploys go through Hermes", "That box needs the VPN", "Olga hands out the tokens"):
        talk.memory.remember(fact)
    linked(talk, "Hermes", "depends on", "VPN")
    linked(talk, "VPN", "depends on", "Olga")
    return talk


def test_recall_follows_a_link_one_step_in_its_project(place, chain):
    sent = place.open().say("How do deploys go?")
    assert "Hermes" in sent and "VPN" in sent and "Olga" not in sent
    assert place.open("elsewhere").memory.facts.links.all() == []


def test_a_link_follows_edits_and_never_brings_back_a_deleted_fact(place, chain):
    chain.edit("MEMORY.md", "the VPN", "the tunnel")
    sent = place.open().say("How do deploys go?")
    assert "tunnel" in sent and "VPN" not in sent
    chain.edit("MEMORY.md", "tunnel")
    assert not re.search("tunnel|VPN", place.open().say("How do deploys go?"))


def test_replacing_a_fact_points_out_all_that_depended_on_it(chain):
    chain.memory.remember("Piet hands out the tokens")
    links = chain.memory.facts.links
    chain.memory.facts.replace(*links.find("Olga"), *links.find("Piet"))
    assert "VPN" in chain.told("notice")[-1] and "Hermes" in chain.told("notice")[-1]


@pytest.mark.parametrize(
    "line", ["* olga → Develops → hermes", '1. "Olga" depends-on "Hermes".', "hermes => develops => Olga"]
)
def test_a_link_may_be_typed_by_hand(place, chain, line):
    chain.path("LINKS.md").write_bytes(f"Mine\r\n====\r\n{line}\r\n".encode("utf-16"))
    sent = place.open().say("How do deploys go?")
    assert "Olga" in sent and "VPN" not in sent


def test_a_typed_replacement_hides_the_old_fact(place, chain):
    chain.memory.remember("We ship by Iris")
    chain.path("LINKS.md").write_text("- Iris replaces Hermes\n")
    sent = place.open().say("How do deploys go?")
    assert "Iris" in sent and "Hermes" not in sent


def test_a_fact_that_reads_like_a_link_can_be_linked(talk):
    texts = ["a -> replaces -> b <!-- c", "Rust replaces C here"]
    for text in texts:
        talk.memory.remember(text)
    linked(talk, texts[0], "develops", texts[1])
    ((_, source, target),) = talk.memory.facts.links.all()
    assert [source.text, target.text] == texts


def test_a_contradiction_is_shown_once_to_the_user_and_the_model(place, talk):
    talk.memory.remember("The office opens at nine")
    talk.memory.remember("Nobody gets in before ten")
    linked(talk, "before ten", "contradicts", "nine")
    later = place.open()
    assert "nine" not in later.say("hello")
    for _ in range(2):
        before, sent = later.sent, later.say("When does the office open?")
        assert sent.count("before ten") == sent.count("at nine") == 1 and later.sent[: len(before)] == before
    assert len(later.told("notice")) == 1 and "contradicts" in later.told("notice")[0]


def test_link_makes_shows_and_removes(program):
    done = program.type(
        *remembering(*FACTS, "Staging moved to 6000"),
        "/link deploy depends on listens",
        "/link firewall develops listens",
        "/link --remove firewall develops listens",
        "/link moved replaces listens",
        "/link deploy",
        "/link staging develops deploy",
        "/link zebra develops deploy",
        "/link deploy develops deploy",
        flags=["--json"],
    )
    assert done.events("info")[-1]["text"] == f"- {FACTS[0]} -> depends on -> {FACTS[1]} (archived)"
    assert f'may no longer hold: "{FACTS[0]}"' in done.texts("notice")
    assert [event["text"][:12] for event in done.events("error")] == ["2 facts hold", "No fact hold", "Both ends ar"]
    assert "firewall" not in (program.home / "agentic_memory/LINKS.md").read_text()


def test_clusters_are_previewed_and_applied_only_on_consent(program):
    program.type(*remembering(*FACTS[:2], "Rechnungen gehen freitags raus", "The mascot is Pip"))
    (first,) = (folder / "MEMORY.md" for folder in program.sessions())
    first.write_text(first.read_text() + "\n## Mine\n\n* Staging is slow\n")
    before = first.read_text()
    shown = program.type(*remembering("Rechnungen prüft Olga"), "/clusters", "n").output
    assert "rechnungen" in shown and "staging" in shown and "In no group" in shown and first.read_text() == before
    assert "filed so already" in program.type("/clusters", "y", "/clusters").output
    after = first.read_text()
    assert re.search(r"## Topic: staging\n\n- The deploy.*\n- Staging listens", after) and "Mine\n\n* Staging" in after
    assert set(before.split("\n")) <= set(after.split("\n"))
    first.write_text(after.replace("Topic: staging", "Topic: infrastructure"))
    hits = program.type("/search infrastructure", flags=["--json"]).events("search")[0]["hits"]
    assert {hit["text"] for hit in hits} == set(FACTS[:2])


def reflecting(body):
    asked, fields = body["messages"][-1]["content"].removesuffix("=>"), body.schema.get("properties", {})
    if "insights" in fields:
        insights = [
            {"from": [1], "text": "Reports should go out as CSV"},
            {"from": [1], "text": "Reports should have 42 rows"},
            {"from": [99], "text": "Reports matter"},
        ]
        return json.dumps({"insights": insights, "to_do": [2, 3, 77]})
    pair = asked.strip().rpartition("\n")[2]
    return json.dumps("same" if pair.count("Pip") == 2 else "changed" if "noon" in pair else "extra")


def test_reflect_reports_and_applies_only_what_is_accepted(program):
    facts = ["The mascot is Pip", "Pip is our mascot", "Lunch is at noon", "Lunch is at one", "Old news", "Brief note"]
    talk = ["I send reports as CSV", "must renew the domain sometime", "must water the ferns", "water the ferns: done"]
    program.type(*remembering(*facts), "/link Old depends on Brief", *talk)
    memory = program.sessions()[0] / "MEMORY.md"
    text = re.sub(r"(Lunch is at one.*at=)\S+", r"\g<1>1000000000", memory.read_text())
    memory.write_text(re.sub(r"- Brief.*\n", "", text))
    program.server.side = reflecting
    shown = program.type("/reflect", "y", "y", "n", flags=["--json"]).texts("info")
    assert all(
        part in shown for part in ("Stale: 2", "duplicates: 1", "Orphaned links: 1", "Open threads: 1\n- must renew")
    )
    assert 'turn 1: "I send reports as CSV"' in shown and "42 rows" not in shown
    assert "Reports matter" not in shown and memory.read_text().count("Pip") == 1
    shared = program.home / "agentic_memory"
    assert "go out as CSV" in (shared / "INSIGHTS.md").read_text() and "noon" not in (shared / "LINKS.md").read_text()
    assert "proposes nothing" in program.type("/reflect", "How should reports go out?").output
    assert "Reports should go out as CSV" in program.server.prompt()


def test_reflect_reports_without_a_model(program, tmp_path):
    program.server.default = python_block("print(1)")
    program.type("Count the rows in the table")
    shown = ProgramInProcess(tmp_path).type("/reflect").output
    assert "Count the rows in the table (paused" in shown and "Proposals need the model" in shown
