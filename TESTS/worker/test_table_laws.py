"""Reading and writing back changes no byte, and changing one cell changes only that cell, in any dialect."""

import csv
import gzip
import io
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from worker.tables.formats import read_table
from worker.tables.write.changes import describe_table_change
from worker.tables.write.saving import write_table

SEEDS = range(60)
SPELLINGS = [
    ["$5.00", "$1,207.50", "($0.75)", "N/A", ""],
    ["20%", "7.50%", "-", "+5"],
    ["1.234,50 €", "0,5 €", "-3 €"],
    ["10.50", "1e3", ".5", "5.", "1.0", "0.1234567890123456789", "-0"],
    ["007", "+441632960961", "12345678901234567890", "4A"],
    ["13.03.2025", "01.04.2025", "soon"],
    ["3/4/25", "Mar 3, 2024", "2024-01-05T10:00:00Z"],
    ["Café", " padded ", 'say "hi"', "a,b;c|d", "two\nlines", "two\r\nlines", "=1+2", "'=x", "a\xa0b", "TRUE"],
]


@dataclass
class Sample:
    """A file as its fields, made without the code under test. Row 0 is the header, and column 0 holds unique keys."""

    cells: list
    fields: list
    delimiter: str
    endings: list
    before: str
    after: str
    codec: str
    name: str

    def data(self):
        lines = [self.delimiter.join(row) + ending for row, ending in zip(self.fields, self.endings, strict=True)]
        return (self.before + "".join(lines) + self.after).encode(self.codec)

    def save(self):
        Path(self.name).write_bytes(gzip.compress(self.data()) if self.name.endswith(".gz") else self.data())
        return self

    def set_total(self, total):
        self.after = re.sub(r"\d+", str(total), self.after)

    def saved(self):
        data = Path(self.name).read_bytes()
        return gzip.decompress(data) if self.name.endswith(".gz") else data


def random_sample(seed):
    chance = random.Random(seed)
    delimiter, newline = chance.choice(",;\t|"), chance.choice(["\n", "\r\n", "\r"])
    kinds = chance.sample(SPELLINGS, chance.randint(1, 4))
    cells = [["item", "qty", *(f"field {n}" for n in range(len(kinds)))]]
    cells += [[f"key{n}x", str(n + 1), *map(chance.choice, kinds)] for n in range(chance.randint(3, 8))]
    share = chance.choice([0, 0, 0.3, 1])

    def field(text):
        is_quoted = chance.random() < share or any(mark in text for mark in delimiter + '"\r\n')
        return '"' + text.replace('"', '""') + '"' if is_quoted else text

    endings = [newline] * len(cells)
    endings[2] = chance.choice([newline, newline, "\r\n", newline * 2])
    total = delimiter.join(["Total", str(sum(range(len(cells))))] + [""] * len(kinds))
    after = chance.choice(["", "", total + newline, f"{newline}Source: the shop", newline * 2, "\x1a"])
    if not after and chance.random() < 0.5:
        endings[-1] = ""
    before = chance.choice(["", "", f"Stock report{newline * 2}", f"sep={delimiter}{newline}", f"# export{newline}"])
    codec = chance.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
    fields = [list(map(field, row)) for row in cells]
    return Sample(cells, fields, delimiter, endings, before, after, codec, chance.choice(["t.csv", "t.csv.gz"])).save()


def copies(rows, seed):
    """As they were read, as plain dicts, or as plain values, as they are after a session is resumed."""
    return [rows, [dict(row) for row in rows], json.loads(json.dumps(rows))][seed % 3]


def test_reading_and_writing_back_changes_no_byte():
    for seed in SEEDS:
        sample = random_sample(seed)
        rows = read_table(sample.name)
        assert len(rows) == len(sample.cells) - 1, seed
        write_table(sample.name, copies(rows, seed))
        assert sample.saved() == sample.data(), seed


def test_changing_one_cell_changes_only_that_cell():
    for seed in SEEDS:
        sample, chance = random_sample(seed), random.Random(seed)
        rows, before = copies(read_table(sample.name), seed), Path(sample.name).read_bytes()
        row, column = chance.randrange(len(rows)), chance.randrange(len(sample.cells[0]))
        value = 987 if column == 1 else "other"
        rows[row][sample.cells[0][column]] = value
        write_table(sample.name, rows)
        sample.set_total(sum(row["qty"] for row in rows))
        allowed = []
        for sample.fields[row + 1][column] in (str(value), f'"{value}"'):
            allowed.append(sample.data())
        assert sample.saved() in allowed, seed
        changed = "2 cells changed" if column == 1 and "Total" in sample.after else "1 cell changed"
        assert describe_table_change(sample.name, before, Path(sample.name).read_bytes())["text"] == changed


def test_rows_that_are_removed_or_reordered_leave_the_others_text():
    for seed in SEEDS:
        sample, chance = random_sample(seed), random.Random(seed)
        rows = copies(read_table(sample.name), seed)
        order = chance.sample(range(len(rows)), chance.randint(1, len(rows)))
        write_table(sample.name, [rows[n] for n in order])
        sample.set_total(sum(order) + len(order))
        text = sample.saved().decode(sample.codec)
        places = [text.index(sample.delimiter.join(sample.fields[n + 1])) for n in order]
        assert places == sorted(places) and text.count("key") == len(order), seed
        assert text.startswith(sample.before) and text.endswith(sample.after), seed


def test_a_copied_cell_keeps_its_text_in_a_new_file():
    for seed in SEEDS:
        sample = random_sample(seed)
        write_table(f"{seed}.csv", read_table(sample.name)[::-1])
        written = list(csv.reader(io.StringIO(Path(f"{seed}.csv").read_bytes().decode(), newline="")))
        assert written == sample.cells[:1] + sample.cells[:0:-1], seed


@pytest.mark.parametrize(
    "layout",
    [{}, {"indent": 2}, {"indent": "\t", "ensure_ascii": False}, {"separators": (",", ":")}, {"indent": 0}],
)
@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"n": 1.0, "rows": rows, "tags": ["a"]}, None])
def test_json_keeps_its_wrapper_and_layout_through_any_edit(layout, wrap):
    def text(rows):
        if wrap:
            return json.dumps(wrap(rows), **layout)
        return "".join(json.dumps(row, **{**layout, "indent": None}) + "\n" for row in rows)

    edits = [
        lambda rows: None,
        lambda rows: rows[1].update(n=7.25),
        lambda rows: rows[0]["by"].update(name="Zoë"),
        lambda rows: rows[2]["tags"].append("new"),
        lambda rows: rows[1].update(more={"deep": [1, None]}),
        lambda rows: rows[1].pop("by"),
        lambda rows: rows.append({"id": 9, "n": 1, "by": {"name": "Di"}, "tags": ["x", "y"]}),
        lambda rows: rows.pop(0),
        lambda rows: rows.reverse(),
    ]
    name = "t.json" if wrap else "t.jsonl"
    for edit in edits:
        records = [{"id": n, "n": n / 3, "by": {"name": "Zé", "ok": n > 0}, "tags": ["a"] * n} for n in range(3)]
        Path(name).write_text(text(records), "utf-8")
        rows = read_table(name)
        edit(rows), edit(records)
        write_table(name, rows)
        assert Path(name).read_text("utf-8") == text(records)
