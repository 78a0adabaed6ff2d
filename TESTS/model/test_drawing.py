"""How a reply is drawn through either back end: openings, room to think and cancelling."""

import threading

import pytest

from agentic.base.errors import Cancelled
from agentic.base.events import EventBus
from agentic.model.backend import Sampling
from agentic.model.transcript import Transcript
from support.server import FOREVER, Reply, ScriptedServer, model_entry

OPENING = "```python\nrows = load()\n"
THINKER = ("completion", "thinking")


@pytest.fixture
def talk(connect):
    def talk(server, path=""):
        transcript = Transcript(connect(server.url + path), EventBus(), [])
        transcript.say("Count the rows.")
        return transcript

    return talk


@pytest.mark.parametrize("piece", [1, 1000])
def test_an_opening_is_continued_or_gives_way_to_a_new_reply(talk, piece):
    cases = [
        ("print(rows)\n```\nIt prints", OPENING + "print(rows)\n```", "rows = load()\nprint(rows)"),
        ("\nprint(rows)\n```", OPENING + "print(rows)\n```", "rows = load()\nprint(rows)"),
        ("print(rows", "print(rows", ""),
        ("print(rows\n```", OPENING + "print(rows\n```", "rows = load()\nprint(rows"),
        ("print(rows)", OPENING + "print(rows)", "rows = load()\nprint(rows)"),
        ("print('```x')\n```", OPENING + "print('```x')\n```", "rows = load()\nprint('```x')"),
        ("```", OPENING + "```", "rows = load()"),
        ("```python\nx = 1\n```", "```python\nx = 1\n```", "x = 1"),
        (OPENING + "x = 1\n```", OPENING + "x = 1\n```", "rows = load()\nx = 1"),
        ("I'll count.\n```python\nx = 1\n```", "I'll count.\n```python\nx = 1\n```", "x = 1"),
        ("Like so:\n```\nx = 1\n```", "Like so:\n```\nx = 1\n```", "x = 1"),
        ("There are 3 (three) rows.", "There are 3 (three) rows.", ""),
        ("42", "42", ""),
    ]
    with ScriptedServer() as server:
        transcript = talk(server)
        for text, said, code in cases:
            server.add(Reply(text, piece=piece))
            reply = transcript.reply(Sampling(99), opening=OPENING)
            assert server.chats[-1]["messages"][-1] == {"role": "assistant", "content": OPENING}
            assert (reply.said, reply.code, transcript.turn.pop().content) == (said, code, said)


def test_a_continuation_that_is_futile_or_cut_off_does_not_run(talk):
    with ScriptedServer(Reply("x = 1\n", endless=True), Reply("x = 1\n", finish="length")) as server:
        for is_futile in (lambda code: code.count("x = 1") > 3, None):
            reply = talk(server).reply(Sampling(999), is_futile=is_futile, opening=OPENING)
            assert reply.cut_off and not reply.code and len(reply.said) < 70


def test_no_opening_is_sent_where_it_cannot_work(talk):
    with ScriptedServer(default="Yes.", models=[model_entry("g", family="gemma4")]) as server:
        talk(server).reply(Sampling(9), opening=OPENING)
        assert OPENING not in server.prompt()
    with ScriptedServer("Yes.", Reply(status=400, error="no prefill"), "Yes.", capabilities=THINKER) as server:
        for think in ("low", "off"):
            assert talk(server).reply(Sampling(9, think=think), opening=OPENING).said == "Yes."
            assert OPENING not in server.prompt()


@pytest.mark.parametrize("path", ["", "/v1"])
def test_only_a_request_that_thinks_gets_warmth_and_room(talk, path):
    with ScriptedServer(default="Yes.", capabilities=THINKER) as server:
        for think in ("off", "low"):
            talk(server, path).reply(Sampling(50, 0, think=think))
    options = [chat.get("options", chat) for chat in server.chats]
    sent = [(each["temperature"], each.get("num_predict") or each["max_tokens"]) for each in options]
    assert sent == [(0, 50), (0.6, 1074)]


@pytest.mark.parametrize(
    ("shown", "think"),
    [
        ({"template": "{{ if $.IsThinkSet }}{{ .Thinking }}{{ end }}assistant\n<think>\n"}, True),
        ({"template": "{{ if not $.Think }}<think></think>{{ end }}"}, False),
        ({"template": "{% if earlier %}<think>{{ earlier }}</think>{% endif %}assistant"}, False),
        ({"modelfile": "FROM x\nPARSER qwen3-vl-thinking\n"}, True),
        ({"thinking": {"values": [True]}}, True),
        ({"thinking": {"values": ["low", "high"]}}, "low"),
        ({"thinking": {"values": [False, True]}, "template": "<think>"}, False),
    ],
)
def test_the_draft_of_a_model_that_cannot_stop_thinking_is_not_run(talk, shown, think):
    draft, final = "Perhaps\n```python\ndraft()\n```\n" * 9, "```python\nfinal()\n```"
    with ScriptedServer(models=[model_entry("m", shown=shown)], capabilities=THINKER) as server:
        unparsed = f"{draft}</think>{final}" if think else final
        server.respond = lambda body: Reply(final, draft) if body["think"] else unparsed
        assert talk(server).reply(Sampling(20), opening=OPENING).code == "final()"
    assert [body["think"] for body in server.chats] == [think]


@pytest.mark.parametrize("reply", [Reply('{"a": 1}', "hmm " * 50), "<think>" + "hmm " * 50 + '</think>{"a": 1}'])
def test_a_model_that_thinks_unasked_gets_room_from_then_on(talk, reply):
    with ScriptedServer() as server:
        server.side = lambda body: reply
        transcript = talk(server, "/v1")
        assert [transcript.branch_json("Well?", {"type": "object"}, 12) for _ in range(2)] == [{"a": 1}] * 2
    assert [body["max_tokens"] for body in server.chats] == [12, 1036, 1036]


def test_a_cancelled_reply_was_heard_and_is_not_kept(talk):
    cancel = threading.Event()
    with ScriptedServer(Reply("Well now", stall=FOREVER)) as server:
        transcript = talk(server)
        transcript.bus.listeners.append(lambda event: event.kind == "text" and cancel.set())
        with pytest.raises(Cancelled):
            transcript.reply(Sampling(9), cancel=cancel)
    assert len(transcript.turn) == 1


@pytest.mark.parametrize(
    ("written", "code"),
    [
        (" a FROM t\n```user\nQ: and b?", "SELECT a FROM t"),
        ("Take it from t.\n```sql\nSELECT b FROM t\n```", "SELECT b FROM t"),
    ],
)
def test_a_query_ends_at_its_fence_unless_that_opens_another(talk, written, code):
    with ScriptedServer(written) as server:
        assert talk(server).reply(Sampling(99), "query", opening="```sql\nSELECT").code == code
