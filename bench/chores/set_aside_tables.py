"""Model-written chores, set aside for reporting. Do not read them while tuning."""

from chores.checks import ANY, names, number, same_json, same_rows
from chores.chore import Chore, database, table, workbook

SITTING = table(
    "date,family,hours",
    """2025-09-05,Novak,3.5 | 2025-09-12,Adeyemi,4 | 2025-09-20,Novak,5.25 | 2025-10-03,Brandt,2.5
    | 2025-10-11,Adeyemi,6.5 | 2025-10-18,Novak,4.5 | 2025-10-25,Adeyemi,3.25""",
)
TOOLS = table(
    "tool,lent to,since",
    """Drill,Hamid,2025-04-12 | Ladder,Joyce,2025-06-01 | Sander,Pete,2025-05-19 | Jigsaw,Hamid,2025-07-08
    | Strimmer,Joyce,2025-07-21""",
)
SCHOOL = database("""
    CREATE TABLE instructors (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE exams (id INTEGER PRIMARY KEY, instructor_id INTEGER REFERENCES instructors, day TEXT, result TEXT);
    INSERT INTO instructors VALUES (1, 'Carmel'), (2, 'Idris'), (3, 'Vera');
    INSERT INTO exams VALUES (1, 1, '2025-03-03', 'fail'), (2, 2, '2025-03-04', 'pass'), (3, 1, '2025-03-11', 'pass'),
        (4, 3, '2025-03-12', 'pass'), (5, 1, '2025-03-18', 'fail'), (6, 2, '2025-03-25', 'pass'),
        (7, 1, '2025-04-01', 'fail'), (8, 2, '2025-04-08', 'pass'), (9, 3, '2025-04-09', 'fail');
""")
THERMOSTAT = """
    {"unit": "C",
     "weekday": {"morning": 20, "evening": 21, "night": 17},
     "weekend": {"morning": 19, "evening": 21, "night": 17}}
    """

CHORES = [
    Chore(
        "aside-61",
        "table-question",
        "how much have we payed the plumber so far, its in the renovation costs",
        {
            "Renovation costs v2.csv": table(
                "Date,Trade,Job,Paid",
                """2025-02-03,Plumber,Move pipes,£640.00 | 2025-02-10,Electrician,Rewire,"£2,300.00"
                | 2025-02-24,Plumber,New boiler,"£1,875.50" | 2025-03-04,Tiler,Floor,£910.00
                | 2025-03-12,Plumber,Fit taps,£84.90 | 2025-03-20,Electrician,Lights,£215.00""",
                "\r\n",
            ),
            "paint colours.txt": "sage, chalk\n",
        },
        """
        paid = [r["Paid"] for r in rows("Renovation costs v2.csv") if r["Trade"] == "Plumber"]
        print(sum(float(amount[1:].replace(",", "")) for amount in paid))
        """,
        number(2600.4),
    ),
    Chore(
        "aside-62",
        "table-question",
        "wich gate let the most ppl in over the whole festival? just the name",
        {
            "turnstiles_export.csv": "Lantern Festival admissions,,\nAll gates,,\n,,\n"
            + table(
                "Gate,Day,People",
                """Harbour,Sat,1420 | Meadow,Sat,1180 | Castle,Sat,640 | Harbour,Sun,730 | Meadow,Sun,1265
                | Castle,Sun,1310""",
            )
        },
        'print(totals(csv.DictReader(lines("turnstiles_export.csv")[3:]), "Gate", "People").most_common(1)[0][0])',
        names("Meadow", "Harbour, Castle"),
    ),
    Chore(
        "aside-63",
        "table-question",
        "how many metres of fabric do i need to make all the costumes in the spreadsheet, only need the total",
        {
            "carnival costumes.xlsx": workbook(
                ("Costume", "How many", "Metres each"),
                ("Pirate", 6, 2.5),
                ("Parrot", 4, 1.75),
                ("Mermaid", 3, 3.2),
                ("Crab", 9, 1.5),
            )
        },
        'print(sum(float(count) * float(each) for _, count, each in sheet("carnival costumes.xlsx")[1:]))',
        number(45.1),
    ),
    Chore(
        "aside-64",
        "table-question",
        "which instructer has had the most passes? its in the driving school db, name is enough",
        {"driving_school.db": SCHOOL},
        """
        query = "SELECT name FROM exams JOIN instructors i ON i.id = instructor_id WHERE result = 'pass' GROUP BY name"
        print(sql("driving_school.db", query + " ORDER BY count(*) DESC"))
        """,
        names("Idris", "Carmel, Vera"),
    ),
    Chore(
        "aside-65",
        "table-question",
        "how many fish have i got in the aquarium all together",
        {
            "aquarium.json": """
                {"litres": 180, "fish": [
                  {"species": "neon tetra", "count": 14},
                  {"species": "guppy", "count": 9},
                  {"species": "corydoras", "count": 6},
                  {"species": "angelfish", "count": 2}
                ]}
                """
        },
        'print(sum(one["count"] for one in load("aquarium.json")["fish"]))',
        number(31),
    ),
    Chore(
        "aside-66",
        "table-question",
        "hoeveel liter heb ik in totaal getankt met de camper?",
        {
            "tankbeurten.csv": table(
                "Land;Voertuig;Liter",
                """België;camper;62,4 | Nederland;scooter;5,8 | Italië;camper;71,25 | Nederland;auto;38,0
                | Kroatië;camper;55,1 | België;auto;41,6""",
                "\r\n",
            ).encode("cp1252")
        },
        """
        fills = rows("tankbeurten.csv", "cp1252", delimiter=";")
        print(sum(float(r["Liter"].replace(",", ".")) for r in fills if r["Voertuig"] == "camper"))
        """,
        number(188.75),
    ),
    Chore(
        "aside-67",
        "table-edit",
        "put the pumpkin contest entrys in order, heaviest at the top. same file is fine",
        {
            "pumpkin_contest.csv": table(
                "grower,village,kg", "Edna,Ashby,87.5 | Raj,Holt,112 | Milo,Ashby,9.8 | Sue,Wick,140.2 | Finn,Holt,64"
            )
        },
        """
        entries = sorted(rows("pumpkin_contest.csv"), key=lambda r: -float(r["kg"]))
        save("pumpkin_contest.csv", list(entries[0]), [r.values() for r in entries])
        """,
        after={
            "pumpkin_contest.csv": same_rows(
                table(
                    "grower,village,kg",
                    "Sue,Wick,140.2 | Raj,Holt,112 | Edna,Ashby,87.5 | Finn,Holt,64 | Milo,Ashby,9.8",
                )
            )
        },
    ),
    Chore(
        "aside-68",
        "table-edit",
        "todas as aulas de violão passaram pra sala 5, atualiza o arquivo de horários pfv",
        {
            "horarios.csv": table(
                "aula,dia,sala",
                "violão,segunda,2 | piano,segunda,1 | bateria,terça,2 | violão,quarta,3 | flauta,sexta,4",
            )
        },
        """
        for old in ("violão,segunda,2", "violão,quarta,3"):
            swap("horarios.csv", old, old[:-1] + "5")
        """,
        after={
            "horarios.csv": same_rows(
                table(
                    "aula,dia,sala",
                    "violão,segunda,5 | piano,segunda,1 | bateria,terça,2 | violão,quarta,5 | flauta,sexta,4",
                ),
                ordered=False,
            )
        },
    ),
    Chore(
        "aside-69",
        "table-edit",
        "in the thermostat file make weekend mornings 22 degrees",
        {"thermostat.json": THERMOSTAT},
        'swap("thermostat.json", "19", "22")',
        after={
            "thermostat.json": same_json(
                {
                    "unit": "C",
                    "weekday": {"morning": 20, "evening": 21, "night": 17},
                    "weekend": {"morning": 22, "evening": 21, "night": 17},
                }
            )
        },
    ),
    Chore(
        "aside-70",
        "table-edit",
        "mr lindqvist moved away, delete his parking permit from the database",
        {
            "permits.sqlite": database("""
                CREATE TABLE permits (id INTEGER PRIMARY KEY, holder TEXT, zone TEXT);
                INSERT INTO permits VALUES (1, 'Asha Rao', 'A'), (2, 'Erik Lindqvist', 'B'), (3, 'Moira Lind', 'B'),
                    (4, 'Jude Clarke', 'C');
            """)
        },
        'change("permits.sqlite", "DELETE FROM permits WHERE id = 2")',
        after={"permits.sqlite": ANY},
        test="""
        import sqlite3
        found = sqlite3.connect("permits.sqlite").execute("SELECT holder, zone FROM permits")
        assert sorted(found) == [("Asha Rao", "A"), ("Jude Clarke", "C"), ("Moira Lind", "B")]
        """,
    ),
    Chore(
        "aside-71",
        "follow-up",
        ["how many hours have i babysat for the novaks", "what about the adeyemis"],
        {"babysitting hours.csv": SITTING},
        'print(totals(rows("babysitting hours.csv"), "family", "hours")["Adeyemi"])',
        number(13.75),
    ),
    Chore(
        "aside-72",
        "follow-up",
        ["what tools has hamid got of mine", "write those in ask_back.txt for me, just the tool names one per line"],
        {"lent_tools.csv": TOOLS},
        'write("ask_back.txt", "\\n".join(r["tool"] for r in rows("lent_tools.csv") if r["lent to"] == "Hamid"))',
        after={"ask_back.txt": lambda text: sorted(text.lower().split()) == ["drill", "jigsaw"]},
    ),
    Chore(
        "aside-73",
        "follow-up",
        ["whats the avarage price of the kayaks in the excel file", "and only the used ones?"],
        {
            "kayaks for sale.xlsx": workbook(
                ("Model", "Condition", "Price"),
                ("Otter", "new", 849),
                ("Heron", "used", 320),
                ("Pike", "used", 455),
                ("Tern", "new", 1120),
                ("Grebe", "used", 280),
                ("Loon", "used", 397),
            )
        },
        'print(mean(float(price) for _, state, price in sheet("kayaks for sale.xlsx") if state == "used"))',
        number(363),
    ),
    Chore(
        "aside-74",
        "follow-up",
        ["quante prenotazioni abbiamo in terrazza?", "e quante persone sono in tutto, quelle lì in terrazza?"],
        {
            "prenotazioni.csv": table(
                "cognome,zona,persone",
                """Bruno,terrazza,4 | Greco,sala,2 | Villa,terrazza,7 | Serra,sala,5 | Leone,terrazza,6
                | Testa,giardino,8""",
            )
        },
        'print(totals(rows("prenotazioni.csv"), "zona", "persone")["terrazza"])',
        number(17),
    ),
    Chore(
        "aside-75",
        "impossible",
        "whats joyces phone number, i need my ladder back",
        {"lent_tools.csv": TOOLS},
        'print("There is no phone column.")',
    ),
    Chore(
        "aside-76",
        "impossible",
        "how many ppl are signed up in ski_trip.xlsx",
        {"babysitting hours.csv": SITTING},
        'print("That file does not exist.")',
    ),
]
