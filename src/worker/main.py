"""The worker: runs the model's code on the user's interpreter (Python 3.8+), and answers the program's requests."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Callable
from typing import Any

from agentic.base.encoding import ENCODING_SETTING
from worker.documents.formats import OUTSIDE_TEXTS, document_reply
from worker.helpers.api import HELPERS
from worker.helpers.tests import LAST_TESTS
from worker.helpers.web import PAGES_READ
from worker.run.background import end_process_group
from worker.run.channel import Channel
from worker.run.facts import CHOSEN_READINGS
from worker.run.kept_actions import KEPT_ACTIONS
from worker.run.namespace import SUPPLIED_NAMES, Namespace
from worker.run.observer import Observer
from worker.run.packages import missing_imports, package_install_command
from worker.run.rewind import VariableMark
from worker.run.runner import Runner
from worker.run.state import restore_variables, save_variables
from worker.run.surroundings import prepare_surroundings
from worker.run.withholding import USER_MESSAGES
from worker.sql.schema import outline_tables
from worker.tables.write.changes import describe_table_change
from worker.text.preview import preview_edits


def helper_lines() -> dict[str, Any]:
    summaries = {name: (helper.__doc__ or "").partition("\n")[0] for name, helper in HELPERS.items()}
    return {"lines": [f"{name}: {summary}" for name, summary in summaries.items()]}


def compare_tables(name: str, before: str, after: str) -> dict[str, Any]:
    import base64

    return {"change": describe_table_change(name, base64.b64decode(before), base64.b64decode(after))}


def serve(settings: dict[str, Any]) -> None:
    channel = Channel()
    prepare_surroundings(settings)
    names = Namespace()
    runner, mark = Runner(settings["workspace"], names, channel, Observer(settings)), VariableMark(names)
    actions: dict[str, Callable[..., dict[str, Any]]] = {
        "run": runner.run,
        "missing": missing_imports,
        "install_command": package_install_command,
        "helpers": helper_lines,
        "tables": outline_tables,
        "table_change": compare_tables,
        "describe": lambda path, most: {"text": HELPERS["describe_file"](path, most)},
        "document": document_reply,
        "page": lambda url: PAGES_READ.get(url, {}),
        "last_tests": lambda: LAST_TESTS,
        "preview": preview_edits,
        "names": lambda: {"names": [*names.values, *SUPPLIED_NAMES]},
        "mark": mark.take,
        "rewind": mark.rewind,
        "save": lambda: {"state": save_variables(names, runner.sources, settings["workspace"])},
        "restore": lambda state: restore_variables(state, names, runner.register),
        "end_children": end_process_group,
        **KEPT_ACTIONS,
    }
    gc.freeze()  # so that looking for files left open need not go through our own objects
    channel.send({"ready": True})
    for request in iter(channel.receive, None):
        if request.get("action") in actions:  # else it is a late answer to a call that was interrupted
            reply: dict[str, Any] = {"error": "RuntimeError: earlier code damaged Python or removed the workspace"}
            with contextlib.suppress(Exception):
                USER_MESSAGES[:] = request["said"]
                ENCODING_SETTING["encoding"] = request["encoding"]
                CHOSEN_READINGS.clear()
                CHOSEN_READINGS.update(request["readings"])
                os.chdir(settings["workspace"])
                reply = actions[request["action"]](**request["fields"])
            channel.send({**reply, "id": request["id"], "outside_text": bool(OUTSIDE_TEXTS)})
    os._exit(0)
