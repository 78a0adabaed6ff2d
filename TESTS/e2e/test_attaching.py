"""Files attach under the spellings that terminals and keyboards give."""

import json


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
