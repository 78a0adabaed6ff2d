"""A format is a source and a line in the registry."""

from pathlib import Path

import pytest

from worker.helpers.describe import describe_file
from worker.sql.query import query_files
from worker.tables import formats
from worker.tables.read.grid import RowSource
from worker.tables.write.saving import write_table


class ColonSource(RowSource):
    def __init__(self, path, options, sample):
        super().__init__()
        self.path = path

    def batches(self):
        yield [line.split("::") for line in Path(self.path).read_text().splitlines()]


def test_a_registered_format_is_read_queried_and_described(monkeypatch):
    colons = formats.TableFormat((".colons",), lambda path: path.endswith(".colons"), ColonSource)
    monkeypatch.setattr(formats, "TABLE_FORMATS", [colons, *formats.TABLE_FORMATS])
    Path("t.colons").write_text("item::cost\ntea::$2\njam::$3\nTotal::$5\n")
    assert formats.read_table("t.colons")["cost"] == [2, 3]
    assert str(query_files("SELECT SUM(cost) FROM t", "t.colons")) == "5"
    assert "'cost' (int, in $)" in describe_file("t.colons")
    with pytest.raises(ValueError, match="cannot write .colons"):
        write_table("t.colons", [{"item": "tea", "cost": 4}])
