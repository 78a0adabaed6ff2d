"""Importing a model from Hugging Face into Ollama."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from _new_ollama import OllamaError, OllamaUnreachable
from agentic.base.errors import ModelUnavailable, UsageError
from agentic.base.events import EventBus
from agentic.base.files import FileLock, storing
from agentic.base.text import format_size
from agentic.model.endpoint import json_count, json_string
from agentic.model.first_run import FirstRun, require_disk_space
from agentic.model.hub_download import HUB_BLOCK_BYTES, HubFile, HubRepository

# Models that Ollama's registry has too are imported under the registry's name.
HUB_TWINS = {
    "smollm2:1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "smollm2:360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2:135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "all-minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
HUB_MODEL_FILES = (
    r"model(-\d+-of-\d+)?\.safetensors|tokenizer\.model"
    r"|(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens|modules|1_Pooling/config)\.json"
)
GGUF_QUANTIZATIONS = ("q8_0", "q4_k_m")  # best first
FIRST_WITHOUT_CONVERSION = (0, 34, 1)  # from this version on, Ollama makes no GGUF out of safetensors
IMPORT_SPACE_FACTOR = 2.6  # the server's copy of the weights, their conversion, and the q8_0 result
GGUF_REMEDY = "Name a repository of GGUF files instead, as --model hf.co/OWNER/NAME:Q8_0."
# Marks in the repository's own template: (what opens a turn, what closes it).
HUB_CHAT_FORMATS = {
    ("<|im_start|>", "<|im_sep|>"): ("<|im_start|>ROLE<|im_sep|>", "<|im_end|>"),
    ("<|im_start|>", "<|im_end|>"): ("<|im_start|>ROLE\n", "<|im_end|>\n"),
    ("<|start_header_id|>", "<|eot_id|>"): ("<|start_header_id|>ROLE<|end_header_id|>\n\n", "<|eot_id|>"),
    ("<start_of_turn>", "<end_of_turn>"): ("<start_of_turn>ROLE\n", "<end_of_turn>\n"),
}


def hub_model_name(repository: str) -> str:
    """The name in Ollama of the import of OWNER/NAME."""
    if not re.fullmatch(r"\w[\w-]{0,79}/\w[\w.-]{0,79}", repository, re.ASCII):
        raise UsageError(f"{'hf:' + repository!r} does not name a Hugging Face model.", "Write it as hf:OWNER/NAME.")
    twins = (name for name, twin in HUB_TWINS.items() if twin.lower() == repository.lower())
    return next(twins, f"{repository.lower()}:hf")


def ollama_chat_fields(repository: str, own_template: str) -> dict[str, Any]:
    """A Go template in the repository's chat format. It continues a last message that is the assistant's."""
    formats = (turn for marks, turn in HUB_CHAT_FORMATS.items() if all(mark in own_template for mark in marks))
    opening, closing = next(formats, ("", ""))
    if not opening:
        cause = f"{repository} has no chat template in a format that can be imported (ChatML, Llama 3, Gemma or Phi-4)."
        raise ModelUnavailable(
            cause, "Choose an instruct model in one of them, or a GGUF with --model hf.co/OWNER/NAME."
        )
    role, assistant = "{{ .Role }}", "assistant"
    if "<start_of_turn>" in opening:
        role, assistant = '{{ if eq .Role "assistant" }}model{{ else }}user{{ end }}', "model"
    template = (
        "{{ range $index, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $index)) 1 }}"
        + opening.replace("ROLE", role)
        + '{{ .Content }}{{ if not (and $last (eq .Role "assistant")) }}'
        + closing
        + "{{ if $last }}"
        + opening.replace("ROLE", assistant)
        + "{{ end }}{{ end }}{{ end }}"
    )
    stops = [closing.strip(), opening.partition("ROLE")[0]]
    return {"template": template, "parameters": {"stop": stops}}


def plan_hub_import(hub: HubRepository, version: str) -> tuple[HubRepository, list[HubFile], dict[str, Any]]:
    """Where to copy from, which files, and the fields of /api/create. What cannot work is refused here."""
    files = hub.files()
    if not any(re.fullmatch(r"model.*\.safetensors", name) for name in files) or "config.json" not in files:
        remedy = f"If it holds GGUF files, use --model hf.co/{hub.name}."
        raise ModelUnavailable(f"{hub.name} has no safetensors weights to import.", remedy)
    if "modules.json" in files and "1_Pooling" in files:  # an embedding model
        files, fields = {**files, **hub.files("1_Pooling")}, {}
    else:
        template = hub.read("chat_template.jinja") if "chat_template.jinja" in files else ""
        if not template and "tokenizer_config.json" in files:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                template = str(json.loads(hub.read("tokenizer_config.json"))["chat_template"])
        fields = ollama_chat_fields(hub.name, template)
        try:  # a published file is smaller, and keeps the model's own way of splitting text
            return *published_gguf(hub, version), {} if "<think>" in template else fields  # ours has no switch for it
        except ModelUnavailable:
            if tuple(map(int, re.findall(r"\d+", version)[:3])) >= FIRST_WITHOUT_CONVERSION:
                raise
        fields["quantize"] = "q8_0"
    return hub, [file for name, file in files.items() if re.fullmatch(HUB_MODEL_FILES, name)], fields


def published_gguf(hub: HubRepository, version: str) -> tuple[HubRepository, list[HubFile]]:
    """The weights as their publisher converted them, in the repository that is by custom named NAME-GGUF."""
    converted = HubRepository(f"{hub.name}-GGUF")
    cause = f"Ollama {version} cannot convert the safetensors of {hub.name}"
    try:
        files = converted.files()
    except ModelUnavailable as error:
        raise ModelUnavailable(f"{cause}. {error.cause}", GGUF_REMEDY) from error
    for quantization in GGUF_QUANTIZATIONS:
        for name, file in files.items():
            if re.fullmatch(rf"(?i)(?!.*mmproj)[\w.-]*{quantization}\.gguf", name, re.ASCII):
                return converted, [file]
    raise ModelUnavailable(f"{cause}, and {converted.name} has no single Q8_0 or Q4_K_M file.", GGUF_REMEDY)


def require_known_architecture(setup: FirstRun, repository: str, name: str, config_digest: str) -> None:
    """Ollama reads the architecture before the weights, so an import without any tells whether it can convert them."""
    try:
        list(setup.client.create(name, dict.fromkeys(("config.json", "model.safetensors"), config_digest)))
    except OllamaError as error:
        if re.search("(unsupported|unknown) architecture", str(error)):
            raise ModelUnavailable(f"This Ollama cannot convert {repository}: {error}.", GGUF_REMEDY) from error


def import_from_hub(setup: FirstRun, repository: str, situation: str = "") -> str:
    """Ask, download, and have Ollama make a model of the files. Returns the model's name there."""
    name = hub_model_name(repository)
    hub, files, fields = plan_hub_import(HubRepository(repository), setup.client.version())
    size = sum(file.size for file in files)
    question = f"Download {hub.name} from {hub.endpoint.partition('://')[2]} ({format_size(size)}) as {name}?"
    setup.consent(situation, question, "name an installed model with --model")
    folder = setup.home.folder("cache", "downloads")
    lock = FileLock(folder / "import.lock")
    if not lock.acquire():
        raise ModelUnavailable("Another agentic-chat is importing a model.", "Wait for it to finish.")
    try:
        setup.require_model_space(size * (IMPORT_SPACE_FACTOR if hub.name == repository else 1))
        digests = {}
        for file in sorted(files, key=lambda file: file.name != "config.json"):
            digests[file.name] = copy_hub_file(setup, hub, file, folder / f"{file.version}.part")
            if file.name == "config.json":
                require_known_architecture(setup, repository, name, digests[file.name])
        report_transfer(setup.bus, f"Importing {name}", setup.client.create(name, digests, **fields))
    except OllamaUnreachable:
        raise
    except OllamaError as error:
        raise ModelUnavailable(f"Ollama could not import {repository}: {error}.", GGUF_REMEDY) from error
    finally:
        lock.release()
    setup.bus.notice(f"Imported {repository} as {name}.")
    return name


def copy_hub_file(setup: FirstRun, hub: HubRepository, file: HubFile, part: Path) -> str:
    """Bring one file into the server's store, and return its digest."""
    import hashlib

    if file.sha256 and setup.client.has_blob(f"sha256:{file.sha256}"):
        return f"sha256:{file.sha256}"

    def progress(verb: str, done: int) -> None:
        setup.bus.emit("progress", label=f"{verb} {file.name}", done=done, total=file.size)

    def blocks(verb: str) -> Iterator[bytes]:
        with storing(part), open(part, "rb") as source:
            while block := source.read(4 * HUB_BLOCK_BYTES):
                if file.sha256:  # the small files pass in an instant
                    progress(verb, source.tell())
                yield block

    require_disk_space(part.parent, file.size - (part.stat().st_size if part.exists() else 0), "AGENTIC_CHAT_HOME")
    hub.download(file, part, lambda done: progress("Downloading", done))
    digest = hashlib.sha256()
    for block in blocks("Checking"):
        digest.update(block)
    if file.sha256 not in ("", digest.hexdigest()):
        part.unlink()
        raise ModelUnavailable(f"{file.name} arrived damaged.", "Run again to download it afresh.")
    setup.client.push_blob(f"sha256:{digest.hexdigest()}", blocks("Storing"), part.stat().st_size)
    part.unlink()
    return f"sha256:{digest.hexdigest()}"


def report_transfer(bus: EventBus, label: str, lines: Iterable[dict[str, Any]]) -> None:
    """Turn the status lines of a pull or a create into events."""
    bus.emit("waiting", label=label)
    last: object = None
    for line in lines:
        done, total, status = json_count(line, "completed"), json_count(line, "total"), json_string(line, "status")
        if (done, total, status) == last:
            continue
        last = (done, total, status)
        if total:
            bus.emit("progress", label=label, done=done, total=total)
        elif status != "success":
            bus.emit("waiting", label=f"{label}: {status.partition(' sha256')[0]}")
