"""What is said of a reply, and where an utterance begins and ends."""

import random
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentic.features.voice.sentences import MAX_SPOKEN_CHARS, SentenceStream
from agentic.features.voice.utterances import FRAME_SAMPLES, UtteranceDetector
from support.voice import silence, tone


def spoken(*pieces):
    stream = SentenceStream()
    return [sentence for piece in pieces for sentence in stream.feed(piece)] + stream.finish()


def test_a_sentence_is_given_as_soon_as_it_is_whole():
    stream = SentenceStream()
    assert [stream.feed(piece) for piece in ("It is 3.", "5 now.", " And")] == [[], [], ["It is 3.5 now."]]


@pytest.mark.parametrize(
    ("reply", "sentences"),
    [
        ("Run it:\n```sh\nrm a. b\n```\nDone.", ["Run it:", "Done."]),
        ("1. Run:\n   ````\n   ```\n   x. y\n   ````\n2. Look.", ["1. Run:", "2. Look."]),
        ("See:\n\n    x = 1. + y\n    - nested item", ["See:", "nested item"]),
        ("Cut off:\n~~~\nx. y", ["Cut off:"]),
        ("Open `a.csv` with `open(f). read()` now.", ["Open a.csv with now."]),
        ("# Title\n- **Bold.** Then *more*, 2 * 3\n---", ["Title", "Bold.", "Then more, 2 * 3"]),
        ("| a | b |\n|---|:-:|\n| 1 | 2 |", ["a, b", "1, 2"]),
        ("See [this](http://a.b/c) or https://example.org/x?y=1.", ["See this or example.org."]),
        ("Use e.g. J. Doe's. Why? So!", ["Use e.g. J. Doe's.", "Why?", "So!"]),
        ("你好。再见！", ["你好。", "再见！"]),
        ("[[volm 0]] a\x1b", ["volm 0 a"]),
    ],
)
def test_prose_is_said_and_code_is_not_however_the_reply_is_cut(reply, sentences):
    assert spoken(reply) == spoken(*reply) == sentences


def test_text_with_no_stop_is_cut_between_words():
    sentences = spoken("word " * 300)
    assert " ".join(sentences).split() == ["word"] * 300 and max(map(len, sentences)) <= MAX_SPOKEN_CHARS


PIECES = ["word", "Two words", ". ", "? ", " ", "\n", "**b**", "\n```\nsecret. code\n```\n", " `secret(). x` ", "\n- "]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.integers(1, 9))
def test_how_a_reply_is_cut_changes_nothing(reply, size):
    sentences = spoken(*(reply[start : start + size] for start in range(0, len(reply), size)))
    assert sentences == spoken(reply) and "secret" not in str(sentences)


def utterances(sound, noise=0, offset=0):
    """The loud seconds of each."""
    draw, detector = random.Random(1), UtteranceDetector(0.8)
    samples = [sample + offset + draw.randint(-noise, noise) for (sample,) in struct.iter_unpack("<h", sound)]
    frames = (samples[start : start + FRAME_SAMPLES] for start in range(0, len(samples), FRAME_SAMPLES))
    found = [detector.add(struct.pack(f"<{FRAME_SAMPLES}h", *frame)) for frame in frames] + [detector.finish()]
    return [round(utterance.loud_seconds, 1) for utterance in found if utterance]


@pytest.mark.parametrize(("noise", "offset"), [(0, 0), (1500, 0), (100, 5000)])
def test_a_long_pause_ends_an_utterance_and_a_short_one_or_a_click_does_not_count(noise, offset):
    sound = silence(0.2) + tone(0.04) + silence(0.2) + tone(0.4) + silence(0.5) + tone(0.2) + silence(0.9) + tone(0.3)
    assert utterances(sound, noise, offset) == [0.6, 0.3]


def test_a_steady_hum_is_no_speech():
    assert utterances(tone(2)) == []
