"""Variables across a rollback and across processes."""

import json

import pytest

PLAIN = (
    "[None, True, 2**70, 1.5, float('inf'), 'é', b'\\0', (1, [2]), {3}, {(1, 2): {'type': 'set'}}, range(3),"
    " Counter('aa'), defaultdict(list, a=[1]), deque([1]), Path('a'), Decimal('1.10'), datetime(2020, 1, 2, 3),"
    " date(2020, 1, 2), timedelta(1, 2)]"
)


def test_rewind_restores_bindings_and_contents(rig):
    tool = rig.open()
    rig.run("class Box: pass\nbox = Box(); box.n = 1; n = 1; rows = [{'a': 1}]; alias = rows; gone = 1")
    tool.mark()
    for _ in range(2):
        rig.run("n = 2; rows[0]['a'] = 2; rows.append(0); box.n = 2; del gone; new = 1; json = list = 0; 1 / 0")
        assert tool.rewind() == []
        state = rig.prints("n, rows, alias is rows, box.n, gone, 'new' in dir(), json.dumps(list())")
        assert state == "(1, [{'a': 1}], True, 1, 1, False, '[]')"


def test_rewind_names_what_it_could_not_restore(rig):
    tool = rig.open()
    rig.run("used = (n for n in range(9)); idle = (n for n in range(9)); big = [0] * 2_000_000; n = 1")
    tool.mark()
    rig.run("next(used); big[0] = 1")
    assert tool.rewind() == ["used", "big"]
    rig.run("os._exit(1)")
    assert tool.rewind() == ["used", "idle", "big", "n"]


@pytest.mark.slow
def test_data_imports_and_functions_return_in_a_new_worker(rig):
    saved, first = rig.root / "state.json", rig.open()
    (rig.workspace / "t.csv").write_text("name,n\na,1\n")
    before = rig.prints(
        f"import xml.dom.minidom, textwrap as tw\nfrom os.path import join\n"
        f"data = {PLAIN}; rows = read_table('t.csv')\n"
        "def middle(values: list, scale=2):\n    return statistics.median(values) * scale\ndata"
    )
    first.save_state(saved)
    returned, lost = rig.open().restore_state(saved)
    assert (set(returned), lost) == ({"xml", "tw", "join", "data", "rows", "middle"}, [])
    assert rig.prints("data") == before
    assert rig.prints("middle([1, 2, 3]), join('a'), bool(xml.dom.minidom and tw), rows[0]['n']") == "(4, 'a', True, 1)"
    rig.tools[-1].save_state(saved)
    assert "middle" in rig.open().restore_state(saved)[0]


def test_old_code_is_never_run_again(rig):
    saved, first, log = rig.root / "state.json", rig.open(), rig.workspace / "log"
    (rig.workspace / "mine.py").write_text("open('log', 'a').write('import ')")
    rig.prints(
        "import mine\ndef effect(f=None):\n    open('log', 'a').write('call ')\n    return f\n"
        "@effect\ndef decorated(): pass\ndef computed(a=effect()): pass\ndef annotated(a: effect()): pass\n"
        "class Thing:\n    effect()\nthing = Thing(); huge = 'x' * 5_000_000; loop = []; loop.append(loop)\n"
        "with open('log') as closed: pass"
    )
    first.save_state(saved)
    log.unlink()
    returned, lost = rig.open().restore_state(saved)
    assert returned == ["effect", "annotated"] and not log.exists()
    assert set(lost) == {"mine", "decorated", "computed", "Thing", "thing", "huge", "loop"}


@pytest.mark.parametrize("text", ["{torn", "[]", '{"kept": 1}', ""])
def test_a_damaged_state_file_returns_nothing(shared_rig, text):
    (path := shared_rig.root / "state.json").write_text(text)
    assert shared_rig.tools[0].restore_state(path) == ([], [])
    assert shared_rig.prints("1") == "1"


def test_an_edited_state_file_runs_nothing(rig):
    kept = {"f": ["function", "open('ran', 'w')"], "g": ["data", {"type": "os.system", "value": "touch ran"}]}
    (path := rig.root / "state.json").write_text(json.dumps({"kept": kept, "lost": [], "submodules": []}))
    assert rig.open().restore_state(path) == ([], ["f", "g"])
    assert not (rig.workspace / "ran").exists()
