"""The token budget, against a back end that counts in its own way and refuses to trim."""

from hypothesis import given, settings
from hypothesis import strategies as st

from agentic.base.errors import ContextOverflow
from agentic.base.events import EventBus
from agentic.model.backend import Chunk, Message, ModelInfo, Sampling
from agentic.model.transcript import Transcript

TASK = "Task: count the herons"
texts = st.builds(str.__mul__, st.sampled_from(["some words ", "1,2;3\n", "漢字"]), st.integers(1, 1500))


class CountingBackend:
    def __init__(self, window, bytes_a_token):
        self.info, self.bytes_a_token, self.accepted = ModelInfo("counting", window), bytes_a_token, []

    def count(self, messages):
        return sum(int(len(message.content.encode()) / self.bytes_a_token) + 4 for message in messages)

    def chat(self, messages, sampling, cancel=None):
        if self.count(messages) > self.info.window:
            raise ContextOverflow("The prompt does not fit.")
        self.accepted.append(list(messages))
        yield Chunk("Noted.", finish="stop", prompt_tokens=self.count(messages))


def transcript_on(backend, events=None):
    return Transcript(backend, EventBus(([] if events is None else events).append), [Message("system", "Be brief.")])


@settings(max_examples=60)
@given(st.sampled_from([1024, 2048, 8192]), st.floats(2, 5), st.lists(texts, max_size=4), st.lists(texts, max_size=6))
def test_every_reply_arrives_with_the_task_in_sight_and_no_cut_is_silent(window, density, history, outputs):
    backend, events = CountingBackend(window, density), []
    transcript = transcript_on(backend, events)
    transcript.rebase([Message(role, text) for text in history for role in ("user", "assistant")])
    for text in [TASK, *outputs]:
        transcript.say(text)
        assert transcript.reply(Sampling(200)).prose == "Noted."
        assert Message("user", TASK) in backend.accepted[-1]
    sent = [message.content for message in backend.accepted[-1]]
    assert all(text in sent for text in history + outputs) or any("is full" in str(event.data) for event in events)


@given(st.floats(1.5, 5), texts)
def test_one_count_calibrates_the_estimate(density, text):
    backend = CountingBackend(10**6, density)
    transcript = transcript_on(backend)
    transcript.say(text * 3)
    transcript.reply(Sampling(10))
    assert transcript.tokens(backend.accepted[0]) >= backend.count(backend.accepted[0])


def test_a_side_question_extends_the_prefix_and_is_then_dropped():
    backend = CountingBackend(2048, 4)
    transcript = transcript_on(backend)
    transcript.say(TASK)
    transcript.reply(Sampling(10))
    before = transcript.messages
    assert transcript.branch("And?") == "Noted."
    assert backend.accepted[-1][:-1] == before == transcript.messages
