"""Time reading and sorting a sheet in which each row's formula names a whole column, and none has a saved result.

python bench/workbooks.py [ROWS ...]    (needs openpyxl)
"""

import sys
import tempfile
import time
from pathlib import Path

import openpyxl

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

from worker.tables.read.rows import read_table  # noqa: E402
from worker.tables.write.saving import write_table  # noqa: E402


def measure(count, path):
    book = openpyxl.Workbook()
    book.active.append(["item", "qty", "share"])
    for row in range(2, count + 2):
        book.active.append([f"item {row}", row * 7919 % 1000, f"=B{row}/SUM($B$2:$B${count + 1})"])
    book.save(path)
    start = time.process_time()
    rows = read_table(path)
    read = time.process_time()
    write_table(path, sorted(rows, key=lambda row: row["qty"]))
    print(f"{count} rows: read {read - start:.1f} s, sort and save {time.process_time() - read:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for count in sys.argv[1:] or (3000, 12000):
            measure(int(count), Path(folder) / "shares.xlsx")
