"""More model-written chores for tuning, in other words and shapes than the first: files and code."""

import json

from chores.checks import ANY, GONE, names, number, same_json, same_rows
from chores.chore import Chore, run_tests, table
from chores.practice_questions import CONFIG, PARTS, TRIPS
from chores.tuning_questions import EXPENSES, SHOP

MEMBERS = table("name,email,team", "Ola,ola@example.org,red | Per,,blue | Rut,rut@example.com,blue | Siv,,red")
PROJECT = '[project]\nname = "kite"\nversion = "1.4.2"\ndependencies = ["wind>=1.4.2"]\n'
METER = {
    "README.md": "# meter\n",
    "meter/__init__.py": "",
    "meter/units.py": "def to_kwh(watt_hours):\n    return watt_hours / 1000\n",
    "meter/tariff.py": "RATE = 0.3\nSTANDING = 12\n\n\ndef cost(kwh):\n    return kwh * RATE + STANDING\n",
    "meter/readings.py": """
        def usage(readings):
            total = 0
            for index in range(1, len(readings) - 1):
                total += readings[index] - readings[index - 1]
            return total


        def latest(readings):
            return readings[-1]
        """,
    "meter/bill.py": """
        from meter.readings import usage
        from meter.tariff import cost
        from meter.units import to_kwh


        def bill(readings):
            return round(cost(to_kwh(usage(readings))), 2)
        """,
    "meter/export.py": 'def as_line(amount):\n    return f"{amount:.2f} EUR"\n',
    "tests/__init__.py": "",
    "tests/test_bill.py": """
        import unittest

        from meter.bill import bill


        class BillTest(unittest.TestCase):
            def test_three_readings(self):
                self.assertEqual(bill([0, 10000, 30000]), 21)

            def test_no_use(self):
                self.assertEqual(bill([500, 500]), 12)
        """,
}
LEAGUE = {
    "README.md": "# league\n",
    "league/__init__.py": "",
    "league/points.py": "def points(won, drawn):\n    return 3 * won + drawn\n",
    "league/names.py": "def short(name):\n    return name[:3].upper()\n",
    "league/ranking.py": """
        from league.points import points


        def ranked(teams):
            \"\"\"Names, best team first.\"\"\"
            return sorted(teams, key=lambda name: points(*teams[name]))
        """,
    "league/report.py": """
        from league.names import short
        from league.ranking import ranked


        def headline(teams):
            return f"{short(ranked(teams)[0])} lead"
        """,
    "tests/__init__.py": "",
    "tests/test_report.py": """
        import unittest

        from league.report import headline


        class ReportTest(unittest.TestCase):
            def test_leader(self):
                self.assertEqual(headline({"Rovers": (1, 1), "United": (4, 0), "Town": (2, 2)}), "UNI lead")
        """,
}

CHORES = [
    Chore("by-extension", "organise", "tidy up inbox/: put every file in a subfolder named after its extension",
          {"inbox/a.pdf": "1\n", "inbox/b.txt": "2\n", "inbox/c.pdf": "3\n"},
          "for p in list(Path('inbox').iterdir()): move(p, f'inbox/{p.suffix[1:]}/{p.name}')",
          after={"inbox/pdf/a.pdf": "1", "inbox/txt/b.txt": "2", "inbox/pdf/c.pdf": "3",
                 **dict.fromkeys(["inbox/a.pdf", "inbox/b.txt", "inbox/c.pdf"], GONE)}),
    Chore("add-prefix", "organise", "Add 2025_ to the start of every png filename in scans",
          {"scans/one.png": "1\n", "scans/two.png": "2\n", "scans/index.txt": "3\n"},
          "for p in list(Path('scans').glob('*.png')): p.rename(p.with_name('2025_' + p.name))",
          after={"scans/2025_one.png": "1", "scans/2025_two.png": "2", "scans/one.png": GONE, "scans/two.png": GONE}),
    Chore("empty-files", "organise", "get rid of the empty files in the exports folder",
          {"exports/a.csv": "x\n1\n", "exports/b.csv": "", "exports/c.txt": "", "empty.txt": ""},
          "os.remove('exports/b.csv'); os.remove('exports/c.txt')",
          after={"exports/b.csv": GONE, "exports/c.txt": GONE}),
    Chore("move-invoices", "organise", "move all files starting with invoice into an invoices folder",
          {"invoice_1.pdf": "1\n", "invoice-may.txt": "2\n", "old_invoice.pdf": "3\n", "cv.pdf": "4\n"},
          "for name in ('invoice_1.pdf', 'invoice-may.txt'): move(name, 'invoices/' + name)",
          after={"invoices/invoice_1.pdf": "1", "invoices/invoice-may.txt": "2", "invoice_1.pdf": GONE,
                 "invoice-may.txt": GONE}),
    Chore("one-rename", "organise", "rename draft.txt to final.md", {"draft.txt": "Words.\n", "other.txt": "x\n"},
          "os.rename('draft.txt', 'final.md')", after={"final.md": "Words.", "draft.txt": GONE}),
    Chore("biggest-file", "organise", "whats the biggest file anywhere under this folder",
          {"a.txt": "x" * 300, "media/raw/take2.wav": "x" * 9000, "media/cover.jpg": "x" * 4000},
          "print(max((p for p in Path().rglob('*.*')), key=os.path.getsize).name)",
          names("take2.wav", "a.txt, cover.jpg")),
    Chore("tsv-to-csv", "convert", "make a comma separated copy of people.tsv called people.csv",
          {"people.tsv": "name\tzip\nLee, Jo\t02134\nMo\t90210\n"},
          "save('people.csv', ['name', 'zip'], [r.values() for r in rows('people.tsv', delimiter='\\t')])",
          after={"people.csv": 'name,zip\n"Lee, Jo",02134\nMo,90210'}),
    Chore("env-to-json", "convert", "convert app.env into a JSON object and save it as app.json",
          {"app.env": "# local\nHOST=localhost\nMODE=dev\n\nQUERY=a=b\n"},
          "write('app.json', json.dumps(dict(x.split('=', 1) for x in lines('app.env') if '=' in x)))",
          after={"app.json": same_json({"HOST": "localhost", "MODE": "dev", "QUERY": "a=b"})}),
    Chore("export-table", "convert", "dump the customers table of shop.db to customers.csv with a header row",
          {"shop.db": SHOP}, "write('customers.csv', 'id,name,country\\n1,Alder,DE\\n2,Birch,FR\\n3,Cedar,DE\\n"
          "4,Rowan,ES\\n5,Maple,FR')", after={"customers.csv": same_rows(
              table("id,name,country", "1,Alder,DE | 2,Birch,FR | 3,Cedar,DE | 4,Rowan,ES | 5,Maple,FR"))}),
    Chore("pull-addresses", "convert", "Pull all the email addresses out of thread.txt into found.txt, one per line",
          {"thread.txt": "Ask ann@example.org, or (bob.k@example.com).\nNo address here.\nCc: cy@example.net\n"},
          "write('found.txt', '\\n'.join(re.findall(r'[\\w.]+@\\w+\\.\\w+', read('thread.txt'))))",
          after={"found.txt": "ann@example.org\nbob.k@example.com\ncy@example.net"}),
    Chore("split-by-team", "convert", "split members.csv into one csv per team, named like red.csv",
          {"members.csv": MEMBERS},
          "for team in ('red', 'blue'):\n"
          "    save(team + '.csv', ['name', 'email', 'team'], "
          "[r.values() for r in rows('members.csv') if r['team'] == team])",
          after={"red.csv": same_rows(table("name,email,team", "Ola,ola@example.org,red | Siv,,red")),
                 "blue.csv": same_rows(table("name,email,team", "Per,,blue | Rut,rut@example.com,blue"))}),
    Chore("value-column", "edit", "add a column value to stock.csv that is qty times price",
          {"stock.csv": table("item,qty,price", "nail,40,0.25 | saw,2,18.5")},
          "write('stock.csv', 'item,qty,price,value\\nnail,40,0.25,10\\nsaw,2,18.5,37')",
          after={"stock.csv": same_rows(table("item,qty,price,value", "nail,40,0.25,10 | saw,2,18.5,37"))}),
    Chore("drop-no-email", "edit", "Remove everyone without an email from members.csv", {"members.csv": MEMBERS},
          "write('members.csv', '\\n'.join(x for x in lines('members.csv') if ',,' not in x))",
          after={"members.csv": same_rows(
              table("name,email,team", "Ola,ola@example.org,red | Rut,rut@example.com,blue"))}),
    Chore("json-setting", "edit", "in config.json turn debug off and set the server port to 9000",
          {"config.json": json.dumps(CONFIG, indent=2)},
          "swap('config.json', 'true', 'false'); swap('config.json', '8040', '9000')",
          after={"config.json": same_json({**CONFIG, "debug": False, "server": {"host": "localhost", "port": 9000}})}),
    Chore("bump-version", "edit", "bump the version in pyproject.toml to 1.5.0", {"pyproject.toml": PROJECT},
          """swap('pyproject.toml', '"1.4.2"', '"1.5.0"')""",
          after={"pyproject.toml": PROJECT.replace('"1.4.2"', '"1.5.0"')}),
    Chore("append-line", "edit", "put 'buy stamps' at the end of todo.txt", {"todo.txt": "water plants\ncall dentist"},
          "write('todo.txt', read('todo.txt') + '\\nbuy stamps')",
          after={"todo.txt": "water plants\ncall dentist\nbuy stamps"}),
    Chore("strip-comments", "edit", "strip the comment lines (the ones starting with #) from hosts.txt",
          {"hosts.txt": "# lab\nalpha # main\n#beta\ngamma\n"}, "write('hosts.txt', 'alpha # main\\ngamma')",
          after={"hosts.txt": "alpha # main\ngamma"}),
    Chore("palindrome", "write",
          "Create words.py with is_palindrome(text) that ignores case, spaces and punctuation", {},
          """write('words.py', 'is_palindrome = lambda t: (s := [c for c in t.lower() if c.isalnum()]) == s[::-1]')""",
          after={"words.py": ANY},
          test="from words import *\nassert is_palindrome('No lemon, no melon!') and not is_palindrome('lemon')"),
    Chore("duration", "write",
          "I need a module timefmt.py with hms(seconds), so that hms(3725) gives '1:02:05' and hms(59) gives '0:00:59'",
          {}, """write('timefmt.py', 'def hms(s): return f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}"')""",
          after={"timefmt.py": ANY},
          test="from timefmt import hms\nassert [hms(3725), hms(36000)] == ['1:02:05', '10:00:00']"),
    Chore("account-class", "write",
          "write bank.py: class Account with a balance starting at 0, deposit(amount), and withdraw(amount) which "
          "raises ValueError if there isn't enough", {},
          """
          write('bank.py', '''class Account:
              balance = 0
              def deposit(self, amount): self.balance += amount
              def withdraw(self, amount):
                  if amount > self.balance: raise ValueError
                  self.balance -= amount''')
          """, after={"bank.py": ANY}, test="""
          import unittest, bank
          account = bank.Account()
          account.deposit(10), account.withdraw(10)
          assert account.balance == 0
          unittest.TestCase().assertRaises(ValueError, account.withdraw, 1)
          """),
    Chore("fix-range", "fix", "sum_to(4) in series.py returns 6 but it should be 10. Fix it.",
          {"series.py": "def sum_to(n):\n    return sum(range(n))\n\n\ndef squares(n):\n"
                        "    return [k * k for k in range(n)]\n"},
          "swap('series.py', 'sum(range(n))', 'sum(range(n + 1))')", after={"series.py": ANY},
          test="from series import *\nassert sum_to(4) == 10 and sum_to(1) == 1 and squares(2) == [0, 1]"),
    Chore("fix-script", "fix", "report.py doesn't run, can you get it working?",
          {"report.py": "prices = [3, 4.5]\ntotal = sum(prices)\nprint('Total: ' + total)\n"},
          "swap('report.py', '+ total', '+ str(total)')", after={"report.py": ANY},
          test="import subprocess as s, sys\nassert b'Total: 7.5' in s.check_output([sys.executable, 'report.py'])"),
    Chore("fix-empty", "fix", "make average() in calc.py return 0 for an empty list instead of crashing",
          {"calc.py": "def average(xs):\n    return sum(xs) / len(xs)\n\n\ndef double(x):\n    return 2 * x\n"},
          "swap('calc.py', 'len(xs)', 'len(xs) if xs else 0')", after={"calc.py": ANY},
          test="from calc import *\nassert average([]) == 0 and average([1, 2]) == 1.5 and double(2) == 4"),
    Chore("rename-function", "fix", "rename the function calc_tax to compute_tax everywhere in this project",
          {"tax.py": "def calc_tax(net):\n    return net * 0.2\n",
           "shop.py": "from tax import calc_tax\n\n\ndef gross(net):\n    return net + calc_tax(net)\n"},
          "for name in ('tax.py', 'shop.py'): swap(name, 'calc_tax', 'compute_tax')",
          after={"tax.py": ANY, "shop.py": ANY},
          test="import shop, tax\nassert shop.gross(10) == 12 == tax.compute_tax(60) and not hasattr(tax, 'calc_tax')"),
    Chore("meter-test", "repository", "the test suite is red, please find out why and fix the code", METER,
          "swap('meter/readings.py', 'len(readings) - 1', 'len(readings)')",
          after=dict.fromkeys(["meter/readings.py", "meter/bill.py"], ANY),
          test=run_tests("tests.test_bill") + "\nfrom meter.readings import *\nassert usage([1, 2, 4, 9]) == 8"),
    Chore("league-test", "repository", "Get tests/test_report.py passing", LEAGUE,
          "swap('league/ranking.py', 'name]))', 'name]), reverse=True)')",
          after=dict.fromkeys(["league/ranking.py", "league/report.py"], ANY),
          test=run_tests("tests.test_report")
          + "\nfrom league.ranking import *\nassert ranked({'a': (0, 0), 'b': (1, 0)}) == ['b', 'a']"),
    Chore("filter-and-total", "steps",
          "Save the card trips from trips.csv to card.csv and tell me their total distance", {"trips.csv": TRIPS},
          "card = [r for r in rows('trips.csv') if r['payment'] == 'card']\n"
          "save('card.csv', list(card[0]), [r.values() for r in card])\n"
          "print(sum(float(r['distance_km']) for r in card))", number(127.4),
          {"card.csv": same_rows("\n".join(x for x in TRIPS.splitlines() if "card" in x or "fare" in x))}),
    Chore("backup-and-raise", "steps",
          "First copy parts.csv to parts_old.csv, then increase every cost in parts.csv by 20%", {"parts.csv": PARTS},
          "write('parts_old.csv', read('parts.csv'))\nr = rows('parts.csv')\n"
          "save('parts.csv', list(r[0]), [{**x, 'cost': round(float(x['cost']) * 1.2, 2)}.values() for x in r])",
          after={"parts_old.csv": same_rows(PARTS), "parts.csv": same_rows(table(
              "sku,item,in_stock,reorder_level,cost",
              "K1,hinge,4,10,2.88 | K2,latch,25,10,3.72 | K3,bracket,0,5,1.14 | K4,handle,12,12,8.1 | "
              "K5,hook,31,40,1.38"))}),
    Chore("category-summary", "steps",
          "summarise expenses.csv into summary.csv with columns category,total sorted by total, biggest first",
          {"expenses.csv": EXPENSES},
          "save('summary.csv', ['category', 'total'], "
          "totals(rows('expenses.csv'), 'Category', 'Amount').most_common())",
          after={"summary.csv": same_rows(table("category,total", "Groceries,320.6 | Utilities,248.49 | "
                                                "Hobbies,149.99 | Transport,116.7 | Eating out,100.2"))}),
    Chore("join-notes", "steps", "combine the txt files in notes/ into all.txt in name order and count its lines",
          {"notes/b.txt": "c\nd\ne\n", "notes/a.txt": "a\nb\n", "notes/c.md": "no\n"},
          "write('all.txt', read('notes/a.txt') + read('notes/b.txt')); print(len(lines('all.txt')))", number(5),
          {"all.txt": "a\nb\nc\nd\ne"}),
]  # fmt: skip
