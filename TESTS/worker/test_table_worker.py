"""The table helpers in a real, confined worker."""

from support.worker import rig  # noqa: F401


def test_rows_survive_a_rollback_and_still_write_only_their_change(rig):  # noqa: F811
    path, tool = rig.workspace / "t.csv", rig.open()
    path.write_text("Stock\n\nitem,qty,price\nbolts,2,$5.00\nnuts,3,N/A\n")
    rig.prints("rows = read_table('t.csv')")
    tool.mark()
    rig.prints("rows[0]['price'] = 0")
    assert tool.rewind() == []
    rig.prints("rows[1]['qty'] += 1; write_table('t.csv', rows)")
    assert path.read_text() == "Stock\n\nitem,qty,price\nbolts,2,$5.00\nnuts,4,N/A\n"


def test_a_load_spills_to_disk_outside_the_workspace(rig):  # noqa: F811
    (rig.workspace / "t.csv").write_text("k,text\n" + f"a,{'x' * 1000}\n" * 3000)
    rig.prints(
        "query_files('SELECT 1'); query_files.__globals__['LOADED_FILES'].database.execute('PRAGMA cache_size=9')"
    )
    assert rig.prints("print(query_files('SELECT SUM(LENGTH(text)) FROM t'))") == "3000000"
    assert [path.name for path in rig.workspace.iterdir()] == ["t.csv"]
