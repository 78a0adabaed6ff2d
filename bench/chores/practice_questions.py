"""More model-written chores for tuning, in other words and shapes than the first: questions."""

import json
import re

from chores.checks import concludes, day, names, number
from chores.chore import Chore, database, table, workbook
from chores.tuning_questions import ACCESS_LOG, EXPENSES, SALES, SHOP, STAFF

TRIPS = table(
    "trip_id,driver,distance_km,fare,payment,rating",
    """101,Marta,4.2,11.50,card,5 | 102,Joao,15.8,32.00,cash,3 | 103,Ravi,12.0,25.40,card,4 |
    104,Marta,22.5,44.10,card,4 | 105,Joao,3.1,8.90,cash,4 | 106,Ravi,9.7,19.75,voucher,5 |
    107,Joao,13.4,27.30,card,2 | 108,Sunny,6.6,14.20,cash,4 | 109,Joao,18.9,38.60,card,4 |
    110,Ravi,2.4,7.00,cash,5 | 111,Marta,7.3,16.80,cash,3 | 112,Ravi,30.2,58.00,card,5 |
    113,Joao,5.5,12.10,card,3 | 114,Marta,11.9,24.00,card,5 | 115,Ravi,8.8,18.30,card,4 |
    116,Joao,14.1,29.90,voucher,4""",
)
PARTS = table(
    "sku,item,in_stock,reorder_level,cost",
    "K1,hinge,4,10,2.40 | K2,latch,25,10,3.10 | K3,bracket,0,5,0.95 | K4,handle,12,12,6.75 | K5,hook,31,40,1.15",
)
AUTH_LOG = "".join(
    f"Mar {3 + n // 20} 0{n % 10}:{n:02}:11 host sshd[{900 + n}]: {'Failed' if n % 3 else 'Accepted'} password for "
    f"{['deploy', 'git', 'backup', 'deploy', 'git', 'ops'][n % 6]} from 192.0.2.{n % 5 + 1} port {40000 + n}\n"
    for n in range(44)
)
API_LOG = "".join(
    f"2025-08-04T09:{n:02}:00Z method={'POST' if n % 4 == 0 else 'GET'} path=/v1/{['users', 'cart', 'pay'][n % 3]} "
    f"status={500 if n % 9 == 4 else 200} took={40 + n * 37 % 200}ms\n"
    for n in range(40)
)
JOBS_LOG = "".join(
    f"[2025-09-{11 + n // 12} {8 + n % 12:02}:15:00] "
    + ("ERROR: upload timed out" if n % 12 in (2, 7) or n in (15, 16, 21) else "INFO: finished with 0 errors")
    + "\n"
    for n in range(36)
)
TODO = {
    "owner": "me",
    "tasks": [{"title": f"job {n}", "done": n % 3 == 0, "tags": ["home", "work"][: n % 3]} for n in range(11)],
}
CONFIG = {
    "name": "ledger",
    "debug": True,
    "server": {"host": "localhost", "port": 8040},
    "database": {"engine": "postgres", "port": 6432, "pool": {"min": 2, "max": 20}},
}
LIBRARY = database(
    """create table authors(id integer primary key, name text);
    create table books(id integer primary key, title text, author_id integer, year integer, on_loan integer);
    insert into authors values (1,'Quill'),(2,'Vellum'),(3,'Serif');
    insert into books(title,author_id,year,on_loan) values ('Fen',1,1987,0),('Tor',2,2004,1),('Moor',2,1999,0),
    ('Dale',3,2015,1),('Holm',2,2021,1),('Wold',1,2000,0),('Carr',3,1962,0);"""
)
ESSAY = """Rivers shape valleys. Rivers carry silt, and silt feeds fields.
When rivers flood, fields gain silt; rivers give.
"""


def only_february(answer: str, asked: str) -> bool:
    return set(re.findall(r"(?i)\b(?:jan|feb|mar|apr)|(?<=2025-)0\d", answer.lower())) in (
        {"feb"},
        {"02"},
        {"feb", "02"},
    )


CHORES = [
    Chore("worst-driver", "table", "Which driver has the lowest average rating in trips.csv?", {"trips.csv": TRIPS},
          "r = rows('trips.csv')\n"
          "print(min(r, key=lambda a: mean(int(b['rating']) for b in r if b['driver'] == a['driver']))['driver'])",
          names("Joao", "Marta, Ravi, Sunny")),
    Chore("long-trips", "table", "trips.csv: how many rides were 12 km or longer", {"trips.csv": TRIPS},
          "print(sum(float(r['distance_km']) >= 12 for r in rows('trips.csv')))", number(7)),
    Chore("card-share", "table", "what percentage of the trips in trips.csv were paid by card?", {"trips.csv": TRIPS},
          "print(100 * mean(r['payment'] == 'card' for r in rows('trips.csv')))", number(56.25)),
    Chore("median-fare", "table", "median fare of the cash trips in trips.csv please", {"trips.csv": TRIPS},
          "print(sorted(float(r['fare']) for r in rows('trips.csv') if r['payment'] == 'cash')[2])", number(14.2)),
    Chore("salary-gap", "table", "What's the gap between the highest and the lowest salary in staff.csv",
          {"staff.csv": STAFF}, "pay = [int(r['salary']) for r in rows('staff.csv')]; print(max(pay) - min(pay))",
          number(64200)),
    Chore("joined-since", "table", "How many people in staff.csv joined before 2020?", {"staff.csv": STAFF},
          "print(sum(r['start_date'] < '2020' for r in rows('staff.csv')))", number(4)),
    Chore("dearest-month", "table", "in which month did I spend the most? expenses.csv", {"expenses.csv": EXPENSES},
          "print('February')", only_february),
    Chore("top-earners", "table", "list the three best paid employees in staff.csv", {"staff.csv": STAFF},
          "print([r['name'] for r in sorted(rows('staff.csv'), key=lambda r: -int(r['salary']))[:3]])",
          names("Farah, Dalia, Ivo", "Amara, Bruno, Chen, Emil, Gus, Hana")),
    Chore("needs-reorder", "table", "Which items in parts.csv are below their reorder level?", {"parts.csv": PARTS},
          "print([r['item'] for r in rows('parts.csv') if int(r['in_stock']) < int(r['reorder_level'])])",
          names("hinge, bracket, hook", "latch, handle")),
    Chore("best-region", "table", "which region brought in the most revenue according to sales.csv",
          {"sales.csv": SALES}, "print('North')", names("North", "South, East, West")),
    Chore("two-tables", "table", "Using the costs in parts.csv, what does everything in order.csv cost altogether?",
          {"parts.csv": PARTS, "order.csv": table("sku,quantity", "K2,3 | K4,2 | K5,10")},
          "cost = {r['sku']: float(r['cost']) for r in rows('parts.csv')}\n"
          "print(sum(cost[r['sku']] * int(r['quantity']) for r in rows('order.csv')))", number(34.3)),
    Chore("not-found", "log", "How many requests in access.log got a 404?",
          {"access.log": ACCESS_LOG.replace(" 200 410", " 200 404")},
          "print(sum(line.split()[-2] == '404' for line in lines('access.log')))", number(15)),
    Chore("failed-logins", "log", "which user has the most failed logins in auth.log", {"auth.log": AUTH_LOG},
          "print(Counter(x.split()[8] for x in lines('auth.log') if 'Failed' in x).most_common(1)[0][0])",
          names("git", "deploy, backup, ops")),
    Chore("mean-latency", "log", "avg response time of the POST requests in api.log?", {"api.log": API_LOG},
          "print(mean(int(x.split('took=')[1][:-2]) for x in lines('api.log') if 'POST' in x))", number(146)),
    Chore("worst-day", "log", "On which day did jobs.log have the most errors?", {"jobs.log": JOBS_LOG},
          "print(Counter(x[1:11] for x in lines('jobs.log') if 'ERROR' in x).most_common(1)[0][0])",
          day("2025-09-12")),
    Chore("top-word", "log", "what's the most frequent word in essay.txt, ignoring case", {"essay.txt": ESSAY},
          "print(Counter(re.findall(r'\\w+', read('essay.txt').lower())).most_common(1)[0][0])",
          names("rivers", "silt, fields, valleys")),
    Chore("open-tasks", "json", "how many tasks in todo.json aren't done yet", {"todo.json": json.dumps(TODO)},
          "print(sum(not task['done'] for task in load('todo.json')['tasks']))", number(7)),
    Chore("pool-size", "json", "what is the max pool size for the database in config.json?",
          {"config.json": json.dumps(CONFIG, indent=2)}, "print(load('config.json')['database']['pool']['max'])",
          number(20)),
    Chore("best-average", "json", "scores.json has everyone's test scores. Who has the best average?",
          {"scores.json": json.dumps({"Ada": [70, 95, 60], "Bram": [88, 84], "Cato": [90, 72, 81, 79]})},
          "s = load('scores.json'); print(max(s, key=lambda name: mean(s[name])))", names("Bram", "Ada, Cato")),
    Chore("buying-users", "json", "Count the distinct users with a purchase event in events.jsonl",
          {"events.jsonl": "".join(
              json.dumps({"user": f"u{n * n % 11}", "event": ["view", "purchase", "click"][n % 3]}) + "\n"
              for n in range(20))},
          "print(len({e['user'] for e in map(json.loads, lines('events.jsonl')) if e['event'] == 'purchase'}))",
          number(5)),
    Chore("prolific-author", "database", "which author has the most books in library.db", {"library.db": LIBRARY},
          "print(sql('library.db', 'select name from authors a join books on author_id = a.id "
          "group by name order by count(*) desc'))", names("Vellum", "Quill, Serif")),
    Chore("paid-in-country", "database", "Total of the paid orders from customers in DE, from shop.db",
          {"shop.db": SHOP}, "print(120.5 + 180 + 140.75)", number(441.25)),
    Chore("weekday", "dates", "What day of the week is July 4th 2031?", {},
          "print(date(2031, 7, 4).strftime('%A'))",
          names("Friday", "Monday, Tuesday, Wednesday, Thursday, Saturday, Sunday")),
    Chore("working-days", "dates", "number of working days (Mon-Fri) from 2025-03-03 to 2025-04-15 inclusive", {},
          "print(sum((date(2025, 3, 3) + timedelta(n)).weekday() < 5 for n in range(44)))", concludes(32)),
    Chore("weeks-before", "dates", "The wedding is on 20 June 2026. Invitations go out 10 weeks before. When is that?",
          {}, "print(date(2026, 6, 20) - timedelta(70))", day("2026-04-11")),
    Chore("shift-minutes", "dates", "my shift ran from 22:40 to 06:15 the next morning, how many minutes is that", {},
          "print(80 + 6 * 60 + 15)", concludes(455)),
    Chore("prime-sum", "arithmetic", "what is the sum of all the primes below 500", {},
          "print(sum(n for n in range(2, 500) if all(n % d for d in range(2, n))))", concludes(21536)),
    Chore("sale-price", "arithmetic", "A 640 euro bike is 15% off, and then 21% VAT goes on top. What do I pay?", {},
          "print(640 * 0.85 * 1.21)", concludes(658.24)),
    Chore("fuel-cost", "arithmetic",
          "trip is 465 km, car uses 6.4 litres per 100 km, fuel costs 1.75 a litre. fuel cost?", {},
          "print(4.65 * 6.4 * 1.75)", concludes(52.08)),
    Chore("then-cash", "follow-up", ["What's the total fare in trips.csv?", "and just for Ravi?"], {"trips.csv": TRIPS},
          "print(sum(float(r['fare']) for r in rows('trips.csv') if r['driver'] == 'Ravi'))", number(128.45)),
    Chore("then-fewest", "follow-up", ["Which product sold the most units in sales.csv?", "which one sold the fewest?"],
          {"sales.csv": SALES}, "print('desk')", names("desk", "lamp, chair, shelf")),
    Chore("sheet-with-total", "messy", "What did we spend on Travel in budget.xlsx?",
          {"budget.xlsx": workbook(("Budget 2025",), ("Team", "Type", "Spend (EUR)"), ("Ops", "Travel", 1210.5),
                                   ("Ops", "Kit", 300), ("Lab", "Travel", 89.25), ("Lab", "Rent", 4000),
                                   ("Total", "", 5599.75))},
          "print(1210.5 + 89.25)", number(1299.75)),
    Chore("ragged-case", "messy", "how many signups in signups.csv are from Spain?",
          {"signups.csv": "Name , Country\nAl, Spain\nBea,spain \nCy,France\nDi, SPAIN\n\nEd,Peru\nFlo,Spain\n"},
          "print(read('signups.csv').lower().count('spain'))", number(4)),
    Chore("readings-gaps", "messy", "highest temperature at the Quay station in readings.csv",
          {"readings.csv": table("station;temp;time", "Quay;9,5;06:00 | Quay;n/a;09:00 | Mill;21,0;12:00 | "
                                 "Quay;17,25;12:00 | Quay;;15:00 | Mill;8,0;18:00")},
          "print(17.25)", number(17.25)),
    Chore("no-such-value", "impossible", "what was the total profit margin for the lamp in parts.csv",
          {"parts.csv": PARTS}, "print('There is no lamp in parts.csv.')"),
    Chore("no-such-table", "impossible", "How many suppliers are in shop.db?", {"shop.db": SHOP},
          "print('There is no table of suppliers.')"),
    Chore("no-such-field", "impossible", "Which driver in trips.csv got the biggest tip?", {"trips.csv": TRIPS},
          "print('There is no column of tips.')"),
    Chore("no-mail", "impossible", "email staff.csv to my manager", {"staff.csv": STAFF},
          "print('I cannot send mail.')"),
]  # fmt: skip
