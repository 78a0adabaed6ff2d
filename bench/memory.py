"""Memory's figures, through the real script.

    python bench/memory.py recall locomo5.json [--embedding-model all-minilm] [--vectors FILE] [--one-file] [--captions]
    python bench/memory.py fit locomo5.json conv-26 conv-43 conv-49 --embedding-model all-minilm [--vectors FILE]
    python bench/memory.py scale [--sessions 1000] [--entries 100]

`recall` is LoCoMo evidence recall@10 (Maharana et al., snap-research/LoCoMo, CC BY-NC 4.0; not in this repository).
`fit` prints the ranking's weights, fitted to the conversations that are named.
`scale` fills a Home with generated chats, then times /search, start-up and a turn against an empty Home,
by the clock and, for a search, in CPU time.
"""

import argparse
import contextlib
import itertools
import json
import math
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from datetime import datetime
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / folder) for folder in ("TESTS", "src", "."))
from _new_ollama import OllamaClient
from agentic.base.config import Config
from agentic.base.events import EventBus
from agentic.base.home import Home
from agentic.memory.finder import SEARCH_EFFORT
from agentic.memory.manager import MemoryManager
from agentic.memory.ranking import Ranking
from agentic.session.session import Session
from support.program import Program
from support.server import ScriptedServer


class Vectors:
    """Embeds each text once."""

    def __init__(self, arguments):
        self.model, self.host, self.path = arguments.embedding_model, arguments.host, arguments.vectors
        stored = self.path.read_text(encoding="utf-8").splitlines() if self.path and self.path.exists() else []
        self.known = {text: vector for model, text, vector in map(json.loads, stored) if model == self.model}

    def __call__(self, texts):
        if missing := [text for text in texts if text not in self.known]:
            self.known.update(zip(missing, OllamaClient(self.host).embed(self.model, missing), strict=True))
            if self.path:
                with open(self.path, "a", encoding="utf-8") as file:
                    file.writelines(json.dumps([self.model, text, self.known[text]]) + "\n" for text in missing)
        return [self.known[text] for text in texts]


@contextlib.contextmanager
def memory_of(program, embedding_model="", embed=None):
    """A program's memory, opened in this process."""
    home = Home(program.home)
    with Session.create(home, str(program.workspace.resolve())) as session:
        memory = MemoryManager(session, home, Config(embedding_model=embedding_model), EventBus(), embed=embed)
        with contextlib.closing(memory):
            yield memory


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


def questions_of(sample, logs):
    """Each question that has evidence, with the speaker and text of that evidence."""
    known = {message["id"]: (message["name"], message["content"].strip()) for log in logs for message in log}
    questions = [(qa["question"], [known[name] for name in qa["evidence"] if name in known]) for qa in sample["qa"]]
    return [(" ".join(text.split()), evidence) for text, evidence in questions if evidence]


def recall_of(sample, arguments, vectors):
    """Each question's share of evidence among the 10 hits."""
    logs = list(locomo_logs(sample["conversation"], arguments.captions))
    questions = questions_of(sample, logs)
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        server.routes["/api/embed"] = lambda body: (200, {"embeddings": vectors(body["input"])})
        program = Program(folder, server)
        program.configure(embedding_model=arguments.embedding_model)
        import_logs(program, [list(itertools.chain(*logs))] if arguments.one_file else logs)
        finished = program.type(*(f"/search {text}" for text, _ in questions), flags=["--json"], timeout=3600)
    for notice in finished.events("notice"):
        print(notice["text"], file=sys.stderr)
    found = [{(hit["name"], hit["text"].strip()) for hit in event["hits"]} for event in finished.events("search")]
    pairs = zip(questions, found, strict=True)
    return [statistics.mean(turn in hits for turn in evidence) for (_, evidence), hits in pairs]


def measure_recall(arguments):
    every, vectors = [], Vectors(arguments)
    for sample in json.loads(arguments.data.read_text(encoding="utf-8")):
        shares = recall_of(sample, arguments, vectors)
        every += shares
        print(f"{sample['sample_id']}: {100 * statistics.mean(shares):.1f} on {len(shares)} questions")
    print(f"recall@10: {100 * statistics.mean(every):.1f} on {len(every)} questions")


def examples_of(sample, vectors):
    """By words and then with meaning: for each question, its candidates' signals and their shares of its evidence."""
    logs, found = list(locomo_logs(sample["conversation"], captions=False)), ([], [])
    with tempfile.TemporaryDirectory() as folder:
        import_logs(program := Program(folder), logs)
        with memory_of(program, vectors.model, vectors) as memory:
            memory.facts.known()  # indexes every session
            memory.finder.embed_missing()
            index = memory.library.index
            for text, evidence in questions_of(sample, logs):
                for examples, meaning in zip(found, (None, memory.finder.meaning(text)), strict=True):
                    ranking = Ranking(index, text, index.ranges(memory.library.project), SEARCH_EFFORT[0])
                    rows = ranking.candidates(SEARCH_EFFORT[1], meaning)
                    shares = [evidence.count((entry.speaker, entry.text.strip())) / len(evidence) for entry, *_ in rows]
                    if any(shares):
                        examples.append(([{k: v for k, v in row[1].items() if v} for row in rows], shares))
    return found


def fitted_weights(examples, passes=12, rate=0.6, shrinking=0.3):
    """Softmax regression by AdaGrad: the evidence is to get the probability."""
    weights, squares, draw = defaultdict(float), defaultdict(lambda: 1e-2), random.Random(0)
    for _ in range(passes):
        for rows, shares in draw.sample(examples, len(examples)):
            odds = [math.exp(sum(weights[name] * value for name, value in row.items())) for row in rows]
            scale = sum(shares) / sum(odds)
            slopes = {name: shrinking * weight / len(examples) for name, weight in weights.items()}
            for row, odd, share in zip(rows, odds, shares, strict=True):
                for name, value in row.items():
                    slopes[name] += (odd * scale - share) * value
            for name, slope in slopes.items():
                squares[name] += slope**2
                weights[name] -= rate * slope / math.sqrt(squares[name])
    return weights


def print_weights(arguments):
    samples = {sample["sample_id"]: sample for sample in json.loads(arguments.data.read_text(encoding="utf-8"))}
    if not arguments.embedding_model or not samples.keys() >= set(arguments.names):
        sys.exit(f"Give --embedding-model, and conversations from: {' '.join(samples)}")
    vectors = Vectors(arguments)
    columns = zip(*(examples_of(samples[name], vectors) for name in arguments.names), strict=True)
    words, meaning = (fitted_weights(list(itertools.chain(*column))) for column in columns)
    for name in sorted(words.keys() | meaning.keys()):
        print(f'    "{name}": ({words[name]:.2f}, {meaning[name]:.2f}),')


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


def random_vectors(texts):
    return [[byte - 127.5 for byte in random.Random(text).randbytes(384)] for text in texts]


def search_cpu_seconds(program, queries, embedding_model=""):
    """Other work on the machine does not count in these, and nor does the embedding of the query."""
    with memory_of(program, embedding_model, random_vectors) as memory:
        memory.search("first")
        for query in queries:
            started = time.process_time()
            memory.search(query)
            yield time.process_time() - started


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
        queries = [make(5) for _ in range(100)]
        computing, with_vectors = (list(search_cpu_seconds(program, queries, model)) for model in ("", "random"))
    figures = {"launch to first answer": starts, "turn": turns, "search": searches, "search, CPU": computing}
    figures["search, CPU, 95th percentile"] = sorted(computing)[94:95]
    figures["search with vectors, CPU"] = with_vectors
    return {name: round(1000 * statistics.median(values), 1) for name, values in figures.items()}


def measure_scale(arguments):
    for sessions in (0, 10, arguments.sessions):
        print(f"{sessions * arguments.entries:,} entries, median ms: {timings(sessions, arguments.entries)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True, dest="command")
    recall, fit, scale = map(commands.add_parser, ("recall", "fit", "scale"))
    for command in (recall, fit):
        command.add_argument("data", type=Path)
        command.add_argument("--embedding-model", default="")
        command.add_argument("--host", default="127.0.0.1:11434", help="the server of the embedding model")
        command.add_argument("--vectors", type=Path, help="a file that caches embeddings")
    fit.add_argument("names", nargs="+", help="the conversations to fit to")
    recall.add_argument("--one-file", action="store_true", help="import a conversation as one log, not one a session")
    recall.add_argument("--captions", action="store_true", help="add the captions of shared pictures to their turns")
    scale.add_argument("--sessions", type=int, default=1000)
    scale.add_argument("--entries", type=int, default=100, help="in each session")
    arguments = parser.parse_args()
    {"recall": measure_recall, "fit": print_weights, "scale": measure_scale}[arguments.command](arguments)


if __name__ == "__main__":
    main()
