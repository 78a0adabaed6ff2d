"""What code reads: the account of it, and its limits."""


def reads_of(result):
    assert result.ok, result.output
    return [(fact["files"], fact["folders"]) for fact in result.facts if fact["kind"] == "read"]


def test_a_run_tells_what_it_read(rig):
    (rig.workspace / "sub").mkdir()
    for name in ("a.txt", "sub/b.txt", "old.txt", "my data.db", "other.db"):
        (rig.workspace / name).write_text("")
    code = """import os, sqlite3, colorsys
open("a.txt").read(); open("old.txt", "w").write("x"); open("new.txt", "a+").close(); open(os.__file__).close()
os.listdir("sub"); sqlite3.connect("file:my%20data.db?mode=ro", uri=True); sqlite3.connect("other.db")"""
    files = [str(rig.workspace / name) for name in ("a.txt", "my data.db", "other.db")]
    assert reads_of(rig.run(code)) == [(files, [str(rig.workspace / "sub")])]
    assert reads_of(rig.run("try:\n    import absent\nexcept ImportError:\n    pass")) == []
    assert reads_of(rig.run("list_files()")) == [([], [str(rig.workspace)])]
