"""The entry point, and the one error boundary."""

import contextlib
import functools
import json
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from agentic.app.agent import Agent, Options
from agentic.base.config import Config, load_config
from agentic.base.errors import AgenticError, ModelUnavailable, Stopped, UsageError
from agentic.base.events import Asker, Event, EventBus, Unattended
from agentic.base.home import PRIVATE_PROJECT, VERSION, Home, choose_workspace, find_home
from agentic.base.json_schema import load_schema
from agentic.base.text import count_of
from agentic.editor.server import AcpServer, SessionRequest
from agentic.execution.policy import Grant, SandboxPolicy
from agentic.features.schedule.jobs import JobList
from agentic.features.voice.transcribing import transcribe_recording
from agentic.memory.importing import import_chat_logs
from agentic.model.endpoint import server_client
from agentic.session.catalog import session_names
from agentic.session.ephemeral import ephemeral_home
from agentic.terminal.api import Answer, Chat, public_view
from agentic.terminal.asking import LineAsker, TerminalAsker
from agentic.terminal.console import Console, prepare_stream
from agentic.terminal.flags import flag_help, parse_flags
from agentic.terminal.in_editor import ChatInEditor
from agentic.terminal.keyboard import watch_for_key
from agentic.terminal.lines import InputHistory, LineSource, PipedLines, TerminalLines, repair_text
from agentic.terminal.notices import TaskNotices, notify_of_job
from agentic.terminal.read_only import approve_by_read_only
from agentic.terminal.repl import AgenticChat, report_error
from agentic.terminal.scheduling.idle import idle_ticks
from agentic.terminal.scheduling.tick import Ticker
from agentic.terminal.ui import UI, JsonLines

__all__ = ["AgenticError", "Answer", "Chat", "Event", "main"]

INTERRUPTED_STATUS = 130
SCHEMA_AHEAD = "The result will be reported in this form, so find what it needs: {schema}"


def main(argv: Sequence[str] | None = None, setup: Callable[[Chat], None] | None = None) -> int:
    """Run the program, and return its exit status. `setup(chat)` may add to it before the first input."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    sys.stdin = prepare_stream(sys.stdin, "replace")
    sys.stdout, sys.stderr = (prepare_stream(stream, "backslashreplace") for stream in (sys.stdout, sys.stderr))
    out, err = Console(sys.stdout), Console(sys.stderr)
    ui = UI(out, err)
    bus = EventBus(JsonLines(out) if "--json" in arguments else ui)
    try:
        try:
            flags = parse_flags(arguments)
            if flags["one_task"] and not (out.is_terminal and err.is_terminal):
                ui.console, ui.answers = err, out
            if flags["schema"] and not flags["json"]:
                ui.console = ui.answers = err
                bus.listeners.append(functools.partial(print_fitting_json, out, err))
            ui.verbose = bool(flags["verbose"])
            with stop_signals(flags["timeout"]):
                return run_program(flags, bus, ui, setup)
        except Exception as error:
            return report_error(bus, error)
        finally:
            ui.settle()
    except KeyboardInterrupt as interrupt:
        stop = as_stop(interrupt)
        with contextlib.suppress(KeyboardInterrupt):
            if out.is_open:
                bus.emit("error", text=stop.reason, remedy=stop.remedy)
        return stop.exit_status


def print_fitting_json(out: Console, err: Console, event: Event) -> None:
    """--schema: nothing else reaches stdout. One terminal would show it twice."""
    if event.kind == "answer" and event.data["status"] == "done" and not (out.is_terminal and err.is_terminal):
        out.write(event.data["text"] + "\n")


@contextlib.contextmanager
def stop_signals(timeout: float | None) -> Iterator[None]:
    """SIGTERM, a closed terminal and the time limit unwind as Ctrl-C does, so that the task pauses."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    expired, stopping = threading.Event(), threading.Event()

    def stop(number: int, _: object) -> None:
        if not stopping.is_set():  # a second signal must not cut the saving short
            stopping.set()
            if expired.is_set():
                raise Stopped(f"The --timeout of {timeout:g} s ran out.")
            raise Stopped(f"Stopped by {signal.Signals(number).name}.", 128 + number)

    def expire() -> None:
        expired.set()
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGTERM)
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    numbers = [signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup leaves it
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, stop) for number in numbers}
    timer = threading.Timer(timeout or 0, expire)
    try:
        if timeout:
            timer.start()
        yield
    finally:
        stopping.set()
        timer.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)


def run_program(flags: dict[str, Any], bus: EventBus, ui: UI, setup: Callable[[Chat], None] | None) -> int:
    if flags["help"] or flags["version"]:
        bus.emit("info", text=flag_help() if flags["help"] else f"agentic-chat {VERSION}")
        return 0
    task = None if flags["prompt"] is None else repair_text(flags["prompt"])
    if task is not None and not task.strip():
        raise UsageError("The text of -p is empty.", 'Say what to do, as -p "TEXT".')
    with ephemeral_home(find_home()) if flags["ephemeral"] else contextlib.nullcontext(find_home()) as home:
        return run_in_home(home, task, flags, bus, ui, setup)


def run_in_home(
    home: Home, task: str | None, flags: dict[str, Any], bus: EventBus, ui: UI, setup: Callable[[Chat], None] | None
) -> int:
    home.prepare()
    config = config_from_flags(flags, home)
    if flags["import"]:
        return import_sessions(flags, home, config, bus)
    if flags["tick"]:
        return Ticker(JobList(home), bus, functools.partial(notify_of_job, config, bus)).tick()
    server_client(config)  # refuses a bad address before a session is made
    if flags["acp"]:
        AcpServer(functools.partial(open_chat_in_editor, flags, home, setup)).serve()
        return 0
    heard = hear_recording(user_path(flags["listen"]), config, home, bus) if flags["listen"] else ""
    lines, asker, screen = choose_input(flags["one_task"], bus, ui)
    bus.listeners.append(notices := TaskNotices(asker, config, bus, screen.console))
    agent = Agent(home, config, bus, notices, options_from_flags(flags, home, isinstance(asker, Unattended)))
    with contextlib.closing(AgenticChat(agent, lines, screen)) as repl:
        ui.workspace = lambda: agent.workspace
        if isinstance(asker, TerminalAsker):
            asker.show_meanwhile = repl.show_meanwhile
            reads_ahead = not flags["one_task"] and sys.platform != "win32"  # and two cannot watch one keyboard
            agent.watch_for_skip = lines.type_ahead.watch_for_key if reads_ahead else watch_for_key
        prepare_chat(repl, flags, setup)
        return run_to_the_end(repl, task, heard)


def config_from_flags(flags: dict[str, Any], home: Home) -> Config:
    return load_config(home.config_file, {key: flags[key] for key in ("model", "host", "think", "python")})


def prepare_chat(repl: AgenticChat, flags: dict[str, Any], setup: Callable[[Chat], None] | None) -> None:
    if setup:
        setup(public_view(repl))
    if flags["read_only"] and not flags["yolo"]:
        repl.approved_by_read_only = approve_by_read_only(repl.agent)
    if repl.agent.options.schema is not None:
        announce_schema(repl.agent)


def open_chat_in_editor(
    flags: dict[str, Any], home: Home, setup: Callable[[Chat], None] | None, request: SessionRequest
) -> ChatInEditor:
    """Each session has its own settings and sandbox, which start from the flags."""
    if request.resume is not None and request.resume not in session_names(home):
        raise UsageError(f"There is no session {request.resume[:60]!r}.", "Start a new one.")
    config = config_from_flags(flags, home)
    config.mcp_servers = {**request.mcp_servers, **config.mcp_servers}
    options = options_from_flags({**flags, "workspace": request.workspace, "resume": request.resume}, home, False)
    chat = ChatInEditor(Agent(home, config, request.bus, request.asker, options), LineSource())
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(chat.close)
        chat.agent.tool.start()
        prepare_chat(chat, flags, setup)
        if paused := chat.agent.paused_line():
            request.bus.warn(paused)
        on_failure.pop_all()
    return chat


def import_sessions(flags: dict[str, Any], home: Home, config: Config, bus: EventBus) -> int:
    project = str(choose_workspace(home, flags["workspace"]) or PRIVATE_PROJECT)
    sessions = import_chat_logs([user_path(name) for name in flags["import"]], home, project, config, bus)
    bus.emit("info", text="\n".join([f"Imported {count_of(len(sessions), 'session')}.", *sessions]))
    return 0


def announce_schema(agent: Agent) -> None:
    """The model hears of it first, so that its code finds what the schema asks for."""
    agent.tell_model(SCHEMA_AHEAD.format(schema=json.dumps(agent.options.schema, ensure_ascii=False)))


def hear_recording(path: Path, config: Config, home: Home, bus: EventBus) -> str:
    bus.emit("waiting", label="transcribing")
    heard = transcribe_recording(path, config, home)
    bus.notice(f"Heard: {heard}")
    return heard


def run_to_the_end(repl: AgenticChat, task: str | None, heard: str) -> int:
    """However the program ends, it says how to go on with what was left unfinished."""
    try:
        status = run_one_task(repl, task or "", heard) if task or heard else run_repl(repl)
        if task or not repl.lines.interactive:  # a script waits for its background tasks, and a person does not
            repl.agent.claim_workspace()
    except KeyboardInterrupt as interrupt:
        stop = as_stop(interrupt)
        stop.remedy = how_to_resume(repl.agent)
        raise stop from None
    if repl.agent.background:
        repl.agent.background.close()
    worked = repl.agent.last_turn or repl.agent.background
    asked = worked and repl.ui in repl.agent.bus.listeners  # with --json, `answer` ends a run
    if asked and repl.agent.session.state.tasks and (remedy := how_to_resume(repl.agent)):
        repl.agent.bus.notice(remedy)
    return status


def as_stop(interrupt: KeyboardInterrupt) -> Stopped:
    return interrupt if isinstance(interrupt, Stopped) else Stopped("Interrupted.", INTERRUPTED_STATUS)


def how_to_resume(agent: Agent) -> str:
    if agent.background:
        agent.background.close()
    state = agent.session.state
    if agent.options.ephemeral or not (state.turns or state.tasks):
        return ""
    return f"To go on, start with --resume {agent.session.id}" + (" and type /resume." if state.tasks else "")


def user_path(name: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(name)))


def options_from_flags(flags: dict[str, Any], home: Home, unattended: bool) -> Options:
    grants = [Grant("net", None)] if flags["allow_net"] else []
    grants += [Grant("read", user_path(name)) for name in flags["allow_read"] or ()]
    grants += [Grant("write", user_path(name)) for name in flags["allow_write"] or ()]
    return Options(
        workspace=flags["workspace"] and choose_workspace(home, flags["workspace"]),
        resume=flags["resume"],
        yolo=bool(flags["yolo"]),
        policy=SandboxPolicy(enabled=not flags["no_sandbox"], read_only=bool(flags["read_only"]), grants=grants),
        agree=bool(flags["yes"]),
        record=flags["record"] and user_path(flags["record"]),
        replay=flags["replay"] and user_path(flags["replay"]),
        learn=not flags["ephemeral"] and (not flags["one_task"] or bool(flags["learn"])),
        ephemeral=bool(flags["ephemeral"]),
        resumable=not (flags["ephemeral"] and flags["one_task"]),
        unattended=unattended,
        until=repair_text(flags["until"] or ""),
        schema=flags["schema"] and load_schema(user_path(flags["schema"])),
        deadline=time.monotonic() + (flags["timeout"] or math.inf),
    )


def choose_input(one_task: bool, bus: EventBus, ui: UI) -> tuple[LineSource, Asker, UI]:
    """Who types, who answers questions, and the UI that they see."""
    if not sys.stdin.isatty():
        lines = LineSource() if one_task else PipedLines()
        return lines, Unattended() if one_task else LineAsker(lines, bus, ui), ui
    if ui not in bus.listeners or not ui.console.is_terminal:  # output goes elsewhere, and a question must be seen
        stream = sys.stderr
        with contextlib.suppress(OSError):
            if not stream.isatty():
                name = "CONOUT$" if sys.platform == "win32" else os.ttyname(0)
                stream = open(name, "w", errors="backslashreplace")  # noqa: SIM115 (open until the program ends)
        ui = UI(Console(stream))
    typed = TerminalLines(ui)
    return typed, TerminalAsker(typed, bus, ui), ui


def run_one_task(repl: AgenticChat, task: str, heard: str) -> int:
    """A task from a script may quote anything, so a leading ! is no shell command here. Speech is no command."""
    if not repl.lines.interactive:
        with contextlib.suppress(OSError):  # a stand-in for stdin has no descriptor
            repl.piped_input = sys.stdin.fileno()
    if heard:
        repl.send(f"{task}\n{heard}".strip(), mentions=task)
        return repl.turn_status()
    status = repl.handle(task, shell=False)
    if repl.agent.options.schema is not None and not repl.agent.last_turn:
        raise AgenticError("That command has no result for --schema.", "Give -p a request, or /run NAME.")
    return status


def run_repl(repl: AgenticChat) -> int:
    reached = repl.greet()
    if isinstance(repl.lines, TerminalLines):
        repl.lines.use_readline(None if repl.agent.options.ephemeral else InputHistory(repl.agent.home), repl.complete)
        repl.agent.bus.listeners.append(repl.lines.type_ahead)
    runs_jobs = repl.lines.interactive and not repl.agent.home.ephemeral
    with idle_ticks(repl.agent) if runs_jobs else contextlib.nullcontext():
        status = repl.run()
    if repl.voice and not repl.lines.interactive:
        repl.voice.finish_speaking()
    return status if reached or repl.agent.connected else ModelUnavailable.exit_status
