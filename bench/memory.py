"""Memory's figures, through the real script.

    python bench/memory.py recall locomo5.json [--embedding-model all-minilm] [--one-file] [--captions]
    python bench/memory.py scale [--sessions 1000] [--entries 100]

`recall` is LoCoMo evidence recall@10 (Maharana et al., snap-research/LoCoMo, CC BY-NC 4.0; not in this repository).
`scale` fills a Home with generated chats, then times /search, start-up and a turn against an empty Home.
"""

import argparse
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "TESTS"))
from support.program import Program
from support.server import ScriptedServer


def import_logs(program, logs):
    paths = [program.user / f"{number}.jsonl" for number in range(len(logs))]
    for path, messages in zip(paths, logs, strict=True):
        path.write_text("".join(json.dumps(message) + "\n" for message in messages), encoding="utf-8")
    finished = program.run("--import", *paths, timeout=3600)
    if finished.status:
        sys.exit(finished.output)


def locomo_logs(conversation, captions):
    """One log for each of its sessions."""
    for number in itertools.takewhile(lambda number: f"session_{number}" in conversation, itertools.count(1)):
        when = datetime.strptime(conversation[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y").isoformat()
        yield [
            {
                "id": turn["dia_id"],
                "role": "user" if turn["speaker"] == conversation["speaker_a"] else "assistant",
                "name": turn["speaker"],
                "content": turn["text"] + (f" [{turn['blip_caption']}]" if captions and "blip_caption" in turn else ""),
                "time": when,
            }
            for turn in conversation[f"session_{number}"]
        ]


def recall_of(sample, arguments):
    """Each question's share of evidence among the 10 hits."""
    logs = list(locomo_logs(sample["conversation"], arguments.captions))
    messages = [message for log in logs for message in log]
    known = {message["id"]: (message["name"], message["content"].strip()) for message in messages}
    questions = [(qa["question"], [known[name] for name in qa["evidence"] if name in known]) for qa in sample["qa"]]
    questions = [(" ".join(text.split()), evidence) for text, evidence in questions if evidence]
    with tempfile.TemporaryDirectory() as folder:
        program = Program(folder, **({"OLLAMA_HOST": arguments.host} if arguments.embedding_model else {}))
        program.configure(embedding_model=arguments.embedding_model)
        import_logs(program, [messages] if arguments.one_file else logs)
        finished = program.type(*(f"/search {text}" for text, _ in questions), flags=["--json"], timeout=3600)
    for notice in finished.events("notice"):
        print(notice["text"], file=sys.stderr)
    found = [{(hit["name"], hit["text"].strip()) for hit in event["hits"]} for event in finished.events("search")]
    pairs = zip(questions, found, strict=True)
    return [statistics.mean(turn in hits for turn in evidence) for (_, evidence), hits in pairs]


def measure_recall(arguments):
    every = []
    for sample in json.loads(arguments.data.read_text(encoding="utf-8")):
        shares = recall_of(sample, arguments)
        every += shares
        print(f"{sample['sample_id']}: {100 * statistics.mean(shares):.1f} on {len(shares)} questions")
    print(f"recall@10: {100 * statistics.mean(every):.1f} on {len(every)} questions")


def sentence_maker(seed):
    """Made-up words, with the long tail of a real language."""
    draw, words = random.Random(seed), random.Random(0)
    vocabulary = ["".join(words.choices("bdfgkmnprtaeiou", k=6)) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / (rank + 10) for rank in range(len(vocabulary))))
    return lambda length: " ".join(draw.choices(vocabulary, cum_weights=weights, k=length))


def seconds_until(process, line, event):
    started = time.perf_counter()
    process.stdin.write(line.encode() + b"\n")
    process.stdin.flush()
    while json.loads(process.stdout.readline())["event"] != event:
        pass
    return time.perf_counter() - started


def timings(sessions, entries):
    """Median milliseconds."""
    make, starts = sentence_maker(1), []
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(default="Fine.") as server:
        program, roles = Program(folder, server), ("user", "assistant")
        logs = [[{"role": roles[at % 2], "content": make(15) + "."} for at in range(entries)] for _ in range(sessions)]
        if logs:
            import_logs(program, logs)
        turns, searches = [], []
        for _ in range(5):
            process = program.start("--json")
            starts.append(seconds_until(process, "hello", "answer"))
            turns += [seconds_until(process, f"What is {make(5)}?", "answer") for _ in range(12)]
            searches += [seconds_until(process, f"/search {make(5)}", "search") for _ in range(20)]
            program.finish(process)
    figures = {"launch to first answer": starts, "turn": turns, "search": searches}
    return {name: round(1000 * statistics.median(values), 1) for name, values in figures.items()}


def measure_scale(arguments):
    for sessions in (0, 10, arguments.sessions):
        print(f"{sessions * arguments.entries:,} entries, median ms: {timings(sessions, arguments.entries)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True, dest="command")
    recall, scale = commands.add_parser("recall"), commands.add_parser("scale")
    recall.add_argument("data", type=Path)
    recall.add_argument("--embedding-model", default="")
    recall.add_argument("--host", default="127.0.0.1:11434", help="the server of the embedding model")
    recall.add_argument("--one-file", action="store_true", help="import a conversation as one log, not one a session")
    recall.add_argument("--captions", action="store_true", help="add the captions of shared pictures to their turns")
    scale.add_argument("--sessions", type=int, default=1000)
    scale.add_argument("--entries", type=int, default=100, help="in each session")
    arguments = parser.parse_args()
    (measure_recall if arguments.command == "recall" else measure_scale)(arguments)


if __name__ == "__main__":
    main()
