"""The kept file, and setting its inputs, as laws and by example."""

import ast
import contextlib
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentic.base.errors import UsageError
from agentic.features.kept.inputs import NewInputs, named_inputs
from agentic.features.kept.store import KeptTask, parse_kept, render_kept, shape_changes

AWKWARD = st.lists(st.sampled_from([*"'\"`\\{}%:;$()#-=é \n\t*a1", "```", "## Checks", "<!--", ": "]), min_size=1).map(
    "".join
)


def with_values(code, *words, **values):
    return NewInputs(KeptTask("t", "r", code), [*words, *map("=".join, values.items())]).task().code


@given(AWKWARD, AWKWARD, AWKWARD)
def test_a_kept_file_reads_back_whatever_it_holds(text, name, label):
    task = KeptTask("t", f"a{text}b", f"x{text}", {name: {label: "number", "column b": ""}}, [("until", text)])
    task.readings = {name: {label: text}}
    assert parse_kept("t", render_kept(task)) == task


@given(AWKWARD)
def test_a_value_arrives_as_it_was_given(new):
    code = """é = 'OLD'  # OLD
found = [é, f"{1}-OLD", 'OLDER', ('a ' \n 'OLD'), db.execute("SELECT 'OLD'").fetchone()[0]]"""
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        exec(with_values(code, OLD=new), names := {"db": database})
    assert names["found"] == [new, f"1-{new}", "OLDER", f"a {new}", new]


@pytest.mark.parametrize(
    "code",
    [
        "os.system('wc OLD')",
        "subprocess.run('wc OLD', shell=True)",
        "subprocess.run(['sh', '-c', 'wc OLD'])",
        "name = 'OLD'\nsubprocess.check_output(args=f'wc {name}', shell=True)",
        "name = 'OLD'\ndb.execute(f\"SELECT 1 WHERE a = '{name}'\")",
        "sql = 'SELECT a FROM t WHERE b = ' + 'OLD'\ndb.execute(sql)",
        "eval('OLD')",
    ],
)
def test_a_value_that_could_become_code_is_refused(code):
    assert "june" in with_values(code, OLD="june")
    for new in ("a; touch b", "$(b)", "x' OR '1", "-rf", "f()"):
        with pytest.raises(UsageError, match="could be taken for code"):
            with_values(code, OLD=new)


@pytest.mark.parametrize(
    ("code", "words", "expected"),
    [
        (
            "print('Top 2:', sorted(round(r[2], 2) for r in s)[:2])",
            "2=1",
            "print('Top 1:', sorted(round(r[2], 2) for r in s)[:1])",
        ),
        ("[f'{r:>5}' for r in s if r['Sum'] < -5]", "sum=7.5", "[f'{r:>5}' for r in s if r['Sum'] < +7.5]"),
        ("low = 100; share = n / 100", "low=-3", "low = -3; share = n / 100"),
        ("x = r['Payee'].lower() == 'grocer'", "Payee=Rail", "x = r['Payee'].lower() == 'rail'"),
        ("f(year == 2026, '2026-01-01')", "2026=2027", "f(year == 2027, '2027-01-01')"),
        ("re.search('OLD', t)", "OLD=a+b", r"re.search('a\\+b', t)"),
        ("subprocess.run(['wc', 'OLD'])", "OLD=a;b", "subprocess.run(['wc', 'a;b'])"),
        ("f('a.csv', 'b_x.csv')", "a=b b=a", "f('b.csv', 'a_x.csv')"),
        (
            "query_files('SELECT a, ROUND(b, 2) FROM t ORDER BY 2 LIMIT 2')",
            "2=9",
            "query_files('SELECT a, ROUND(b, 2) FROM t ORDER BY 2 LIMIT 9')",
        ),
        (
            "query_files('SELECT a-1 FROM t WHERE b < -1')",
            "b=4 1=-2",
            "query_files('SELECT a-(-2) FROM t WHERE b < 4')",
        ),
        (
            "edit_files(\"DELETE FROM t WHERE a LIKE '%x%'\")",
            "a=O'H",
            "edit_files(\"DELETE FROM t WHERE a LIKE '%O''H%'\")",
        ),
    ],
)
def test_an_input_changes_and_nothing_else_does(code, words, expected):
    assert with_values(code, *words.split()) == ast.unparse(ast.parse(expected))


@pytest.mark.parametrize(
    ("code", "word", "cause"),
    [
        ("print(r[2], x ** 2, r['Day'][:2], '2026-2-1')", "2=1", "has no input '2'"),
        ("low = 100; share = n / 100", "100=5", "Write low=5"),
        ("f(3, 3)", "3=5", "Give it a variable"),
        ("query_files('SELECT 1 FROM t WHERE a BETWEEN 4 AND 9')", "a=5", "stands for '4' and '9'"),
        ("query_files('SELECT a FROM t LIMIT 5')", "limit=exit", "Give a number"),
        ("x = 5", "x=" + "9" * 400 + ".5", "Give a number"),
        ("x = 5", "june.csv", "reads no file by name"),
        ("x = 5", "x=", "is not FILE or INPUT=NEW"),
    ],
)
def test_words_that_do_not_name_one_input_are_refused(code, word, cause):
    with pytest.raises(UsageError, match=cause):
        with_values(code, word)


def test_a_value_cannot_become_part_of_the_users_command():
    with pytest.raises(UsageError, match="could be taken for code"):
        NewInputs(KeptTask("t", "r", "f('a')", checks=[("until", "test -e a")]), ["a=b; c"]).task()


def test_what_a_column_holds_counts_where_the_code_names_it():
    kept = {"column Day": "date, YYYY-MM-DD", "column Ref": "text", "column Note": "", "column Sum": "number"}
    now = {**kept, "column Ref": "number", "column Note": "text", "column Sum": "number, decimal point"}
    assert shape_changes(kept, now, "r['Day'], r['Note'], r['Sum']") == []
    assert shape_changes(kept, now, "r[1]") == ["column Ref was text, and is now number"]
    assert shape_changes(kept, {**now, "column Day": "date, N/N/YYYY"}, "r['day'][:7]")[0].startswith("column Day was")
    assert shape_changes(kept, dict(reversed(kept.items())), "") == ["its columns are in another order"]
    assert shape_changes(kept, {}, "") == ["it no longer reads as a table"] and shape_changes({}, now, "") == []


def test_a_table_follows_its_file_and_a_column_of_that_name_stays():
    def query(table, file):
        return f"query_files('SELECT sales, {table}.a, t.sales FROM t, {table} WHERE sales > 1.5', 't.csv', '{file}')"

    task = KeptTask("t", "sales over 1.5", query("sales", "sales.csv"), {"sales.csv": {}, "t.csv": {}})
    assert named_inputs(task) == ["sales.csv", "t.csv", "sales=1.5"]
    assert NewInputs(task, ["sales.csv=2027 q1.csv"]).task().code == query("`2027 q1.csv`", "2027 q1.csv")
    with pytest.raises(UsageError, match=r"Say which is replaced: sales\.csv=x\.csv"):
        NewInputs(task, ["x.csv"])
