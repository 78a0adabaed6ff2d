"""Model-written chores that are set aside: run them only to report, and do not read them while tuning."""

import json

from chores.checks import concludes, day, names, number
from chores.chore import Chore, database, table, workbook

RUNS = table(
    "day,runner,route,km,minutes",
    """2025-04-01,Tess,river,5.2,29 | 2025-04-03,Umar,hill,8.4,51 | 2025-04-06,Vik,park,3.1,18 |
    2025-04-09,Tess,hill,8.4,55 | 2025-04-15,Wren,river,10.6,58 | 2025-04-22,Umar,park,6.3,33 |
    2025-05-02,Tess,park,6.2,35 | 2025-05-07,Vik,river,12.5,71 | 2025-05-13,Wren,hill,4.9,31 |
    2025-05-20,Umar,river,7.7,42 | 2025-05-28,Tess,river,9.8,54""",
)
TICKETS = table(
    "ticket,team,priority,hours_open",
    """T-101,Billing,high,14 | T-102,Mobile,low,52 | T-103,Platform,high,9 | T-104,Mobile,medium,31 |
    T-105,Search,low,77 | T-106,Mobile,high,6 | T-107,Billing,low,40 | T-108,Platform,medium,23 |
    T-109,Mobile,low,18 | T-110,Search,high,12""",
)
AUTH_LOG = "".join(
    f"Aug 12 09:{n:02}:{n * 17 % 60:02} gate sshd[{2100 + n}]: {'Accepted' if n % 3 == 0 else 'Failed'} password "
    f"for {('deploy', 'admin', 'backup', 'admin', 'guest')[n % 5]} from 192.0.2.{10 + n % 7}\n"
    for n in range(56)
)
PLAYLIST = {
    "name": "Commute",
    "tracks": [
        {"title": title, "length": {"seconds": seconds}, "tags": tags}
        for title, seconds, tags in [
            ("Low Tide", 214, ["jazz", "live"]),
            ("Copper", 187, ["rock"]),
            ("Halfway", 305, ["jazz"]),
            ("Static", 242, []),
            ("Ninth Floor", 268, ["piano", "jazz"]),
            ("Embers", 199, ["live"]),
        ]
    ],
}
LIBRARY = database(
    """create table books(id integer primary key, title text, genre text);
    create table loans(id integer primary key, book_id integer, member text, returned integer);
    insert into books values (1,'Driftwood','novel'),(2,'Starlings','nature'),(3,'Kiln','craft'),(4,'Meridian','novel');
    insert into loans(book_id,member,returned) values (1,'m1',1),(3,'m2',1),(2,'m3',0),(3,'m1',0),(4,'m4',1),
    (3,'m5',1),(1,'m2',0),(2,'m4',1),(3,'m3',1);"""
)

CHORES = [
    Chore(
        "held-01",
        "table",
        "How far has Tess run altogether? its all in runs.csv",
        {"runs.csv": RUNS},
        "print(totals(rows('runs.csv'), 'runner', 'km')['Tess'])",
        number(29.6),
    ),
    Chore(
        "held-02",
        "table",
        "Quelle équipe a le plus de tickets dans tickets.csv ?",
        {"tickets.csv": TICKETS},
        "print(Counter(r['team'] for r in rows('tickets.csv')).most_common(1)[0][0])",
        names("Mobile", "Billing, Platform, Search"),
    ),
    Chore(
        "held-03",
        "log",
        "number of failed logins for admin in auth.log?",
        {"auth.log": AUTH_LOG},
        "print(read('auth.log').count('Failed password for admin'))",
        number(14),
    ),
    Chore(
        "held-04",
        "json",
        "How many seconds of music in playlist.json are tagged jazz?",
        {"playlist.json": json.dumps(PLAYLIST, indent=2)},
        "print(sum(t['length']['seconds'] for t in load('playlist.json')['tracks'] if 'jazz' in t['tags']))",
        number(787),
    ),
    Chore(
        "held-05",
        "database",
        "which book got borrowed most often? give me the title. db is library.sqlite",
        {"library.sqlite": LIBRARY},
        "print(sql('library.sqlite', 'select title from books b join loans on book_id = b.id "
        "group by title order by count(*) desc'))",
        names("Kiln", "Driftwood, Starlings, Meridian"),
    ),
    Chore(
        "held-06",
        "dates",
        "The wedding is on 12 June 2027 and invitations go out 14 weeks before. When is that?",
        {},
        "print(date(2027, 6, 12) - timedelta(weeks=14))",
        day("2027-03-06"),
    ),
    Chore(
        "held-07",
        "arithmetic",
        "road trip is 1340 km, car uses 6.5 litres per 100km and fuel is 1.80 a litre. what will the fuel cost me",
        {},
        "print(round(1340 / 100 * 6.5 * 1.8, 2))",
        concludes(156.78),
    ),
    Chore(
        "held-08",
        "follow-up",
        ["What's the average hours_open in tickets.csv?", "ok and just the high priority ones?"],
        {"tickets.csv": TICKETS},
        "print(mean(int(r['hours_open']) for r in rows('tickets.csv') if r['priority'] == 'high'))",
        number(10.25),
    ),
    Chore(
        "held-09",
        "messy",
        "total kWh in meter.csv please",
        {
            "meter.csv": table(
                "\ufeffMeter readings, flat 2\n\nMonth;Tariff;kWh",
                "Jan;day;212,4 | Feb;day;198,75 | Mar;night;87,1 | Apr;day;154,0 | May;night;63,35",
                "\r\n",
            )
        },
        "print(sum(float(line.split(';')[2].replace(',', '.')) for line in lines('meter.csv')[3:]))",
        number(715.6),
    ),
    Chore(
        "held-10",
        "messy",
        "Who gave the lowest quote in quotes.xlsx?",
        {
            "quotes.xlsx": workbook(
                ("Supplier", "Quote", "Weeks"),
                ("Harbour", 12400, 6),
                ("Juniper", 9850.5, 9),
                ("Keystone", 10120, 4),
                ("Lantern", 9990, 7),
                ("Moss", 15300, 3),
            )
        },
        "print(min(sheet('quotes.xlsx')[1:], key=lambda row: float(row[1]))[0])",
        names("Juniper", "Harbour, Keystone, Lantern, Moss"),
    ),
    Chore(
        "held-11",
        "impossible",
        "whats Umar's highest heart rate in runs.csv",
        {"runs.csv": RUNS},
        "print('runs.csv does not contain heart rates.')",
    ),
]
