"""What code reads: the account of it, and its limits."""


def files_read(result):
    assert result.ok, result.output
    return [name for fact in result.facts if fact["kind"] == "read" for name in fact["files"]]


def test_a_run_tells_what_it_read(rig):
    (rig.workspace / "sub").mkdir()
    for name in ("a.txt", "sub/b.txt", "old.txt", "my data.db", "other.db"):
        (rig.workspace / name).write_text("")
    code = """import os, sqlite3, colorsys
open("a.txt").read(); open("old.txt", "w").write("x"); open("new.txt", "a+").close(); open(os.__file__).close()
os.listdir("sub"); sqlite3.connect("file:my%20data.db?mode=ro", uri=True); sqlite3.connect("other.db")"""
    assert files_read(rig.run(code)) == ["a.txt", "sub/", "my data.db", "other.db"]
    assert files_read(rig.run("try:\n    import absent\nexcept ImportError:\n    pass")) == []
    assert files_read(rig.run("list_files()")) == ["./"]
