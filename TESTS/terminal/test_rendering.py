"""What events look like on a terminal, on a plain stream and in JSON."""

import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentic.base.events import EVENT_FIELDS, EventBus
from agentic.terminal.console import STYLE_CODE, Console, display_width, two_columns, wrap_line
from agentic.terminal.markdown import MarkdownStream, highlight_python
from agentic.terminal.ui import SHOWN_OUTPUT_CHARS, UI, JsonLines


class Screen(Console):
    width = 40

    def __init__(self, live=True, colour=True):
        super().__init__(io.StringIO())
        self.live = self.unicode = live
        self.colour = live and colour

    @property
    def text(self):
        return self.stream.getvalue()


def bare(text):
    return re.sub(STYLE_CODE, "", text)


def render(*pieces, **options):
    stream = MarkdownStream(Screen(**options))
    return "".join(map(stream.feed, pieces)) + stream.finish()


def watch(live=False, **options):
    screen = Screen(live)
    ui = UI(screen, **options)
    return screen, ui, EventBus(ui)


def answer(bus, text, status="done", streamed=False):
    bus.emit(
        "answer", text=text, status=status, streamed=streamed, seconds=2.04, tokens_per_second=11.2, window_used=0.25
    )


def test_words_are_shown_before_their_line_ends():
    stream = MarkdownStream(Screen())
    assert stream.feed("The first wor") == "The first"
    assert stream.feed("ds **are bo") == " words"
    assert stream.feed("ld** now") == " \x1b[1mare bold\x1b[22m"


def test_headings_lists_and_spans_are_rendered():
    shown = render("# Title\n- one `x`\n  * *two*\n> quoted\n---\n")
    assert bare(shown).splitlines() == ["Title", "• one x", "  • two", "│ quoted", "─" * 40]
    assert "\x1b[1mTitle" in shown and "\x1b[36mx\x1b[39m" in shown


@pytest.mark.parametrize(
    "text",
    ["2**3 + 4**5", "2 * 3 * 4", "a*b*c", "*.py and *.txt", "f(*args, **kwargs)", "__init__", "src/**/*.py", "-5"],
)
def test_stars_that_are_not_markup_stay(text):
    assert render(text) == text + "\n"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        *(
            (text, text)
            for text in ("f(**a) or g(**b)", "{**a,**b}", "**kw, 2**3", "**kw, x**(n)", "**/a/**", "*a,*(b)")
        ),
        ("**kw is `**kw`", "**kw is **kw"),
        ("**kw is **vital**", "**kw is vital"),
        ("**use `**kw` here**", "use **kw here"),
        ("**Note:** *args", "Note: *args"),
        ("`<think>` and ``a`b``", "<think> and a`b"),
    ],
)
def test_code_in_prose_is_shown_whole_however_it_is_cut(text, shown):
    assert bare(render(text)) == bare(render(*text)) == shown + "\n"


def test_list_items_wrap_under_their_text():
    lines = bare(render("1. " + "seven " * 12)).splitlines()
    assert len(lines) == 2 and lines[1].startswith("   seven") and max(map(len, lines)) <= 40


def test_wide_characters_wrap_and_align():
    assert [display_width(line) for line in render("漢" * 30).splitlines()] == [40, 20]
    rows = bare(render("| name | n |\n|---|---|\n| 東京都 | 1 |\n| e\u0301 | 2 |\n")).splitlines()
    assert {display_width(row) for row in rows} == {9}
    assert two_columns([("東京", "a"), ("x", "b")]) == "東京  a\nx     b"


def test_fenced_code_is_coloured_and_never_reflowed():
    long = "x = '**not bold**'  # " + "word " * 20
    shown = render(f"````python\n{long}\n```\n````\n```diff\n-old\n+new\n```\n")
    assert long in bare(shown)
    assert "\x1b[31m-old" in shown and "\x1b[32m+new" in shown


def test_without_colour_the_marks_stay():
    assert render("# Title\n**bold** `code`", colour=False) == "# Title\n**bold** `code`\n"


FRAGMENTS = ["word", "x", " ", " ", "\n", "**b c**", "`a b`", "*it*", "# ", "- ", "1. ", "```", "| a |", "漢字", "---"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), st.integers(1, 7))
def test_no_letter_is_lost_or_moved_however_the_reply_is_cut(text, size):
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert re.findall(r"\w", bare(render(*pieces))) == re.findall(r"\w", text)


@given(st.text("ab1 '\"#\\\n(if", max_size=60))
def test_highlighting_changes_no_character(code):
    assert bare(highlight_python(code, Screen())) == code


def test_columns_wrap_under_the_last_one():
    assert wrap_line("model  " + "word " * 7 + "end", 30).splitlines()[1] == "       word word word end"


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("kind", sorted(set(EVENT_FIELDS) - {"waiting", "reply"}))
def test_no_event_lets_a_control_character_through(kind, live):
    hostile = "a\x1b[2Jb\u202ec\x07"
    fields = dict.fromkeys(EVENT_FIELDS[kind][0].split(", "), hostile)
    fields.update(done=1, total=2, ok=False, seconds=1, tokens_per_second=1, window_used=0.5, streamed=False, hits=[])
    screen, ui, bus = watch(live)
    ui.verbose, screen.width = True, 200
    bus.emit(kind, **fields)
    ui.settle()
    assert "\\x1b[2Jb\\u202ec\\x07" in bare(screen.text)
    assert not re.search("[\x1b\u202e\x07]", bare(screen.text))


def test_a_streamed_answer_is_not_repeated():
    screen, _, bus = watch()
    bus.emit("text", text="Hello")
    answer(bus, "Hello", streamed=True)
    answer(bus, "No luck.", "failed")
    assert screen.text == "Hello\n2.0 s, 11 tok/s, window 25%\nNo luck.\nfailed, 2.0 s, 11 tok/s, window 25%\n"


def test_the_answer_alone_goes_to_its_own_stream():
    answers = Screen(live=False)
    screen, _, bus = watch(answers=answers)
    bus.emit("text", text="I will count.")
    bus.emit("code", code="print(3)")
    bus.emit("text", text="Three.")
    bus.emit("check", ok=True, text="")
    answer(bus, "Three.", streamed=True)
    assert answers.text == "Three.\n"
    assert "I will count." in screen.text and "Three." not in screen.text


def test_long_code_is_whole_and_long_output_keeps_its_ends():
    screen, _, bus = watch()
    code = "\n".join(f"x{number} = {number}" for number in range(5000))
    bus.emit("code", code=code)
    assert code in screen.text
    before = len(screen.text)
    for number in range(20_000):
        bus.emit("output", text=f"line {number}\n")
    bus.emit("result", ok=True, error="", seconds=1)
    shown = screen.text[before:]
    assert "| line 0\n" in shown and "characters not shown" in shown and shown.endswith("| line 19999\n")
    assert len(shown) < 2 * SHOWN_OUTPUT_CHARS


def test_thinking_is_folded_unless_verbose():
    screen, ui, bus = watch()
    for ui.verbose, thought in ((False, "secret"), (True, "shown")):
        bus.emit("thinking", text=thought)
        bus.emit("text", text="Hi")
    assert re.fullmatch(r"thought for [\d.]+ s\nHi\nshown\nHi", screen.text)


def test_events_wait_for_a_half_typed_line_but_not_for_an_empty_one():
    screen, ui, bus = watch()
    with ui.yielding():
        ui.idle_prompt = lambda: "> "
        bus.emit("remembered", text="one")
        assert screen.text.endswith("remembered: one\n> ")
        ui.idle_prompt = lambda: ""
        bus.emit("remembered", text="two")
        assert "two" not in screen.text
    assert screen.text.endswith("remembered: two\n")


def test_a_log_gets_few_lines_of_progress():
    screen, _, bus = watch()
    for done in range(1001):
        bus.emit("progress", label="pulling", done=done, total=1000)
    assert len(screen.text.splitlines()) == 11 and "100%" in screen.text


def test_json_lines_are_ascii_and_exact():
    screen, text = Screen(live=False), "漢\x1b\u2028\n"
    EventBus(JsonLines(screen)).emit("text", text=text)
    assert screen.text.isascii() and json.loads(screen.text) == {"event": "text", "text": text}
