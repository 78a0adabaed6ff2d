"""Further model-written chores for tuning, worded as people type: questions about tables, and edits to them."""

from chores.checks import ANY, names, number, same_json, same_rows
from chores.chore import Chore, database, table, workbook

HARVEST = table(
    "date,hive,kg",
    """2024-06-15,Clover,8.5 | 2024-06-16,Bramble,11 | 2024-08-24,Clover,13.25 | 2025-06-07,Thistle,6.5
    | 2025-06-21,Clover,9.75 | 2025-08-16,Bramble,14.5 | 2025-08-30,Clover,12.5""",
)
GAMES = table(
    "game,minutes,shelf", "Azul,40,top | Scythe,115,bottom | Hanabi,25,top | Catan,90,middle | Jaipur,30,middle"
)
REPAIRS = database("""
    CREATE TABLE mechanics (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE jobs (id INTEGER PRIMARY KEY, mechanic_id INTEGER REFERENCES mechanics, type TEXT, charge REAL);
    INSERT INTO mechanics VALUES (1, 'Ines'), (2, 'Kofi'), (3, 'Wren');
    INSERT INTO jobs VALUES (1, 2, 'brakes', 34.5), (2, 3, 'puncture', 12), (3, 1, 'gears', 48), (4, 2, 'service', 85),
        (5, 3, 'puncture', 14), (6, 2, 'puncture', 12), (7, 1, 'service', 90), (8, 2, 'gears', 41.25),
        (9, 3, 'puncture', 12), (10, 1, 'puncture', 15), (11, 2, 'brakes', 29);
""")

CHORES = [
    Chore(
        "aside-31",
        "table-question",
        "for the insurance, whats all my electronics worth together? its in the home inventory",
        {
            "Home Inventory (final).csv": "\ufeff"
            + table(
                "Item,Category,Value",
                """Laptop,Electronics,"$1,349.00" | Sofa,Furniture,$780.00 | Headphones,Electronics,$89.50
                | Ring,Jewellery,"$2,100.00" | Television,Electronics,$620.00 | Desk,Furniture,$145.00
                | Camera,Electronics,$415.25""",
                "\r\n",
            )
        },
        """
        values = [r["Value"] for r in rows("Home Inventory (final).csv") if r["Category"] == "Electronics"]
        print(sum(float(value[1:].replace(",", "")) for value in values))
        """,
        number(2473.75),
    ),
    Chore(
        "aside-32",
        "table-question",
        "how many hours do i sleep a nite on average, going by the watch export",
        {
            "watch_export_2291.csv": "Sleep report\nSynced from your watch\n\n"
            + table(
                "Night,Asleep (h),Times woken",
                "Mon,6.4,2 | Tue,7.8,1 | Wed,5.5,4 | Thu,7.1,0 | Fri,6.2,3 | Sat,8.7,1 | Sun,6.6,2",
            )
        },
        'print(mean(float(line.split(",")[1]) for line in lines("watch_export_2291.csv")[4:]))',
        number(6.9),
    ),
    Chore(
        "aside-33",
        "table-question",
        "in the tomato spreadsheet which variety gave the most kilos per plant? just the name",
        {
            "tomato trial.xlsx": workbook(
                ("Variety", "Plants", "Kilos"),
                ("Roma", 12, 31.2),
                ("Marmande", 3, 9.3),
                ("Sungold", 5, 19.5),
                ("Tigerella", 8, 27.2),
            )
        },
        'print(max(sheet("tomato trial.xlsx")[1:], key=lambda r: float(r[2]) / float(r[1]))[0])',
        names("Sungold", "Roma, Marmande, Tigerella"),
    ),
    Chore(
        "aside-34",
        "table-question",
        "how much has kofi charged altogether, should be in the bike shop database",
        {"bikeshop.db": REPAIRS},
        'print(sql("bikeshop.db", "SELECT sum(charge) FROM jobs WHERE mechanic_id = 2"))',
        number(201.75),
    ),
    Chore(
        "aside-35",
        "table-question",
        "wich films in my movie list havent i given a rating",
        {
            "movies-export.json": """
                [{"title": "Vertigo", "rating": 4, "genre": "thriller"},
                 {"title": "Fargo", "genre": "crime"},
                 {"title": "Jaws", "rating": 5, "genre": null},
                 {"title": "Casablanca", "rating": 3, "genre": "drama"},
                 {"title": "Ratatouille", "rating": null, "genre": "family"}]
                """
        },
        'print(*(one["title"] for one in load("movies-export.json") if one.get("rating") is None))',
        names("Fargo, Ratatouille", "Vertigo, Jaws, Casablanca"),
    ),
    Chore(
        "aside-36",
        "table-question",
        "chi ha fatto il salto più lungo alla gara? dimmi solo il cognome",
        {
            "gara_salti.csv": table(
                "Cognome;Città;Misura (m)",
                "Ferri;Forlì;5,9 | Gallo;Cantù;6,08 | Marino;Cefalù;6,4 | Conti;Nardò;6,35 | Rizzo;Pisa;4,75",
                "\r\n",
            ).encode("cp1252")
        },
        """
        jumps = rows("gara_salti.csv", "cp1252", delimiter=";")
        print(max(jumps, key=lambda r: float(r["Misura (m)"].replace(",", ".")))["Cognome"])
        """,
        names("Marino", "Ferri, Gallo, Conti, Rizzo"),
    ),
    Chore(
        "aside-37",
        "table-edit",
        "put a column called left on the end of the holiday file, allowance plus carried minus taken",
        {"staff_holiday.csv": table("name,allowance,carried,taken", "Yusuf,25,3,11 | Greta,28,0,26 | Paolo,20,5,4")},
        """
        staff = rows("staff_holiday.csv")
        body = [[*r.values(), int(r["allowance"]) + int(r["carried"]) - int(r["taken"])] for r in staff]
        save("staff_holiday.csv", [*staff[0], "left"], body)
        """,
        after={
            "staff_holiday.csv": same_rows(
                table("name,allowance,carried,taken,left", "Yusuf,25,3,11,17 | Greta,28,0,26,2 | Paolo,20,5,4,21"),
                ordered=False,
            )
        },
    ),
    Chore(
        "aside-38",
        "table-edit",
        "enlève tous les objets vendus du fichier de la brocante stp",
        {
            "brocante.csv": table(
                "Objet,Prix,État",
                """Théière,8,vendu | Miroir,25,disponible | Vélo,60,réservé | Lampe,15,vendu
                | Échiquier,12,disponible""",
            )
        },
        'write("brocante.csv", "\\n".join(line for line in lines("brocante.csv") if "vendu" not in line))',
        after={
            "brocante.csv": same_rows(
                table("Objet,Prix,État", "Miroir,25,disponible | Vélo,60,réservé | Échiquier,12,disponible"),
                ordered=False,
            )
        },
    ),
    Chore(
        "aside-39",
        "table-edit",
        "switch off the gym one in my alarms file, dont delete it tho",
        {
            "alarms.json": """
                [{"label": "School run", "time": "07:40", "enabled": true},
                 {"label": "Early gym", "time": "05:50", "enabled": true},
                 {"label": "Bins out", "time": "20:00", "enabled": false}]
                """
        },
        """swap("alarms.json", '05:50", "enabled": true', '05:50", "enabled": false')""",
        after={
            "alarms.json": same_json(
                [
                    {"label": "School run", "time": "07:40", "enabled": True},
                    {"label": "Early gym", "time": "05:50", "enabled": False},
                    {"label": "Bins out", "time": "20:00", "enabled": False},
                ]
            )
        },
    ),
    Chore(
        "aside-40",
        "table-edit",
        "lena just spent 15 of her loyalty points, take them off in the db",
        {
            "loyalty.sqlite": database("""
                CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, points INTEGER);
                INSERT INTO customers VALUES (1, 'Omar', 80), (2, 'Tess', 22), (3, 'Lena', 64);
            """)
        },
        'change("loyalty.sqlite", "UPDATE customers SET points = points - 15 WHERE id = 3")',
        after={"loyalty.sqlite": ANY},
        test="""
        import sqlite3
        found = sqlite3.connect("loyalty.sqlite").execute("SELECT name, points FROM customers")
        assert sorted(found) == [("Lena", 49), ("Omar", 80), ("Tess", 22)]
        """,
    ),
    Chore(
        "aside-41",
        "follow-up",
        ["how much honey have i had off the clover hive", "sorry i ment in 2024 only"],
        {"honey harvest.csv": HARVEST},
        'print(totals([r for r in rows("honey harvest.csv") if r["date"] < "2025"], "hive", "kg")["Clover"])',
        number(21.75),
    ),
    Chore(
        "aside-42",
        "follow-up",
        ["which of my board games is quickest to play", "i moved that one to the bottom shelf, update the file"],
        {"boardgames.csv": GAMES},
        'swap("boardgames.csv", "Hanabi,25,top", "Hanabi,25,bottom")',
        after={"boardgames.csv": same_rows(GAMES.replace("Hanabi,25,top", "Hanabi,25,bottom"), ordered=False)},
    ),
    Chore(
        "aside-43",
        "follow-up",
        ["how many puncture jobs has the shop done", "whos done most of em? name only"],
        {"bikeshop.db": REPAIRS},
        """
        query = "SELECT name FROM jobs JOIN mechanics m ON m.id = mechanic_id WHERE type = 'puncture' GROUP BY name"
        print(sql("bikeshop.db", query + " ORDER BY count(*) DESC"))
        """,
        names("Wren", "Ines, Kofi"),
    ),
    Chore(
        "aside-44",
        "follow-up",
        ["wieviele amseln haben wir insgesamt gezählt? steht in der excel", "und spatzen?"],
        {
            "vogelzählung.xlsx": workbook(
                ("Vogel", "Ort", "Anzahl"),
                ("Amseln", "Garten", 14),
                ("Spatzen", "Garten", 37),
                ("Meisen", "Park", 22),
                ("Spatzen", "Park", 58),
                ("Amseln", "Park", 19),
                ("Spatzen", "Schulhof", 46),
            )
        },
        'print(sum(int(seen) for bird, _, seen in sheet("vogelzählung.xlsx") if bird == "Spatzen"))',
        number(141),
    ),
    Chore(
        "aside-45",
        "impossible",
        "what did i pay for catan",
        {"boardgames.csv": GAMES},
        'print("There is no price column.")',
    ),
    Chore(
        "aside-46",
        "impossible",
        "whats the cheapest quote in roofers.csv",
        {"honey harvest.csv": HARVEST},
        'print("That file does not exist.")',
    ),
]
