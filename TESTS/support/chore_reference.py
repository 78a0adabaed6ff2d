"""The shorthand in which the benchmark's reference solutions are written."""

import csv
import json
import os
import re
import sqlite3
import zipfile
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from statistics import mean

__all__ = ["Counter", "Path", "csv", "date", "json", "mean", "os", "re", "timedelta"]


def read(path, encoding="utf-8-sig"):
    return Path(path).read_text(encoding)


def write(path, text):
    Path(path).write_text(text, "utf-8")


def lines(path):
    return read(path).splitlines()


def load(path):
    return json.loads(read(path))


def swap(path, old, new):
    write(path, read(path).replace(old, new))


def move(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    os.rename(source, target)


def rows(path, encoding="utf-8-sig", **dialect):
    return list(csv.DictReader(read(path, encoding).splitlines(), **dialect))


def save(path, header, body):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *body])


def totals(records, key, column):
    sums = Counter()
    for record in records:
        sums[record[key]] += float(record[column])
    return sums


def sql(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchone()[0]


def change(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statement)


def sheet(path):
    with zipfile.ZipFile(path) as archive:
        strings = re.findall("<t>(.*?)</t>", archive.read("xl/sharedStrings.xml").decode())
        body = archive.read("xl/worksheets/sheet1.xml").decode().split("<row ")[1:]
    cells = [re.findall('t="(.)"><v>(.*?)</v>', row) for row in body]
    return [[strings[int(value)] if kind == "s" else value for kind, value in row] for row in cells]


def paragraphs(path):
    with zipfile.ZipFile(path) as archive:
        return re.findall("<w:t>(.*?)</w:t>", archive.read("word/document.xml").decode())
