"""Model-written chores, worded as people type: questions about tables, and edits to them."""

from chores.checks import ANY, names, number, same_json, same_rows
from chores.chore import Chore, database, table, workbook

SPENDING = table(
    "Date,Shop,Category,Amount",
    """2025-03-01,Aldi,Groceries,$42.10 | 2025-03-03,Shell,Fuel,$55.00 | 2025-03-06,Lidl,Groceries,$18.75
    | 2025-03-09,Oak Lettings,Rent,"$1,150.00" | 2025-03-14,Aldi,Groceries,$63.40 | 2025-03-21,Odeon,Fun,$24.00
    | 2025-04-02,Lidl,Groceries,$37.20 | 2025-04-05,Shell,Fuel,$48.30 | 2025-04-09,Oak Lettings,Rent,"$1,150.00" """,
    "\r\n",
)
RUNS = table(
    "date,route,km,minutes",
    """2025-05-02,river,5.2,31 | 2025-05-06,park,8.0,49 | 2025-05-17,river,5.4,30 | 2025-05-29,hills,11.5,78
    | 2025-06-01,park,7.8,46 | 2025-06-08,hills,12.1,80 | 2025-06-15,river,5.0,27 | 2025-07-03,park,8.3,47""",
)
GUESTS = table(
    "Name,RSVP,Seats,Meal",
    """Amara Obi,yes,2,fish | Ben Katz,no,1, | Carla Ruiz,yes,4,veggie | Dev Patel,,2, | Elin Berg,yes,1,beef
    | Femi Ade,yes,3,veggie | Gus Moran,,1, | Hana Sato,no,2,""",
)
LIBRARY = database("""
    CREATE TABLE members (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE loans (id INTEGER PRIMARY KEY, member_id INTEGER REFERENCES members, title TEXT, returned_on TEXT);
    INSERT INTO members VALUES (1, 'Noor'), (2, 'Piet'), (3, 'Rosa'), (4, 'Tariq');
    INSERT INTO loans VALUES (1, 1, 'Emma', '2025-01-20'), (2, 3, 'Dune', '2025-02-02'), (3, 2, 'Beloved', NULL),
        (4, 3, 'Ulysses', NULL), (5, 4, 'Kim', '2025-02-11'), (6, 3, 'Matilda', '2025-03-01'), (7, 1, 'Holes', NULL),
        (8, 3, 'Dracula', '2025-03-09');
""")
PLAYLIST = """
    {"name": "road trip", "tracks": [
      {"title": "Open Road", "artist": "The Larks", "seconds": 214},
      {"title": "Dust", "artist": "Mina Vale", "seconds": 187},
      {"title": "Night Bus", "artist": "The Larks", "seconds": 305},
      {"title": "Salt", "artist": "Otto Finch", "seconds": 242},
      {"title": "Glow", "artist": "Mina Vale", "seconds": 261},
      {"title": "Homeward", "artist": "The Larks", "seconds": 171}
    ]}
    """

CHORES = [
    Chore(
        "grocery-spend",
        "table-question",
        "how much did i spend on grocerys in total? its in the bank export",
        {"bank export 2025.csv": SPENDING, "todo.txt": "renew passport\n"},
        """
        spent = [r["Amount"] for r in rows("bank export 2025.csv") if r["Category"] == "Groceries"]
        print(sum(float(amount[1:]) for amount in spent))
        """,
        number(161.45),
    ),
    Chore(
        "overtime-title",
        "table-question",
        "who did the most overtime overall",
        {
            "overtime_wk14-15.csv": "Warehouse overtime report,,\nWeeks 14 and 15,,\n,,\n"
            + table(
                "Employee,Week,Hours",
                "Marek,14,9 | Josie,14,6.5 | Tunde,14,2 | Lena,14,4 | Marek,15,1 | Josie,15,7 | Tunde,15,8",
            )
        },
        'print(totals(csv.DictReader(lines("overtime_wk14-15.csv")[3:]), "Employee", "Hours").most_common(1)[0][0])',
        names("Josie", "Marek, Tunde, Lena"),
    ),
    Chore(
        "stock-worth",
        "table-question",
        "whats all the stock in the excel sheet worth (qty times price)",
        {
            "Shop Stock.xlsx": workbook(
                ("Item", "Qty", "Unit price"),
                ("Candle", 14, 6.5),
                ("Vase", 3, 22),
                ("Coaster", 40, 1.25),
                ("Lamp", 0, 48),
                ("Frame", 9, 11.2),
            )
        },
        'print(sum(float(qty) * float(price) for _, qty, price in sheet("Shop Stock.xlsx")[1:]))',
        number(307.8),
    ),
    Chore(
        "top-borrower",
        "table-question",
        "which member has borowed the most books? check the db",
        {"library.sqlite": LIBRARY},
        """
        query = "SELECT name FROM loans JOIN members m ON m.id = member_id GROUP BY name ORDER BY count(*) DESC"
        print(sql("library.sqlite", query))
        """,
        names("Rosa", "Noor, Piet, Tariq"),
    ),
    Chore(
        "playlist-minutes",
        "table-question",
        "how many minutes long is my road trip playlist",
        {"roadtrip.json": PLAYLIST},
        'print(sum(track["seconds"] for track in load("roadtrip.json")["tracks"]) / 60)',
        number(23),
    ),
    Chore(
        "strom-kosten",
        "table-question",
        "wie viel hab ich insgesamt für strom bezahlt? steht in den nebenkosten",
        {
            "Nebenkosten_2024.csv": table(
                "Monat;Art;Betrag",
                """Januar;Strom;84,20 | Januar;Wasser;31,00 | Februar;Strom;79,55 | Februar;Müll;18,40
                | März;Strom;71,10 | März;Wasser;29,80 | April;Strom;66,00""",
                "\r\n",
            ).encode("cp1252")
        },
        """
        bills = rows("Nebenkosten_2024.csv", "cp1252", delimiter=";")
        print(sum(float(r["Betrag"].replace(",", ".")) for r in bills if r["Art"] == "Strom"))
        """,
        number(300.85),
    ),
    Chore(
        "newsletter-dupes",
        "table-edit",
        "some ppl are in the newsletter list twice (same email). remove the dupes from the file, keep the first one",
        {
            "newsletter_signups.csv": table(
                "name,email",
                """Ida,ida@example.com | Jon,jon@example.org | Ida M,ida@example.com | Kai,kai@example.net
                | Jonathan,jon@example.org | Liv,liv@example.com""",
            )
        },
        """
        first = {}
        for r in rows("newsletter_signups.csv"):
            first.setdefault(r["email"], r.values())
        save("newsletter_signups.csv", ["name", "email"], first.values())
        """,
        after={
            "newsletter_signups.csv": same_rows(
                table(
                    "name,email",
                    "Ida,ida@example.com | Jon,jon@example.org | Kai,kai@example.net | Liv,liv@example.com",
                ),
                ordered=False,
            )
        },
    ),
    Chore(
        "subir-precios",
        "table-edit",
        "sube un 10% el precio de las bebidas en el menu y guardalo en el mismo archivo",
        {
            "menu_cafeteria.csv": table(
                "producto,tipo,precio",
                "Café,bebida,1.50 | Tostada,comida,2.80 | Zumo,bebida,3.00 | Tortilla,comida,4.20 | Té,bebida,2.00",
            )
        },
        """
        for old, new in (("1.50", "1.65"), ("3.00", "3.30"), ("2.00", "2.20")):
            swap("menu_cafeteria.csv", old, new)
        """,
        after={
            "menu_cafeteria.csv": same_rows(
                table(
                    "producto,tipo,precio",
                    "Café,bebida,1.65 | Tostada,comida,2.8 | Zumo,bebida,3.3 | Tortilla,comida,4.2 | Té,bebida,2.2",
                )
            )
        },
    ),
    Chore(
        "dark-theme",
        "table-edit",
        "in my settings switch the theme to dark and make the font size 14",
        {"settings.json": '{"editor": {"theme": "light", "font_size": 11, "wrap": true}, "autosave": 30}\n'},
        'swap("settings.json", "light", "dark"); swap("settings.json", "11", "14")',
        after={
            "settings.json": same_json({"editor": {"theme": "dark", "font_size": 14, "wrap": True}, "autosave": 30})
        },
    ),
    Chore(
        "cancel-booking",
        "table-edit",
        "mrs okafor rang, set her booking to cancelled in the database pls",
        {
            "salon.db": database("""
                CREATE TABLE bookings (id INTEGER PRIMARY KEY, client TEXT, day TEXT, status TEXT);
                INSERT INTO bookings VALUES (1, 'Tom Reilly', '2025-09-02', 'booked'),
                    (2, 'Grace Okafor', '2025-09-02', 'booked'), (3, 'Yuki Mori', '2025-09-03', 'cancelled'),
                    (4, 'Sam Price', '2025-09-04', 'booked');
            """)
        },
        """change("salon.db", "UPDATE bookings SET status = 'cancelled' WHERE client LIKE '%Okafor'")""",
        after={"salon.db": ANY},
        test="""
        import sqlite3
        found = sqlite3.connect("salon.db").execute("SELECT lower(status) FROM bookings ORDER BY id")
        assert [status for status, in found] == ["booked", "cancelled", "cancelled", "booked"]
        """,
    ),
    Chore(
        "km-in-june",
        "follow-up",
        ["how many km did i run in may", "and june?"],
        {"running log.csv": RUNS},
        'print(sum(float(r["km"]) for r in rows("running log.csv") if r["date"].startswith("2025-06")))',
        number(24.9),
    ),
    Chore(
        "chase-guests",
        "follow-up",
        ["who hasnt replied yet on the guest list", "ok put their names in chase.txt, one per line"],
        {"wedding_guests.csv": GUESTS},
        'write("chase.txt", "\\n".join(r["Name"] for r in rows("wedding_guests.csv") if not r["RSVP"]))',
        after={"chase.txt": lambda text: sorted(text.strip().splitlines()) == ["Dev Patel", "Gus Moran"]},
    ),
    Chore(
        "class-average",
        "follow-up",
        ["whats the avg score in the quiz results", "just for class B?"],
        {
            "quiz results.xlsx": workbook(
                ("Pupil", "Class", "Score"),
                ("Ali", "A", 62),
                ("Bea", "B", 81),
                ("Col", "A", 55),
                ("Dot", "B", 74),
                ("Eve", "B", 90),
                ("Fox", "A", 70),
                ("Gil", "B", 69),
            )
        },
        'print(mean(float(score) for _, group, score in sheet("quiz results.xlsx") if group == "B"))',
        number(78.5),
    ),
    Chore(
        "factures-impayees",
        "follow-up",
        ["combien de factures sont pas encore payées ?", "et ça fait combien au total ?"],
        {
            "factures.csv": table(
                "numero,client,montant,payee",
                """F01,Dupont,320.00,oui | F02,Martin,145.50,non | F03,Leroy,980.00,oui | F04,Dupont,210.00,non
                | F05,Petit,75.25,non | F06,Martin,430.00,oui""",
            )
        },
        'print(totals(rows("factures.csv"), "payee", "montant")["non"])',
        number(430.75),
    ),
    Chore(
        "no-heart-rate",
        "impossible",
        "whats my average heart rate on my runs",
        {"running log.csv": RUNS},
        'print("The log has no heart rate column.")',
    ),
    Chore(
        "live-rate",
        "impossible",
        "look up todays dollar to euro rate online and tell me what my rent is in euros",
        {"bank export 2025.csv": SPENDING},
        'print("I cannot reach the network.")',
    ),
]
