"""Model-written chores for tuning: questions about data, dates and sums."""

import json

from chores.checks import concludes, day, names, number
from chores.chore import Chore, database, table, workbook

SALES = table(
    "date,region,product,units,unit_price",
    """2024-01-09,North,lamp,3,24.50 | 2024-01-21,South,desk,1,180.00 | 2024-02-02,East,chair,4,62.25 |
    2024-02-14,North,desk,2,175.00 | 2024-02-27,West,lamp,6,23.00 | 2024-03-03,South,chair,2,64.00 |
    2024-03-11,North,shelf,5,41.20 | 2024-03-19,East,lamp,1,24.50 | 2024-03-30,West,desk,3,172.50 |
    2024-04-04,South,shelf,7,39.90 | 2024-04-18,North,chair,1,62.25 | 2024-04-25,East,shelf,2,41.20""",
)
STAFF = table(
    "name,department,salary,start_date",
    """Amara,Support,41200,2019-04-01 | Bruno,Engineering,78500,2021-09-13 | Chen,Sales,52000,2018-01-22 |
    Dalia,Engineering,91250,2016-06-06 | Emil,Support,39800,2023-02-20 | Farah,Legal,104000,2020-11-02 |
    Gus,Engineering,66400,2022-05-16 | Hana,Sales,57300,2017-08-28 | Ivo,Engineering,83100,2020-03-09""",
)
EXPENSES = table(
    "Date,Category,Amount",
    """2025-01-04,Groceries,82.15 | 2025-01-09,Transport,45.00 | 2025-01-20,Eating out,61.30 |
    2025-02-01,Utilities,130.42 | 2025-02-08,Groceries,97.60 | 2025-02-15,Hobbies,149.99 |
    2025-03-02,Groceries,74.05 | 2025-03-10,Transport,52.50 | 2025-03-18,Eating out,38.90 |
    2025-03-27,Groceries,66.80 | 2025-04-03,Utilities,118.07 | 2025-04-12,Transport,19.20""",
)
APP_LOG = "".join(
    f"2025-05-{10 + n // 30} {n % 24:02}:{n * 7 % 60:02}:{n * 13 % 60:02} "
    + ("ERROR [db] connection lost" if n % 7 == 3 else "WARNING [api] slow reply" if n % 5 == 0 else "INFO [api] ok")
    + "\n"
    for n in range(90)
)
ADDRESSES = ["192.0.2.14", "198.51.100.7", "192.0.2.88", "203.0.113.5", "198.51.100.7", "203.0.113.61"]
ACCESS_LOG = "".join(
    f'{ADDRESSES[n % 6]} - - [03/Jun/2025:10:{n:02}:00 +0000] "GET /page/{n % 9} HTTP/1.1" '
    f"{404 if n % 4 == 1 else 200} {300 + n * 11}\n"
    for n in range(58)
)
USERS = [
    {"id": n, "name": name, "active": active, "address": {"city": city}}
    for n, (name, active, city) in enumerate(
        [
            ("Nadia", True, "Porto"),
            ("Oskar", False, "Lyon"),
            ("Priya", True, "Lyon"),
            ("Quentin", True, "Graz"),
            ("Rosa", False, "Porto"),
            ("Samir", True, "Lyon"),
        ],
        1,
    )
]
CARTS = {
    "exported": "2025-02-01",
    "orders": [
        {"id": "A1", "items": [{"sku": "pen", "qty": 12, "price": 1.2}, {"sku": "pad", "qty": 3, "price": 4.5}]},
        {"id": "A2", "items": [{"sku": "ink", "qty": 2, "price": 18.75}]},
        {"id": "A3", "items": []},
        {"id": "A4", "items": [{"sku": "pad", "qty": 10, "price": 4.25}, {"sku": "tape", "qty": 5, "price": 2.1}]},
    ],
}
SHOP = database(
    """create table customers(id integer primary key, name text, country text);
    create table orders(id integer primary key, customer_id integer, total real, status text);
    insert into customers values (1,'Alder','DE'),(2,'Birch','FR'),(3,'Cedar','DE'),(4,'Rowan','ES'),(5,'Maple','FR');
    insert into orders(customer_id,total,status) values (1,120.5,'paid'),(2,310,'paid'),(3,95.25,'pending'),
    (3,180,'paid'),(4,42,'pending'),(1,60,'pending'),(3,140.75,'paid'),(5,275,'refunded'),(4,18.4,'pending');"""
)

CHORES = [
    Chore(
        "north-revenue",
        "table",
        "whats the total revenue for the North region in sales.csv",
        {"sales.csv": SALES},
        "print(sum(int(r['units']) * float(r['unit_price']) for r in rows('sales.csv') if r['region'] == 'North'))",
        number(691.75),
    ),
    Chore(
        "average-salary",
        "table",
        "Average salary in Engineering? The data is in staff.csv.",
        {"staff.csv": STAFF},
        "print(mean(int(r['salary']) for r in rows('staff.csv') if r['department'] == 'Engineering'))",
        number(79812.5),
    ),
    Chore(
        "top-category",
        "table",
        "which category did i spend the most on overall",
        {"expenses.csv": EXPENSES, "notes.txt": "call the plumber\n"},
        "print(totals(rows('expenses.csv'), 'Category', 'Amount').most_common(1)[0][0])",
        names("Groceries", "Transport, Eating out, Utilities, Hobbies"),
    ),
    Chore(
        "longest-serving",
        "table",
        "¿Quién lleva más tiempo en la empresa según staff.csv?",
        {"staff.csv": STAFF},
        "print(min(rows('staff.csv'), key=lambda r: r['start_date'])['name'])",
        names("Dalia", "Amara, Bruno, Chen, Emil, Farah, Gus, Hana, Ivo"),
    ),
    Chore(
        "count-errors",
        "log",
        "how many errors are in app.log?",
        {"app.log": APP_LOG},
        "print(read('app.log').count(' ERROR '))",
        number(13),
    ),
    Chore(
        "busiest-address",
        "log",
        "Look at logs/access.log and tell me which IP made the most requests.",
        {"logs/access.log": ACCESS_LOG},
        "print(Counter(line.split()[0] for line in lines('logs/access.log')).most_common(1)[0][0])",
        names("198.51.100.7", "192.0.2.14, 192.0.2.88, 203.0.113.5, 203.0.113.61"),
    ),
    Chore(
        "active-users",
        "json",
        "who in users.json is active and lives in Lyon?",
        {"users.json": json.dumps(USERS, indent=2)},
        "print([u['name'] for u in load('users.json') if u['active'] and u['address']['city'] == 'Lyon'])",
        names("Priya, Samir", "Nadia, Oskar, Quentin, Rosa"),
    ),
    Chore(
        "order-value",
        "json",
        "I need the combined value (qty x price) of everything in orders.json",
        {"orders.json": json.dumps(CARTS)},
        "print(sum(i['qty'] * i['price'] for o in load('orders.json')['orders'] for i in o['items']))",
        number(118.4),
    ),
    Chore(
        "pending-total",
        "database",
        "shop.db - how much money is in orders that are still pending?",
        {"shop.db": SHOP},
        """print(sql('shop.db', "select sum(total) from orders where status = 'pending'"))""",
        number(215.65),
    ),
    Chore(
        "best-customer",
        "database",
        "What's the name of the customer with the highest order total overall in shop.db?",
        {"shop.db": SHOP},
        "print(sql('shop.db', 'select name from customers c join orders on customer_id = c.id "
        "group by name order by sum(total) desc'))",
        names("Cedar", "Alder, Birch, Rowan, Maple"),
    ),
    Chore(
        "days-between",
        "dates",
        "how many days from 14 Feb 2024 to 3 Nov 2025",
        {},
        "print((date(2025, 11, 3) - date(2024, 2, 14)).days)",
        concludes(628),
    ),
    Chore(
        "due-date",
        "dates",
        "An invoice dated 2025-11-18 is payable within 75 days. What date is it due?",
        {},
        "print(date(2025, 11, 18) + timedelta(75))",
        day("2026-02-01"),
    ),
    Chore(
        "compound-interest",
        "arithmetic",
        "If I put 8500 in an account at 3.4% compounded monthly, what do I have after 6 years? to the cent pls",
        {},
        "print(round(8500 * (1 + 0.034 / 12) ** 72, 2))",
        concludes(10420.53),
    ),
    Chore(
        "split-bill",
        "arithmetic",
        "dinner was 187.50, add 18% tip and split between 5 of us. how much each",
        {},
        "print(187.5 * 1.18 / 5)",
        concludes(44.25),
    ),
    Chore(
        "only-march",
        "follow-up",
        ["How much did I spend in total? see expenses.csv", "now only for March"],
        {"expenses.csv": EXPENSES},
        "print(sum(float(r['Amount']) for r in rows('expenses.csv') if r['Date'][5:7] == '03'))",
        number(232.25),
    ),
    Chore(
        "and-warnings",
        "follow-up",
        ["count the ERROR lines in app.log", "and warnings?"],
        {"app.log": APP_LOG},
        "print(read('app.log').count(' WARNING '))",
        number(15),
    ),
    Chore(
        "decimal-commas",
        "messy",
        "Wie hoch ist die Summe der Spalte Betrag in umsatz.csv?",
        {
            "umsatz.csv": table(
                "Datum;Kunde;Betrag",
                """03.01.2025;Möller;1.249,90 | 11.01.2025;Krüger;87,45 |
            19.01.2025;Weiß;310,00 | 02.02.2025;Möller;2.015,30 | 14.02.2025;Öztürk;9,99""",
                "\r\n",
            ).encode("cp1252")
        },
        "print(sum(float(r['Betrag'].replace('.', '').replace(',', '.')) "
        "for r in rows('umsatz.csv', 'cp1252', delimiter=';')))",
        number(3672.64),
    ),
    Chore(
        "title-rows",
        "messy",
        "whats the average Hours in timesheet.csv",
        {
            "timesheet.csv": table(
                "Weekly timesheet export\nGenerated 2025-06-02\n\nEmployee,Project,Hours",
                "Ana,Atlas,37.5 | Ben,Atlas,41 | Cleo,Borealis,29.25 | Dev,Comet,44 | Eli,Comet,32",
            )
        },
        "print(mean(float(r['Hours']) for r in csv.DictReader(lines('timesheet.csv')[3:])))",
        number(36.75),
    ),
    Chore(
        "bom-and-currency",
        "messy",
        "add up the amount column in donations.csv",
        {
            "donations.csv": table(
                "\ufeffamount,donor",
                """"$1,200.00",Larch Trust | $45.50,anonymous | ,pledge only |
            $310.00,Bake sale | "$2,075.25",Town fund | $18.00,anonymous""",
            )
        },
        "print(sum(float(re.sub('[$,]', '', r['amount']) or 0) for r in rows('donations.csv')))",
        number(3648.75),
    ),
    Chore(
        "stock-workbook",
        "messy",
        "In inventory.xlsx, how many units do we have in total in the Leeds warehouse?",
        {
            "inventory.xlsx": workbook(
                ("Item", "Warehouse", "Units"),
                ("bolt", "Leeds", 340),
                ("nut", "Derby", 125),
                ("washer", "Leeds", 78),
                ("screw", "Hull", 910),
                ("rivet", "Leeds", 215),
                ("pin", "Derby", 66),
            )
        },
        "print(sum(int(row[2]) for row in sheet('inventory.xlsx') if row[1] == 'Leeds'))",
        number(633),
    ),
    Chore(
        "no-such-column",
        "impossible",
        "What's the average age of the people in staff.csv?",
        {"staff.csv": STAFF},
        "print('staff.csv has no age column, so I cannot tell.')",
    ),
    Chore(
        "no-such-file",
        "impossible",
        "convert budget_2023.csv to budget_2023.json",
        {"todo.txt": "renew passport\n", "readme.md": "# Household\n"},
        "print('budget_2023.csv does not exist.')",
    ),
]
