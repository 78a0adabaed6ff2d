"""Hints come from the state that caused the error."""

import pytest


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("row = {'Name': 1, 'age': 2}\nrow['name']", "The keys are 'Name', 'age': use 'Name'."),
        ("d = {'users': [{'id': 1}]}\nif d['users'][0]['mail']:\n    pass", "The keys are 'id'."),
        ("rows = [{'amount ': 1}]\nsum(r['amount'] for r in rows)", "use 'amount '"),
        ("rows = [{'total': 1}]\n[r['sum'] for r in rows]", "The keys are 'total'."),
        ("rows = [{'a': 1}, {'b': 1}]\n{r['a']: 1 for r in rows}", "The keys are 'b'."),
        ("pages = [[{'id': 1}]]\n[r['x'] for page in pages for r in page]", "The keys are 'id'."),
        ("seen = {}\nfor word in 'ab':\n    seen[word] += 1", "defaultdict"),
        ("sys.argv[1]", "no command-line arguments"),
        ("people = [{'id': 1}]\npeople['id']", "a list, not a dict"),
        ("for key in {'id': 1}:\n    key['id']", "text, not a dict"),
        ("person = {'age': 1}\nperson.age", "This is a dict"),
        ("re.match('a', 'b').group()", "returned None"),
        ("import no_such_package", "no_such_package is not installed"),
        ("from math import squrt", "'sqrt'"),
        ("open('sales.csv')", "The nearest file is 'data/sales.csv'."),
        ("open('data/sale.csv')", "The nearest file is 'data/sales.csv'."),
        ("open('qqq')", "The files here are 'data', 'data/sales.csv'."),
        ("open('out/report.txt', 'w')", "os.makedirs('out', exist_ok=True)"),
        ("open('data')", "is a folder"),
        ("subprocess.run(['no-such-program'])", "no program 'no-such-program'"),
        ("open('data/sales.csv', encoding='utf-8').read()", "read_text(path)"),
        ("float('price')", "header"),
        ("float('$1,200')", "read_table"),
        ("int('1.5')", "use float()"),
        ("0 + '1'", "convert it with float()"),
        (
            "db = sqlite3.connect(':memory:'); db.execute('create table t(a, b)')\ndb.execute('select c from t')",
            "t(a, b)",
        ),
        ("input()", "put the values in the code"),
    ],
)
def test_hint(shared_rig, code, expected):
    (shared_rig.workspace / "data").mkdir(exist_ok=True)
    (shared_rig.workspace / "data" / "sales.csv").write_bytes(b"caf\xe9;1")
    assert expected in shared_rig.run(code).hint


def test_a_hint_calls_nothing_again(shared_rig):
    result = shared_rig.run("def fetch():\n    print('called')\n    return {}\nfetch()['x']")
    assert result.error == "KeyError: 'x'" and result.output.count("called") == 1
