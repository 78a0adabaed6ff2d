"""Model-written chores in small repositories. Each is judged by what the code then does."""

from chores.checks import ANY, same_json
from chores.chore import Chore, run_tests, unit_tests

LIBRARY = {
    "library/__init__.py": "",
    "library/fees.py": """
        DAILY = 0.25


        def calc(days_late):
            return max(days_late, 0) * DAILY
        """,
    "library/loans.py": """
        from library.fees import calc


        class Loan:
            def __init__(self, title, days_late=0):
                self.title = title
                self.days_late = days_late

            def owed(self):
                return calc(self.days_late)
        """,
    "library/notices.py": """
        from library import fees


        def reminder(loan):
            return f"{loan.title}: {fees.calc(loan.days_late):.2f} due"


        def total(loans):
            return sum(loan.owed() for loan in loans)
        """,
    "test_library.py": unit_tests(
        "from library.loans import Loan\nfrom library.notices import reminder, total",
        reminder=("reminder(Loan('Emma', 4))", "'Emma: 1.00 due'"),
        total=("total([Loan('Emma', 4), Loan('Dune', 2)])", "1.5"),
    ),
}
INVOICES = {
    "money.py": """
        def show(amount):
            return f"${amount:.2f}"
        """,
    "lines.py": """
        from money import show


        def line(name, amount):
            return f"{name} {show(amount)}"
        """,
    "invoice.py": """
        from lines import line


        def render(items):
            rows = [line(name, amount) for name, amount in items]
            return "\\n".join([*rows, line("Total", sum(amount for _, amount in items))])
        """,
    "test_invoice.py": unit_tests(
        "from invoice import render", render=("render([('Tea', 2)])", r"'Tea $2.00\nTotal $2.00'")
    ),
}
SEARCH = {
    "finder/__init__.py": "",
    "finder/match.py": """
        def matches(line, word):
            return word in line
        """,
    "finder/scan.py": """
        from finder.match import matches


        def find(lines, word):
            return [line for line in lines if matches(line, word)]


        def count(lines, word):
            return len(find(lines, word))
        """,
    "test_scan.py": unit_tests("from finder.scan import count", count=("count(['a cat', 'Cat'], 'cat')", "1")),
}
TODO = {
    "store.py": """
        TASKS = []


        def add(text):
            TASKS.append(text)


        def listing():
            return list(TASKS)
        """,
    "cli.py": """
        import store


        def run(words):
            if words[0] == "add":
                store.add(" ".join(words[1:]))
                return "added"
            if words[0] == "list":
                return ", ".join(store.listing())
            return "unknown command"
        """,
}
STATS = {
    "stats.py": """
        def mean(values):
            return sum(values) / len(values)
        """,
    "summary.py": """
        from stats import mean


        def summarise(values):
            return {"count": len(values), "mean": mean(values)}
        """,
}
PAGES = {
    "pager/__init__.py": "",
    "pager/count.py": """
        def page_count(items, size):
            return len(items) // size
        """,
    "pager/view.py": """
        from pager.count import page_count


        def footer(items, page, size=10):
            return f"page {page} of {page_count(items, size)}"
        """,
    "test_view.py": unit_tests(
        "from pager.view import footer",
        full=("footer(range(20), 1)", "'page 1 of 2'"),
        partial=("footer(range(21), 3)", "'page 3 of 3'"),
    ),
}
SERVICE = {
    "config/dev.json": '{\n  "port": 8000,\n  "timeout": 5,\n  "cache": {"timeout": 60}\n}\n',
    "config/prod.json": '{\n  "port": 80,\n  "timeout": 5,\n  "cache": {"timeout": 600}\n}\n',
    "app.py": """
        import json


        def settings(stage):
            with open(f"config/{stage}.json") as file:
                return json.load(file)
        """,
}

CHORES = [
    Chore(
        "rename-calc",
        "rename",
        "calc is a rubbish name, call it late_fee everywhere",
        LIBRARY,
        "for name in ('fees', 'loans', 'notices'): swap(f'library/{name}.py', 'calc', 'late_fee')",
        after=dict.fromkeys(("library/fees.py", "library/loans.py", "library/notices.py"), ANY),
        test=run_tests("test_library")
        + "\nfrom library import fees\nassert fees.late_fee(8) == 2 and not hasattr(fees, 'calc')",
    ),
    Chore(
        "rename-owed",
        "rename",
        "rename the owed method on Loan to balance",
        LIBRARY,
        "for name in ('loans', 'notices'): swap(f'library/{name}.py', 'owed', 'balance')",
        after=dict.fromkeys(("library/loans.py", "library/notices.py"), ANY),
        test=run_tests("test_library")
        + "\nfrom library.loans import Loan\nassert Loan('x', 8).balance() == 2 and not hasattr(Loan, 'owed')",
    ),
    Chore(
        "pass-symbol",
        "parameter",
        "i need invoices in euros too. give render a symbol argument, default $, and pass it down to show",
        INVOICES,
        """
        swap('money.py', 'show(amount)', 'show(amount, symbol="$")'); swap('money.py', 'f"$', 'f"{symbol}')
        swap('lines.py', 'name, amount', 'name, amount, symbol="$"'); swap('lines.py', '(amount)', '(amount, symbol)')
        swap('invoice.py', 'render(items', 'render(items, symbol="$"')
        swap('invoice.py', 'line(name, amount', 'line(name, amount, symbol'); swap('invoice.py', '))]', '), symbol)]')
        """,
        after=dict.fromkeys(("money.py", "lines.py", "invoice.py", "test_invoice.py"), ANY),
        test="""
        from invoice import render
        assert render([('Tea', 2)]) == 'Tea $2.00\\nTotal $2.00'
        assert render([('Tea', 2), ('Bun', 1.5)], symbol='E') == 'Tea E2.00\\nBun E1.50\\nTotal E3.50'
        """,
    ),
    Chore(
        "pass-ignore-case",
        "parameter",
        "add an ignore_case option (off by default) to matches, and let find and count take it as well",
        SEARCH,
        """
        swap('finder/match.py', 'word):', 'word, ignore_case=False):')
        swap('finder/match.py', 'return ', 'return word.lower() in line.lower() if ignore_case else ')
        swap('finder/scan.py', 'word):', 'word, ignore_case=False):')
        swap('finder/scan.py', 'word)]', 'word, ignore_case)]'); swap('finder/scan.py', 'word))', 'word, ignore_case))')
        """,
        after=dict.fromkeys(("finder/match.py", "finder/scan.py", "test_scan.py"), ANY),
        test="""
        from finder.scan import count, find, matches
        assert count(['a cat', 'Cat'], 'cat') == 1 and count(['a cat', 'Cat', 'dog'], 'CAT', ignore_case=True) == 2
        assert find(['Cat'], 'cat', ignore_case=True) == ['Cat'] and matches('A', 'a', ignore_case=True)
        """,
    ),
    Chore(
        "clear-command",
        "feature",
        'add a clear command that empties the list and answers "cleared". the emptying should be a clear() in store.py',
        TODO,
        """
        write('store.py', read('store.py') + '\\n\\ndef clear():\\n    TASKS.clear()\\n')
        branch = 'if words[0] == "clear":\\n        store.clear()\\n        return "cleared"\\n    '
        swap('cli.py', 'return "unknown', branch + 'return "unknown')
        """,
        after={"store.py": ANY, "cli.py": ANY},
        test="""
        import store
        from cli import run
        assert [run(line.split()) for line in ('add a b', 'clear', 'add c', 'list')][1:] == ['cleared', 'added', 'c']
        store.clear()
        assert run(['list']) == '' and run(['x']) == 'unknown command'
        """,
    ),
    Chore(
        "add-spread",
        "feature",
        "put a spread function in stats (biggest minus smallest) and have the summary include it under 'spread'",
        STATS,
        """
        write('stats.py', read('stats.py') + '\\n\\ndef spread(values):\\n    return max(values) - min(values)\\n')
        swap('summary.py', 'import mean', 'import mean, spread')
        swap('summary.py', ')}', '), "spread": spread(values)}')
        """,
        after={"stats.py": ANY, "summary.py": ANY},
        test="""
        import stats, summary
        assert stats.spread([3, -2, 9]) == 11 and summary.summarise([2, 6]) == {'count': 2, 'mean': 4, 'spread': 4}
        """,
    ),
    Chore(
        "last-page",
        "failing-test",
        "tests are red, can you sort it out",
        PAGES,
        "swap('pager/count.py', 'len(items) // size', '-(-len(items) // size)')",
        after={"pager/count.py": ANY, "pager/view.py": ANY},
        test=run_tests("test_view") + "\nfrom pager.view import footer\nassert footer(range(7), 1, 3) == 'page 1 of 3'",
    ),
    Chore(
        "prod-timeout",
        "configuration",
        "requests keep timing out in production, bump the timeout to 30 there. leave the cache alone",
        SERVICE,
        """swap('config/prod.json', '"timeout": 5', '"timeout": 30')""",
        after={"config/prod.json": same_json({"port": 80, "timeout": 30, "cache": {"timeout": 600}})},
    ),
]
