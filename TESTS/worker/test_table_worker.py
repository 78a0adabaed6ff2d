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


def test_an_unsure_column_is_a_question_even_when_code_swallows_the_error(rig):  # noqa: F811
    (rig.workspace / "t.csv").write_text("item,price\nbolts,$5\nnuts,€3\n", "utf-8")
    shown = rig.run("rows = read_table('t.csv'); price = rows[0]['price']; print(price)")
    assert (shown.output.strip(), [fact["kind"] for fact in shown.facts if fact["kind"] == "unsure"]) == ("$5", [])
    summed = rig.run("try:\n    print(float(price))\nexcept ValueError:\n    print(0)")
    assert ["€3" in fact["question"] for fact in summed.facts if fact["kind"] == "unsure"] == [True]


def test_a_load_spills_to_disk_outside_the_workspace(rig):  # noqa: F811
    (rig.workspace / "t.csv").write_text("k,text\n" + f"a,{'x' * 1000}\n" * 3000)
    rig.prints(
        "query_files('SELECT 1'); query_files.__globals__['LOADED_FILES'].database.execute('PRAGMA cache_size=9')"
    )
    assert rig.prints("print(query_files('SELECT SUM(LENGTH(text)) FROM t'))") == "3000000"
    assert [path.name for path in rig.workspace.iterdir()] == ["t.csv"]
