"""The kept file, substitution and the choice of statements, as laws and by example."""

import contextlib
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentic.base.errors import UsageError
from agentic.session.kept.slicing import needed_code
from agentic.session.kept.store import KeptTask, parse_kept, render_kept, shape_changes
from agentic.session.kept.substitution import substituted
from agentic.session.task import StepRun

AWKWARD = st.lists(st.sampled_from([*"'\"`\\{}%:;$()#-=é \n\t*a1", "```", "## Checks", "<!--", ": "]), min_size=1).map(
    "".join
)


def with_values(code, **values):
    return substituted(KeptTask("t", "r", code), values).code


@given(AWKWARD, AWKWARD, AWKWARD)
def test_a_kept_file_reads_back_whatever_it_holds(text, name, label):
    task = KeptTask("t", f"a{text}b", f"x{text}", {name: {label: "number", "column b": ""}}, [("until", text)])
    assert parse_kept("t", render_kept(task)) == task


@given(AWKWARD)
def test_a_value_arrives_as_it_was_given(new):
    code = """é = 'OLD'  # OLD
found = [é, f"{1}-OLD", 'OLDER', ('a ' \n 'OLD'), db.execute("SELECT 'OLD'").fetchone()[0]]"""
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        exec(changed := with_values(code, OLD=new), names := {"db": database})
    assert names["found"] == [new, f"1-{new}", "OLDER", f"a {new}", new] and "# OLD" in changed


@pytest.mark.parametrize(
    "code",
    [
        "os.system('wc OLD')",
        "subprocess.run('wc OLD', shell=True)",
        "subprocess.run(['sh', '-c', 'wc OLD'])",
        "name = 'OLD'\nsubprocess.check_output(args=f'wc {name}', shell=True)",
        "name = 'OLD'\ndb.execute(f\"SELECT 1 WHERE a = '{name}'\")",
        "sql = 'SELECT OLD FROM t'\ndb.execute(sql)",
        "eval('OLD')",
    ],
)
def test_a_value_that_could_become_code_is_refused(code):
    assert "june" in with_values(code, OLD="june")
    for new in ("a; touch b", "$(b)", "x' OR '1", "-rf", "f()"):
        with pytest.raises(UsageError, match="could be taken for code"):
            with_values(code, OLD=new)


def test_numbers_patterns_and_swaps():
    assert with_values("x = 5 ** 2 + 50 + 5.0, 'top 5'", **{"5": "-3"}) == "x = (-3) ** 2 + 50 + 5.0, 'top -3'"
    assert with_values("re.search('OLD', t)", OLD="a+b") == "re.search('a\\\\+b', t)"
    assert with_values("subprocess.run(['wc', 'OLD'])", OLD="a; b") == "subprocess.run(['wc', 'a; b'])"
    assert with_values("f('a.csv', 'b_x.csv')", a="b", b="a") == "f('b.csv', 'a_x.csv')"
    for code in ("x = 5", "db.execute('SELECT 1 LIMIT 5')"):
        with pytest.raises(UsageError, match="Give a number"):
            with_values(code, **{"5": "exit"})
    with pytest.raises(UsageError, match="could be taken for code"):
        substituted(KeptTask("t", "r", "f('a')", checks=[("until", "test -e a")]), {"a": "b; c"})


@pytest.mark.parametrize(
    ("needed", "others", "last"),
    [
        ("rows = [3, 1]\nrows.sort()", "print(rows)\nother = rows", "rows[0]"),
        ("rows = [{}]\nfor row in rows:\n    row['a'] = 1", "for row in rows:\n    print(row)", "rows"),
        ("import math as m\nk = 2\ndef f(x):\n    return m.pi * x * k", "x = 9\nm.floor(1)", "f(1)"),
        ("a = []\ndef add(to):\n    to.append(1)\nadd(a)", "os.remove('x')", "os.sep, a"),
        ("n = 1\nn += 1\nif n:\n    n = 5", "r = 0", "[r + n for r in range(2)]"),
        ("import functools\n@functools.cache\ndef g():\n    return 1", "t = 1", "t = 2\ng() + t"),
        ("frame = load()", "frame.to_csv('old.csv')\nf = 1", "with open('x') as f:\n    f.write(frame)"),
    ],
)
def test_only_the_statements_that_are_needed_come_along(needed, others, last):
    runs = [StepRun(f"{needed}\n{others}", ""), StepRun(last, "")]
    assert needed_code(runs, {1}, {"os"}) == [needed, last]


def test_what_a_column_holds_counts_where_the_code_names_it():
    kept = {"column Day": "date, YYYY-MM-DD", "column Ref": "text", "column Note": "", "column Sum": "number"}
    now = {**kept, "column Ref": "number", "column Note": "text", "column Sum": "number, decimal point"}
    assert shape_changes(kept, now, "r['Day'], r['Note'], r['Sum']") == []
    assert shape_changes(kept, now, "r[1]") == ["column Ref was text, and is now number"]
    assert shape_changes(kept, {**now, "column Day": "date, N/N/YYYY"}, "r['day'][:7]")[0].startswith("column Day was")
    assert shape_changes(kept, dict(reversed(kept.items())), "") == ["its columns are in another order"]
    assert shape_changes(kept, {}, "") == ["it no longer reads as a table"] and shape_changes({}, now, "") == []


def test_a_table_follows_its_file_and_a_column_of_that_name_stays():
    def query(table):
        return f"query_files('SELECT sales, {table}.a, t.sales FROM t, {table} WHERE sales > 1.5', 't.csv', '{{}}')"

    task = KeptTask("t", "r", query("sales").format("sales.csv"), {"sales.csv": {}, "t.csv": {}})
    assert substituted(task, {"sales.csv": "2027 q1.csv"}).code == query("`n2027_q1`").format("2027 q1.csv")
