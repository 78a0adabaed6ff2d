"""Commands about the model: choosing it, checking the set-up and measuring its speed."""

import contextlib
import time
from collections.abc import Callable

from agentic.app.agent import Agent
from agentic.base.errors import AgenticError, ModelError, ModelUnavailable, UsageError
from agentic.base.events import Event
from agentic.base.text import count_of, format_size, one_line
from agentic.features.voice.programs import diagnose_voice
from agentic.model.backend import Message, Sampling
from agentic.model.connect import describe_server, list_models, pull_model
from agentic.model.labels import Labelling, ask_label
from agentic.model.refusals import refused_parts
from agentic.model.sizing import InstalledModel, same_model
from agentic.terminal.commands.table import CommandContext, command
from agentic.terminal.console import two_columns

Diagnosis = tuple[str, str]  # what was found, and its remedy if it needs one
MIN_USEFUL_WINDOW = 4096
MEASURING_HINT = "To see how many chores a model solves here, run `python bench/measure.py MODEL` in the repository."
REFUSAL_REMEDY = "Update the server, read its log, or choose another model with /model."
TRIAL_LABELLING = Labelling("Label each word: fruit or tool.", (("apple", "fruit"), ("hammer", "tool")))
MIN_USEFUL_BILLIONS = 1.5
MIN_USEFUL_TOKENS_PER_SECOND = 4


def model_completions(agent: Agent) -> list[str]:
    with contextlib.suppress(AgenticError):
        return ["pull", *(model.name for model in list_models(agent.config) if model.chats)]
    return ["pull"]


@command("/model [name | pull name]", "Model", model_completions)
def model_command(chat: CommandContext, argument: str) -> None:
    """List the models, switch to one, or pull one.

    A name is NAME:TAG from Ollama's registry, or hf:OWNER/NAME for an import from Hugging Face.
    A switch lasts until you leave; /config model NAME makes it the default.
    """
    agent = chat.agent
    words = argument.split()
    if words in ([], ["list"]):
        current = agent.backend.info.name if agent.connected else agent.config.model
        rows = [model_row(model, current) for model in list_models(agent.config)]
        chat.show(two_columns(rows) if rows else "No model is installed. /model pull NAME gets one.")
    elif words[:-1] == ["pull"]:
        name = pull_model(agent.config, agent.home, agent.bus, agent.asker, words[-1], agree=agent.options.agree)
        chat.show(f"{name} is installed. /model {name} switches to it.")
    elif words[:-1] in ([], ["switch"]) and words[-1] not in ("pull", "switch"):
        agent.switch_model(words[-1])
        chat.show(f"The model is {agent.backend.info.name}, with a window of {agent.backend.info.window:,} tokens.")
    else:
        raise UsageError("/model takes one name.", "Use /model, /model NAME or /model pull NAME.")


def model_row(model: InstalledModel, current: str) -> tuple[str, str]:
    facts = {
        f"{model.billions:.3g}B": model.billions,
        format_size(model.size): model.size and not model.cloud,
        "cloud": model.cloud,
        "embeddings": not model.chats,
        "in use": same_model(model.name, current),
    }
    return model.name, ", ".join(fact for fact, holds in facts.items() if holds)


@command("/doctor", "Model")
def doctor_command(chat: CommandContext, argument: str) -> None:
    """Check the server, model, window, sandbox, labels, speed and voice.

    Each problem comes with its remedy. So does each kind of request that the server has refused in this run.
    """
    checks: dict[str, Callable[[Agent], Diagnosis]] = {
        "server": lambda agent: (describe_server(agent.config), ""),
        "model": diagnose_model,
        "window": diagnose_window,
        "sandbox": diagnose_sandbox,
        "labels": diagnose_labels,
        "speed": diagnose_speed,
    }
    results, usable = [], True
    for name, check in checks.items():
        try:
            found, remedy = check(chat.agent) if usable or name == "sandbox" else ("not checked", "")
        except AgenticError as error:
            found, remedy = error.cause, error.remedy
            usable = usable and not isinstance(error, ModelUnavailable)
        results.append((name, found, remedy))
    for part, cause in refused_parts(chat.agent.bus).items():
        results.append(("refused", f"Working without {part}. {cause}", REFUSAL_REMEDY))
    problems = sum(1 for _, _, remedy in results if remedy)  # voice is optional, so what it lacks is not counted
    rows = []
    for name, found, remedy in [*results, *diagnose_voice(chat.agent.config, chat.agent.home)]:
        rows += [(name, found), ("", f"Remedy: {remedy}")] if remedy else [(name, found)]
    chat.show(f"{two_columns(rows)}\n\n{count_of(problems, 'problem')} found.\n{MEASURING_HINT}")


def diagnose_model(agent: Agent) -> Diagnosis:
    info = agent.backend.info
    size = [f"{info.billions:.3g}B"] if info.billions else []
    found = ", ".join([info.name, *size, *sorted(info.capabilities - {"completion"})])
    if 0 < info.billions < MIN_USEFUL_BILLIONS:
        return found, "A model this small fails most tasks. Try /model qwen3:1.7b or larger."
    return found, ""


def diagnose_window(agent: Agent) -> Diagnosis:
    window = agent.backend.info.window
    remedy = f"That is little room for code and its output. Use /config num_ctx {2 * MIN_USEFUL_WINDOW}, or /model."
    found = f"{window:,} tokens, about {agent.transcript.tokens():,} in use"
    return found, remedy if window < MIN_USEFUL_WINDOW else ""


def diagnose_sandbox(agent: Agent) -> Diagnosis:
    status = agent.tool.sandbox()
    remedy = "Code runs with your own rights, so read it before you approve it, or run agentic-chat in a container."
    return status.summary, "" if status.holds else remedy


def diagnose_labels(agent: Agent) -> Diagnosis:
    """Ask for one label, in the way that each message is labelled."""
    agent.bus.emit("waiting", label="asking for a label")
    try:
        label = ask_label(agent.transcript, TRIAL_LABELLING, "banana")
    except ModelError as error:
        return error.cause, REFUSAL_REMEDY
    if not label:
        return "the server takes the request, but the model's reply was no label", ""
    return "the model gives them", ""


def diagnose_speed(agent: Agent) -> Diagnosis:
    """Time a short reply. It is asked after the talk so far, which keeps the server's cache."""
    transcript = agent.transcript
    start = transcript.messages if transcript.room() > 100 else transcript.front
    messages = [*start, Message("user", "Write the numbers from 1 to 30, and nothing else.")]
    agent.bus.emit("waiting", label="timing the model")
    began, times, tokens = time.monotonic(), [], 0
    with contextlib.closing(agent.backend.chat(messages, Sampling(24, temperature=0, role="doctor"))) as chunks:
        for chunk, _ in zip(chunks, range(100), strict=False):  # some servers ignore the token limit
            times.append(time.monotonic())
            tokens = chunk.reply_tokens or len(times)
    found = f"first token after {times[0] - began:.1f} s"
    if tokens < 4 or times[-1] == times[0]:
        return found, ""
    speed = (tokens - 1) / (times[-1] - times[0])
    remedy = "Close other programs, choose a smaller model with /model, or point --host at a faster machine."
    return f"{found}, then {speed:,.1f} tokens a second", remedy if speed < MIN_USEFUL_TOKENS_PER_SECOND else ""


@command("/benchmark [prompt]", "Model")
def benchmark_command(chat: CommandContext, argument: str) -> None:
    """Time a prompt, or show earlier timings.

    The prompt runs as an ordinary message. Its time to first token, speeds and outcome go to BENCHMARKS.md.
    """
    agent = chat.agent
    if not argument:
        chat.show(agent.memory.shared.benchmarks().strip() or "Nothing is recorded yet. /benchmark PROMPT times one.")
        return
    agent.connect()  # setting up is not part of the timing
    events: list[Event] = []
    agent.bus.listeners.append(events.append)
    began = time.monotonic()
    try:
        turn = agent.ask(argument)
    finally:
        agent.bus.listeners.remove(events.append)
    figures = [f"{turn.status} in {time.monotonic() - began:.1f} s", *reply_figures(events)]
    line = f'{agent.backend.info.name}, "{one_line(argument, 60)}": {", ".join(figures)}'
    agent.wake()
    agent.memory.shared.record_benchmark(line)
    chat.show(line)


def reply_figures(events: list[Event]) -> list[str]:
    replies = [event.data for event in events if event.kind == "reply"]
    if not replies:
        return []
    first = replies[0]
    figures = [f"first token after {first['first_token_seconds']:.2f} s"]
    if first["first_token_seconds"]:
        figures.append(f"read {first['prompt_tokens'] / first['first_token_seconds']:,.0f} tokens/s (cache included)")
    if writing := sum(reply["seconds"] - reply["first_token_seconds"] for reply in replies):
        figures.append(f"wrote {sum(reply['reply_tokens'] for reply in replies) / writing:,.1f} tokens/s")
    return [*figures, count_of(len(replies), "model call")]
