"""Runs inside a peer's environment and confinement: peer.py NAME MODEL WINDOW SOCKET MESSAGE...

It prints an `answer` event for each message, as agentic_chat.py --json does.
"""

import contextlib
import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path

Ask = Callable[[str], tuple[str, str]]  # message -> (answer, status)
REPLY_TOKENS = 400  # on a slow machine, one runaway reply would use up a peer's whole time limit
LISTED_FILES = 40
QUIET = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1"}


def smolagents(url: str, model: str, window: int) -> Ask:
    from smolagents import CodeAgent, OpenAIModel

    agent = CodeAgent(
        tools=[],
        model=OpenAIModel(model, api_base=url, api_key="none", max_tokens=REPLY_TOKENS),
        additional_authorized_imports=["*"],
        executor_kwargs={"additional_functions": {"open": open}},
        verbosity_level=-1,
    )

    def ask(message: str) -> tuple[str, str]:
        result = agent.run(message, reset=False, return_full_result=True)
        return str(result.output), "done" if result.state == "success" else "failed"

    return ask


def open_interpreter(url: str, model: str, window: int) -> Ask:
    from interpreter import interpreter

    vars(interpreter).update(offline=True, disable_telemetry=True, auto_run=True, conversation_history=False)
    llm = interpreter.llm
    llm.model, llm.api_base, llm.api_key = f"openai/{model}", url, "none"
    llm.context_window, llm.max_tokens, llm.supports_functions, llm.supports_vision = window, REPLY_TOKENS, False, False

    def ask(message: str) -> tuple[str, str]:
        said = [str(one["content"]) for one in interpreter.chat(message, display=False) if one["type"] != "code"]
        return next((text for text in reversed(said) if text.strip()), ""), "done"

    return ask


def bridge(listener: socket.socket, socket_path: str) -> None:
    """There is no network in here: carry connections from our own loopback to the proxy's socket."""

    def pump(source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    while True:
        inner, outer = listener.accept()[0], socket.socket(socket.AF_UNIX)
        outer.connect(socket_path)
        for pair in ((inner, outer), (outer, inner)):
            threading.Thread(target=pump, args=pair, daemon=True).start()


def main(name: str, model: str, window: str, socket_path: str, *messages: str) -> None:
    os.environ.update(QUIET, LITELLM_LOCAL_MODEL_COST_MAP="True")
    sys.path[0] = os.getcwd()  # as in a shell or a notebook, the folder's modules can be imported
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever the peer or its code prints stays out of the events
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=bridge, args=(listener, socket_path), daemon=True).start()
    start = smolagents if name == "smolagents" else open_interpreter
    ask = start(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", model, int(window))
    files = sorted(str(path) for path in Path().rglob("*") if path.is_file())[:LISTED_FILES]
    listing = f"Files in the working folder: {', '.join(files)}\n" if files else ""  # our agent sees them too
    for message in [listing + messages[0], *messages[1:]]:
        text, status = ask(message)
        print(json.dumps({"event": "answer", "text": text, "status": status}), file=events, flush=True)
    os._exit(0)  # a peer is not charged for its slow shutdown; its kernel ends with the confinement


if __name__ == "__main__":
    main(*sys.argv[1:])
