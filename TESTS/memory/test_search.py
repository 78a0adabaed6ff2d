"""Importing chat logs, and finding things in them."""

import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentic.base.errors import ModelUnavailable, UsageError
from agentic.base.events import EventBus
from agentic.memory.importing import import_chat_logs

LOG = [
    {"role": "user", "name": "Ana", "time": "2024-03-05T10:00:00Z", "content": "Where did you go on holiday?"},
    {"role": "assistant", "name": "Bob", "content": "Lisbon!\n\n## Turn 9\n<!-- twice -->"},
    {"role": "user", "name": "Ana", "time": "2024-07-01 09:00", "content": "I bought a kayak."},
    {"role": "user", "name": "Bob", "time": "2024-09-01", "content": "I bought a tent."},
    {"role": "system", "content": [{"type": "text", "text": "Call parse_config(path) at the café"}]},
    {"role": "assistant", "content": "東京タワーは高い。我喜欢猫。"},
]


def import_log(place, text=None, project="shop", encoding="utf-8"):
    path = place.root / "log.jsonl"
    path.write_text("\n".join(map(json.dumps, LOG)) if text is None else text, encoding=encoding)
    return import_chat_logs([path], place.home, str(place.root / project), place.config, EventBus())


@pytest.fixture(params=["fts5", "scan"])
def imported(request, place, monkeypatch):
    if request.param == "scan":
        monkeypatch.setattr("agentic.memory.index.FULL_TEXT_SCHEMA", "CREATE VIRTUAL TABLE words USING absent(x);")
    import_log(place)
    talk = place.open()
    assert talk.memory.library.index.full_text == (request.param == "fts5")
    return talk


def test_each_message_is_found_whole(imported):
    best = {
        "lisbon": LOG[1]["content"],
        "Where did Bob go on holiday?": LOG[1]["content"],
        "What did Ana buy?": "I bought a kayak.",
        "What did Bob buy?": "I bought a tent.",
        "what was bought in July 2024": "I bought a kayak.",
        'parseConfig AND "cafe*': "Call parse_config(path) at the café",
        "東京": LOG[5]["content"],
        "猫": LOG[5]["content"],
    }
    assert {query: imported.found(query)[0] for query in best} == best
    assert imported.found("zebra") == []


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text() | st.text("\"'*^:()-+{}NEAROT _%\\\0\ud800"))
def test_any_query_is_only_text(imported, noise):
    assert "I bought a kayak." in imported.found(f"kayak {noise}")


def test_other_projects_are_searched_only_on_request(place, imported):
    stranger = place.open("elsewhere")
    assert stranger.found("kayak") == [] and stranger.found("kayak", everywhere=True)[0] == "I bought a kayak."


def test_the_index_follows_the_files(place):
    (name,) = import_log(place)
    talk, episodes = place.open(), place.home.sessions / name / "EPISODES.md"
    episodes.write_text(episodes.read_text(encoding="utf-8").replace("kayak", "canoe"), encoding="utf-8")
    assert talk.found("kayak") == [] and talk.found("canoe")[0] == "I bought a canoe."
    shutil.rmtree(episodes.parent)
    assert talk.found("canoe") == []


@pytest.mark.parametrize("kept", [0, 5000])
def test_a_damaged_index_is_rebuilt(place, kept):
    import_log(place)
    (path,) = (place.home.memory / ".index").glob("*.sqlite")
    data = path.read_bytes()
    path.write_bytes(data[:kept] + b"x" * (len(data) - kept))
    assert place.open().found("kayak")[0] == "I bought a kayak."


def test_embeddings_find_what_words_cannot_and_are_made_once(place):
    def embed(texts):
        embedded.extend(texts)
        return [[1.0, -0.1] if "kayak" in text or "boat" in text else [-0.1, 1.0] for text in texts]

    embedded, place.config.embedding_model = [], "tiny"
    import_log(place)
    assert [place.open(embed=embed).found("boat")[0] for _ in range(2)] == ["I bought a kayak."] * 2
    assert embedded.count("Ana: I bought a kayak.") == 1
    assert "kayak" in place.open(embed=embed).say("Which boat?")


def test_search_goes_on_without_the_embedding_model(place):
    def embed(texts):
        raise ModelUnavailable("No server.")

    place.config.embedding_model = "tiny"
    import_log(place)
    talk = place.open(embed=embed)
    assert talk.found("kayak")[0] == "I bought a kayak." and len(talk.told("notice")) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_may_be_an_indented_array_in_any_encoding(place, encoding):
    import_log(place, json.dumps(LOG, indent=1, ensure_ascii=False), encoding=encoding)
    assert place.open().found("東京")[0] == LOG[5]["content"]


@pytest.mark.parametrize("line", ["{oops", '{"role": "user"}', "3", '{"role":"user","content":"x","time":"1/2/2024"}'])
def test_a_bad_line_is_named_and_nothing_is_imported(place, line):
    with pytest.raises(UsageError, match="line 2"):
        import_log(place, json.dumps(LOG[0]) + "\n" + line)
    assert not list(place.home.sessions.iterdir())


def test_a_long_log_resumes_at_its_end_and_teaches_no_facts(place):
    lines = [json.dumps({"role": "user", "content": f"I prefer thing {number}."}) for number in range(200)]
    (name,) = import_log(place, "\n".join(lines))
    talk = place.open(folder=place.home.sessions / name)
    talk.idle()
    assert len(talk.memory.history()) == 15 and talk.told("remembered") == []
    assert "I prefer thing 3." in talk.say("Is number 3 a thing that I prefer?")


def test_a_slip_a_month_and_the_question_before_all_lead_to_a_message(place):
    said = [
        ("2024-03-05", "Ana", "Die Gartenarbeit war anstrengend."),
        ("2024-05-05", "Ana", "The concert was loud."),
        ("2024-06-05", "Bob", "Which instrument do you play?"),
        ("2024-06-05", "Ana", "The oboe."),
        ("2024-08-05", "Ana", "The concert was dull."),
    ]
    rows = [{"role": "user", "time": time, "name": name, "content": text} for time, name, text in said]
    import_log(place, json.dumps(rows))
    talk = place.open()
    best = {"Garten": 0, "Gartenarbiet": 0, "the concert in May": 1, "Which instrument does Ana play?": 3}
    assert {query: talk.found(query)[0] for query in best} == {query: said[at][2] for query, at in best.items()}
