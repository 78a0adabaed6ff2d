"""A sum by group over a large CSV file: query_files, beside the sqlite3 shell and pandas. For Linux and macOS.

python bench/tables.py [--megabytes 20 100 1000] [--tools query_files shell pandas]
"""

import argparse
import importlib.util
import json
import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
REGIONS = ["north", "south", "east", "west", "centre", "islands", "abroad", "online"]
FIRST = "SELECT region, SUM(amount) FROM sales GROUP BY region"
LATER = {
    "same grouping": "SELECT region, AVG(amount) FROM sales GROUP BY region",
    "filtered sum": "SELECT SUM(amount) FROM sales WHERE region = 'north'",
    "other columns": "SELECT product, SUM(qty) FROM sales GROUP BY product",
}
OURS = f"""
import json, sys, time
sys.path.insert(0, {str(SOURCE)!r})
from worker.sql.query import query_files
def timed(sql):
    wall, cpu = time.perf_counter(), time.process_time()
    rows = query_files(sql)
    return time.perf_counter() - wall, time.process_time() - cpu, rows
*first, rows = timed({FIRST!r})
later = {{name: timed(sql) for name, sql in {LATER!r}.items()}}
times = {{"first query": first, **{{name: result[:2] for name, result in later.items()}}}}
pieces = sum(row[1] for row in later["other columns"][2])
print(json.dumps({{"sums": dict(row.values() for row in rows), "pieces": pieces, "times": times}}))
"""
PANDAS = """
import json, pandas
print(json.dumps({"sums": pandas.read_csv("sales.csv").groupby("region")["amount"].sum().to_dict()}))
"""
SHELL = [
    "PRAGMA journal_mode = OFF",
    "PRAGMA synchronous = OFF",
    "CREATE TABLE sales (id INT, day TEXT, region TEXT, product TEXT, qty INT, amount REAL)",
    ".import --csv --skip 1 sales.csv sales",
    f"WITH s(k, v) AS ({FIRST}) SELECT json_object('sums', json_group_object(k, v)) FROM s",
]
COMMANDS = {
    "query_files": [sys.executable, "-c", OURS],
    "shell": ["sqlite3", "sales.db", *SHELL],
    "pandas": [sys.executable, "-c", PANDAS],
}


def write_sales(path, megabytes):
    """Returns the number of rows, the true sums in cents, and the sum of qty."""
    chance, cents, count, pieces = random.Random(1), Counter(), 0, 0
    rows = [(chance.choice(REGIONS), chance.randrange(100, 100_000), chance.randint(1, 20)) for _ in range(20_000)]
    tails = [
        f",2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02},{region},"
        f"product {chance.randrange(500)},{qty},{amount / 100:.2f}\n"
        for region, amount, qty in rows
    ]
    with open(path, "w") as file:
        file.write("id,day,region,product,qty,amount\n")
        while file.tell() < megabytes * 10**6:
            picked = chance.choices(range(len(rows)), k=10_000)
            file.write("".join(f"{count + n}{tails[pick]}" for n, pick in enumerate(picked, 1)))
            for pick in picked:
                cents[rows[pick][0]] += rows[pick][1]
                pieces += rows[pick][2]
            count += len(picked)
    return count, cents, pieces


def measure(tool, folder, cents, pieces):
    started = time.perf_counter()
    with subprocess.Popen(COMMANDS[tool], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    whole = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    result = json.loads(output.splitlines()[-1])
    wrong = [name for name, total in cents.items() if not math.isclose(result["sums"][name] * 100, total, rel_tol=1e-9)]
    assert not wrong, f"{tool} has the wrong sum for {wrong}"
    assert result.get("pieces", pieces) == pieces, f"{tool} has the wrong sum of qty"
    peak = usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 10**3)
    for step, (wall, cpu) in result.get("times", {"load and query": whole}).items():
        print(f"  {tool:12} {step:15} {wall:7.2f} s wall {cpu:7.2f} s CPU {peak:6.0f} MB peak", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[20])
    parser.add_argument("--tools", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    arguments = parser.parse_args()
    installed = {"query_files": True, "shell": shutil.which("sqlite3"), "pandas": importlib.util.find_spec("pandas")}
    for megabytes in arguments.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            count, cents, pieces = write_sales(Path(folder, "sales.csv"), megabytes)
            print(f"{megabytes:,} MB, {count:,} rows", flush=True)
            for tool in arguments.tools:
                if installed[tool]:
                    measure(tool, folder, cents, pieces)
                else:
                    print(f"  {tool} is not installed")


if __name__ == "__main__":
    main()
