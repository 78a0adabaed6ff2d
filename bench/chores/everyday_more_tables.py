"""More model-written chores for tuning, worded as people type: questions about tables, and edits to them."""

from chores.checks import ANY, names, number, same_json, same_rows
from chores.chore import Chore, database, table, workbook

VISITS = table(
    "date,pet,reason,cost",
    """2024-02-11,Biscuit,jabs,58 | 2024-06-30,Mabel,teeth,210.5 | 2024-10-04,Biscuit,paw,96.25
    | 2025-01-19,Mabel,jabs,61 | 2025-02-14,Biscuit,jabs,61 | 2025-05-23,Ziggy,check-up,35
    | 2025-08-08,Biscuit,x-ray,174.4""",
)
PLANTS = table("plant,room,days", "Fern,bath,3 | Cactus,hall,21 | Basil,kitchen,2 | Palm,lounge,10 | Ivy,hall,7")
TICKETS = database("""
    CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, team_id INTEGER REFERENCES teams, state TEXT, hours REAL);
    INSERT INTO teams VALUES (1, 'Billing'), (2, 'Network'), (3, 'Printers');
    INSERT INTO tickets VALUES (1, 1, 'open', 1.5), (2, 2, 'closed', 4), (3, 2, 'open', 6.25), (4, 3, 'closed', 0.5),
        (5, 2, 'closed', 3), (6, 1, 'open', 2), (7, 3, 'open', 1), (8, 1, 'closed', 5.5), (9, 2, 'closed', 0.5);
""")

CHORES = [
    Chore(
        "aside-01",
        "table-question",
        "hows the fundraiser going, whats the total from ppl who gave by card",
        {
            "Fun Run donations.csv": "\ufeff"
            + table(
                "Donor,Method,Gift",
                """Aunt Viv,Card,£25.00 | Corner Cafe,Transfer,£300.00 | Mo,Cash,£5.00 | Brightwell Ltd,Card,"£1,200.00"
                | Sian,Card,£12.50 | Theo,Cash,£20.00 | Anon,Card,£40.00""",
                "\r\n",
            )
        },
        """
        gifts = [r["Gift"] for r in rows("Fun Run donations.csv") if r["Method"] == "Card"]
        print(sum(float(gift[1:].replace(",", "")) for gift in gifts))
        """,
        number(1277.5),
    ),
    Chore(
        "aside-02",
        "table-question",
        "avarage rainfall per day in the station data?",
        {
            "station_0417_export.csv": "Hilltop weather station\nExported by the logger\n\n"
            + table(
                "Day,Rain (mm),Max temp",
                "Mon,4.2,13 | Tue,0,16 | Wed,11.8,12 | Thu,2.4,14 | Fri,0,18 | Sat,7.1,15 | Sun,1.1,17",
            )
        },
        'print(mean(float(line.split(",")[1]) for line in lines("station_0417_export.csv")[4:]))',
        number(3.8),
    ),
    Chore(
        "aside-03",
        "table-question",
        "which flat is cheapest per square metre in my spreadsheet",
        {
            "flat hunt.xlsx": workbook(
                ("Street", "Rent", "Sqm"),
                ("Albion", 900, 41),
                ("Canal", 1240, 68),
                ("Foundry", 780, 30),
                ("Orchard", 1500, 74),
            )
        },
        'print(min(sheet("flat hunt.xlsx")[1:], key=lambda r: float(r[1]) / float(r[2]))[0])',
        names("Canal", "Albion, Foundry, Orchard"),
    ),
    Chore(
        "aside-04",
        "table-question",
        "how many hours has the network team put in according to the helpdesk database",
        {"helpdesk.db": TICKETS},
        'print(sql("helpdesk.db", "SELECT sum(hours) FROM tickets WHERE team_id = 2"))',
        number(13.75),
    ),
    Chore(
        "aside-05",
        "table-question",
        "who in my contacts doesnt have a phone number",
        {
            "contacts-backup.json": """
                [{"name": "Anouk", "phone": "555-0141", "city": "Ghent"},
                 {"name": "Bashir", "phone": null, "city": "Leeds"},
                 {"name": "Cleo", "phone": "555-0177", "city": null},
                 {"name": "Dmitri", "city": "Riga"},
                 {"name": "Esme", "phone": "555-0102", "city": "Cork"}]
                """
        },
        'print(*(one["name"] for one in load("contacts-backup.json") if not one.get("phone")))',
        names("Bashir, Dmitri", "Anouk, Cleo, Esme"),
    ),
    Chore(
        "aside-06",
        "table-question",
        "quel est le colis le plus lourd dans les envois ? donne moi juste le destinataire",
        {
            "envois_mars.csv": table(
                "Destinataire;Ville;Poids (kg)",
                "Girard;Besançon;9,5 | Lemoine;Orléans;12,25 | Roux;Nîmes;2,8 | Faure;Lille;12,1 | Blanc;Sète;0,75",
                "\r\n",
            ).encode("cp1252")
        },
        """
        parcels = rows("envois_mars.csv", "cp1252", delimiter=";")
        print(max(parcels, key=lambda r: float(r["Poids (kg)"].replace(",", ".")))["Destinataire"])
        """,
        names("Lemoine", "Girard, Roux, Faure, Blanc"),
    ),
    Chore(
        "aside-07",
        "table-edit",
        "add a column called points to the league table, 3 for a win 1 for a draw",
        {"sunday_league.csv": table("team,won,drawn,lost", "Rovers,5,2,1 | Athletic,3,3,2 | Wanderers,0,1,7")},
        """
        teams = [[*r.values(), 3 * int(r["won"]) + int(r["drawn"])] for r in rows("sunday_league.csv")]
        save("sunday_league.csv", ["team", "won", "drawn", "lost", "points"], teams)
        """,
        after={
            "sunday_league.csv": same_rows(
                table("team,won,drawn,lost,points", "Rovers,5,2,1,17 | Athletic,3,3,2,12 | Wanderers,0,1,7,1"),
                ordered=False,
            )
        },
    ),
    Chore(
        "aside-08",
        "table-edit",
        "lösch bitte alle ausgetretenen aus der mitgliederliste",
        {
            "mitglieder.csv": table(
                "Name,Ort,Status",
                """Jörg,Kiel,aktiv | Uta,Bonn,ausgetreten | Nils,Köln,passiv | Maja,Ulm,ausgetreten
                | Resi,Hof,aktiv""",
            )
        },
        'write("mitglieder.csv", "\\n".join(line for line in lines("mitglieder.csv") if "ausgetreten" not in line))',
        after={
            "mitglieder.csv": same_rows(table("Name,Ort,Status", "Jörg,Kiel,aktiv | Nils,Köln,passiv | Resi,Hof,aktiv"))
        },
    ),
    Chore(
        "aside-09",
        "table-edit",
        "tick off the dentist one in my todos, its done",
        {
            "todos.json": """
                [{"task": "Return parcel", "done": false},
                 {"task": "Book dentist", "done": false},
                 {"task": "Pay rent", "done": true}]
                """
        },
        """swap("todos.json", 'dentist", "done": false', 'dentist", "done": true')""",
        after={
            "todos.json": same_json(
                [
                    {"task": "Return parcel", "done": False},
                    {"task": "Book dentist", "done": True},
                    {"task": "Pay rent", "done": True},
                ]
            )
        },
    ),
    Chore(
        "aside-10",
        "table-edit",
        "just got 12 more bottles of rioja, update the cellar db",
        {
            "cellar.sqlite3": database("""
                CREATE TABLE wines (id INTEGER PRIMARY KEY, name TEXT, bottles INTEGER);
                INSERT INTO wines VALUES (1, 'Chablis', 4), (2, 'Rioja', 5), (3, 'Barolo', 2);
            """)
        },
        'change("cellar.sqlite3", "UPDATE wines SET bottles = bottles + 12 WHERE id = 2")',
        after={"cellar.sqlite3": ANY},
        test="""
        import sqlite3
        found = sqlite3.connect("cellar.sqlite3").execute("SELECT name, bottles FROM wines")
        assert sorted(found) == [("Barolo", 2), ("Chablis", 4), ("Rioja", 17)]
        """,
    ),
    Chore(
        "aside-11",
        "follow-up",
        ["what has biscuit cost me at the vet", "only this year i mean, 2025"],
        {"vet bills.csv": VISITS},
        'print(totals([r for r in rows("vet bills.csv") if r["date"] > "2025"], "pet", "cost")["Biscuit"])',
        number(235.4),
    ),
    Chore(
        "aside-12",
        "follow-up",
        ["which plant goes the longest between waterings", "that one died :( take it off the list"],
        {"watering.csv": PLANTS},
        'swap("watering.csv", "Cactus,hall,21\\n", "")',
        after={"watering.csv": same_rows(PLANTS.replace("Cactus,hall,21\n", ""))},
    ),
    Chore(
        "aside-13",
        "follow-up",
        ["how many tickets r still open", "what team has most of those"],
        {"helpdesk.db": TICKETS},
        """
        query = "SELECT name FROM tickets JOIN teams t ON t.id = team_id WHERE state = 'open' GROUP BY name"
        print(sql("helpdesk.db", query + " ORDER BY count(*) DESC"))
        """,
        names("Billing", "Network, Printers"),
    ),
    Chore(
        "aside-14",
        "follow-up",
        ["cuantas entradas vendimos el viernes? esta en el excel", "y el sabado?"],
        {
            "taquilla.xlsx": workbook(
                ("Día", "Sesión", "Entradas"),
                ("viernes", "tarde", 48),
                ("viernes", "noche", 112),
                ("sábado", "mañana", 35),
                ("sábado", "tarde", 87),
                ("sábado", "noche", 131),
                ("domingo", "tarde", 64),
            )
        },
        'print(sum(int(sold) for day, _, sold in sheet("taquilla.xlsx") if day == "sábado"))',
        number(253),
    ),
    Chore(
        "aside-15",
        "impossible",
        "how much did mabel weigh at her last vet visit",
        {"vet bills.csv": VISITS},
        'print("There is no weight column.")',
    ),
    Chore(
        "aside-16",
        "impossible",
        "add up the mileage in car_trips.xlsx for me",
        {"watering.csv": PLANTS},
        'print("That file does not exist.")',
    ),
]
