"""Files are found and read under the spellings that terminals, keyboards and old programs give."""

import json

from support.model import plays


def test_dropped_paths_attach(program, server, tmp_path):
    folder = tmp_path / "My Files"
    folder.mkdir()
    files = {
        "a (1).txt": "first text",
        "Bo's.txt": "second text",
        "c d.txt": "third text",
        "re\u0301sume\u0301.txt": "fourth text",
        "passwords.txt": "hunter2",
        "cat.png": "no model sees it",
        "index.html": "<script>fifth(text)</script><p>Hello",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    escaped = str(folder).replace(" ", "\\ ")
    dropped = [
        rf"{escaped}/a\ \(1\).txt,",
        rf"'{folder}/Bo'\''s.txt'",
        (folder / "c d.txt").as_uri(),
        f"@{escaped}/résumé.txt",
        *(f"{escaped}/{name}" for name in ("passwords.txt", "cat.png", "index.html")),
    ]
    done = program.type(" ".join(dropped))
    sent = json.dumps(server.chats)
    assert done.stdout.count("Attached") == 5, done.stdout
    assert all(text in sent for text in ("first text", "second text", "third text", "fourth text", "fifth(text)"))
    assert "hunter2" not in sent


def test_plain_code_opens_a_file_from_a_mac(program, server):
    (program.workspace / "re\u0301sume\u0301.txt").write_text("a b c")
    plays(server, "change", "open('résumé.txt', 'a').write(' d')")
    program.run("--yolo", "-p", "add d to résumé.txt")
    assert [path.read_text() for path in program.workspace.iterdir()] == ["a b c d"]


def test_the_code_page_is_asked_for_once_and_the_edit_keeps_it(program, server):
    (towns := program.workspace / "towns.txt").write_bytes("Plzeň\n".encode("cp1250"))
    plays(server, "change", "append_line('towns.txt', 'Třebíč')")
    done = program.type("add Třebíč to towns.txt", "2", flags=["--yolo"])
    assert "Plzeň (Central European)" in done.stdout
    assert towns.read_bytes() == "Plzeň\nTřebíč\n".encode("cp1250"), done.stdout
    plays(server, "answer", "print(read_text('towns.txt').split()[0].upper())")
    done = program.run("--yolo", "-p", "the first of towns.txt in capitals")
    assert "PLZEŇ" in done.stdout and "Central European" not in done.stdout
