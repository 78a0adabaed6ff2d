"""Model-written conversations, worded as people type. Each message is judged."""

from chores.checks import GONE, lists, names, number, same_rows
from chores.chore import conversation, table, turn, word_document, workbook

SPENDING = "date,shop,category,amount"
MARCH = table(
    SPENDING,
    """2026-03-02,Lidl,groceries,41.20 | 2026-03-04,Shell,fuel,58.00 | 2026-03-07,Tesco,groceries,23.75 |
    2026-03-11,Odeon,fun,19.00 | 2026-03-15,Lidl,groceries,36.10 | 2026-03-21,Shell,fuel,61.50 |
    2026-03-26,Boots,health,8.45 | 2026-03-29,Tesco,groceries,52.30""",
)
APRIL = table(
    SPENDING,
    """2026-04-01,Lidl,groceries,29.90 | 2026-04-06,Esso,fuel,47.25 | 2026-04-10,Tesco,groceries,66.40 |
    2026-04-18,Odeon,fun,24.00 | 2026-04-23,Lidl,groceries,33.15 | 2026-04-27,Boots,health,12.80""",
)
GUESTS = table(
    "name,side,rsvp,meal",
    """Anouk,bride,yes,fish | Bertil,groom,no, | Chidi,groom,yes,veg | Dagny,bride,, | Emeka,groom,yes,beef |
    Freya,bride,yes,veg | Goran,groom,, | Hana,bride,yes,fish""",
)
GUESTS_AFTER = GUESTS.replace("Dagny,bride,,", "Dagny,bride,yes,veg")
STOCK = "item,shelf,qty,price"
MEMBERS = "member,team,joined"
MARKS = "pupil,maths,science"
PHOTOS = {f"inbox/{name}": name.encode() for name in ("beach.jpg", "cake.jpg", "dog.png")}
PAPERS = {f"inbox/{name}": name.encode() for name in ("ticket.pdf", "warranty.pdf")}
SCANS = {f"Scan {n}.txt": text for n, text in enumerate(("gas bill\n", "dentist reminder\n", "water bill\n"), 1)}
LEASE = """
    # Lease of Flat 2, Alder Road

    ## Rent
    The rent is 875 pounds a month, paid by standing order.

    ## Deposit
    The tenant pays a deposit of 1,310 pounds, which is held by Safehold.

    ## Repairs
    Report faults to the caretaker, Mr Okafor. The landlord, Mrs Lindqvist, pays for the boiler.

    ## Leaving
    Either side may end the lease with 60 days of written notice.
    """
MINUTES = {
    "minutes/january.txt": "Choir committee, January\nThe hall now costs 45 an evening.\nPetra will order folders.\n",
    "minutes/february.txt": "Choir committee, February\nThe concert is at St Olave.\nYusuf will book a pianist.\n",
    "minutes/march.txt": "Choir committee, March\nTickets will be 14 each.\nMarit will print the posters.\n",
}

CHORES = [
    conversation(
        "monthly-spending",
        "tables",
        {"march.csv": MARCH, "april.csv": APRIL},
        turn(
            "how much went on groceries in march",
            "print(totals(rows('march.csv'), 'category', 'amount')['groceries'])",
            number(153.35),
        ),
        turn("and fuel?", "print(totals(rows('march.csv'), 'category', 'amount')['fuel'])", number(119.5)),
        turn("same for april", "print(totals(rows('april.csv'), 'category', 'amount')['fuel'])", number(47.25)),
        turn(
            "ok which shop got the most of my money over both months",
            "print(totals(rows('march.csv') + rows('april.csv'), 'shop', 'amount').most_common(1)[0][0])",
            names("Tesco", "Lidl, Shell, Esso, Odeon, Boots"),
        ),
    ),
    conversation(
        "wedding-guests",
        "tables",
        {"guests.csv": GUESTS},
        turn(
            "who hasnt replied yet",
            "print([row['name'] for row in rows('guests.csv') if not row['rsvp']])",
            names("Dagny, Goran", "Anouk, Bertil, Chidi, Emeka, Freya, Hana"),
        ),
        turn(
            "dagny just texted, shes a yes and wants veg",
            "swap('guests.csv', 'Dagny,bride,,', 'Dagny,bride,yes,veg')",
            after={"guests.csv": same_rows(GUESTS_AFTER)},
        ),
        turn("so how many veg meals now", "print([row['meal'] for row in rows('guests.csv')].count('veg'))", number(3)),
        turn(
            "oh wait no she said fish. change it",
            "swap('guests.csv', 'Dagny,bride,yes,veg', 'Dagny,bride,yes,fish')",
            after={"guests.csv": same_rows(GUESTS.replace("Dagny,bride,,", "Dagny,bride,yes,fish"))},
        ),
    ),
    conversation(
        "shop-stock",
        "tables",
        {"stock.csv": table(STOCK, "twine,A,14,2.50 | trowel,B,3,8.00 | gloves,A,0,6.00 | hose,C,2,20.00")},
        turn(
            "whats running low, like under 5",
            "print([row['item'] for row in rows('stock.csv') if int(row['qty']) < 5])",
            names("trowel, gloves, hose", "twine"),
        ),
        turn(
            "put those rows in reorder.csv",
            "save('reorder.csv', lines('stock.csv')[0].split(','), "
            "[row.values() for row in rows('stock.csv') if int(row['qty']) < 5])",
            after={
                "reorder.csv": same_rows(table(STOCK, "trowel,B,3,8 | gloves,A,0,6 | hose,C,2,20"), ordered=False),
            },
        ),
        turn(
            "in the stock file put shelf A prices up 10% and take the hose out, we dont sell it anymore",
            "swap('stock.csv', '2.50', '2.75'); swap('stock.csv', '6.00', '6.60'); "
            "swap('stock.csv', 'hose,C,2,20.00\\n', '')",
            after={"stock.csv": same_rows(table(STOCK, "twine,A,14,2.75 | trowel,B,3,8 | gloves,A,0,6.6"))},
        ),
        turn(
            "whats all the stock worth now",
            "print(sum(int(row['qty']) * float(row['price']) for row in rows('stock.csv')))",
            number(62.5),
        ),
    ),
    conversation(
        "club-dues",
        "tables",
        {
            "members.csv": table(
                MEMBERS, "Ilse,red,2021 | Jomo,blue,2024 | Kaito,red,2025 | Lena,blue,2019 | Milo,red,2023"
            ),
            "payments.csv": table("member,paid", "Ilse,40 | Jomo,25 | Ilse,15 | Milo,30 | Jomo,12"),
        },
        turn("how much have we collected", "print(sum(int(row['paid']) for row in rows('payments.csv')))", number(122)),
        turn(
            "just from the red team",
            "paid = totals(rows('payments.csv'), 'member', 'paid')\n"
            "print(sum(paid[row['member']] for row in rows('members.csv') if row['team'] == 'red'))",
            number(85),
        ),
        turn("great thanks", "print('You are welcome.')", kind="talk"),
        turn(
            "is there anyone who hasnt paid at all",
            "print([row['member'] for row in rows('members.csv') if row['member'] not in read('payments.csv')])",
            names("Kaito, Lena", "Ilse, Jomo, Milo"),
        ),
    ),
    conversation(
        "hours-workbook",
        "tables",
        {
            "hours.xlsx": workbook(
                ("client", "job", "hours", "rate"),
                ("Nordby", "logo", 6, 50),
                ("Quill", "website", 11, 60),
                ("Nordby", "flyer", 3.5, 40),
                ("Ravel", "menu", 16, 30),
                ("Quill", "fixes", 2, 60),
            )
        },
        turn(
            "whos my biggest client by hours",
            "records = [dict(zip(sheet('hours.xlsx')[0], row)) for row in sheet('hours.xlsx')[1:]]\n"
            "print(totals(records, 'client', 'hours').most_common(1)[0][0])",
            names("Ravel", "Nordby, Quill"),
        ),
        turn(
            "no i meant by money",
            "earned = Counter()\nfor client, _, hours, rate in sheet('hours.xlsx')[1:]:\n"
            "    earned[client] += float(hours) * float(rate)\nprint(earned.most_common(1)[0][0])",
            names("Quill", "Nordby, Ravel"),
        ),
        turn(
            "what do i bill nordby, and how many hours was that",
            "own = [(float(row[2]), float(row[3])) for row in sheet('hours.xlsx') if row[0] == 'Nordby']\n"
            "print(sum(hours * rate for hours, rate in own), sum(hours for hours, _ in own))",
            number(440, 9.5),
        ),
        turn("which of the jobs are overdue", "print('The sheet has no due dates.')", kind="missing"),
    ),
    conversation(
        "class-marks",
        "tables",
        {"marks.csv": table(MARKS, "Noor,72,64 | Otto,48,91 | Pia,85,77 | Rafa,59,40")},
        turn("average maths mark?", "print(mean(int(row['maths']) for row in rows('marks.csv')))", number(66)),
        turn(
            "otto's maths should be 84, i typed it backwards",
            "swap('marks.csv', 'Otto,48', 'Otto,84')",
            after={"marks.csv": same_rows(table(MARKS, "Noor,72,64 | Otto,84,91 | Pia,85,77 | Rafa,59,40"))},
        ),
        turn("whats the average now", "print(mean(int(row['maths']) for row in rows('marks.csv')))", number(75)),
        turn(
            "add a column called total with both marks added up",
            "save('marks.csv', ['pupil', 'maths', 'science', 'total'], "
            "[[*row.values(), int(row['maths']) + int(row['science'])] for row in rows('marks.csv')])",
            after={
                "marks.csv": same_rows(
                    table(f"{MARKS},total", "Noor,72,64,136 | Otto,84,91,175 | Pia,85,77,162 | Rafa,59,40,99")
                )
            },
        ),
        turn(
            "who came bottom",
            "print(min(rows('marks.csv'), key=lambda row: int(row['total']))['pupil'])",
            names("Rafa", "Noor, Otto, Pia"),
        ),
    ),
    conversation(
        "tidy-inbox",
        "folders",
        {**PHOTOS, **PAPERS, "inbox/todo.txt": "call the bank\n"},
        turn("how many pdfs are in inbox", "print(len(list(Path('inbox').glob('*.pdf'))))", number(2)),
        turn(
            "move them to a folder called papers, next to inbox",
            "for path in list(Path('inbox').glob('*.pdf')): move(path, f'papers/{path.name}')",
            after={
                **dict.fromkeys(PAPERS, GONE),
                **{name.replace("inbox", "papers"): data for name, data in PAPERS.items()},
            },
        ),
        turn(
            "and the pictures to photos",
            "for path in list(Path('inbox').glob('*.[jp][pn]g')): move(path, f'photos/{path.name}')",
            after={
                **dict.fromkeys(PHOTOS, GONE),
                **{name.replace("inbox", "photos"): data for name, data in PHOTOS.items()},
            },
        ),
        turn("whats left in inbox", "print(os.listdir('inbox'))", names("todo", "beach, cake, dog, ticket, warranty")),
    ),
    conversation(
        "rename-scans",
        "folders",
        SCANS,
        turn(
            "rename the scans so theyre like scan_1.txt, no capitals no spaces",
            "for name in os.listdir(): move(name, name.lower().replace(' ', '_'))",
            after={**dict.fromkeys(SCANS, GONE), **{f"scan_{name[5:]}": text for name, text in SCANS.items()}},
        ),
        turn(
            "which one is about the dentist",
            "print([name for name in os.listdir() if 'dentist' in read(name)])",
            names("scan_2", "scan_3"),
        ),
        turn(
            "the other two are bills, put them in a bills folder",
            "for name in ('scan_1.txt', 'scan_3.txt'): move(name, f'bills/{name}')",
            after={
                "scan_1.txt": GONE,
                "scan_3.txt": GONE,
                "bills/scan_1.txt": "gas bill",
                "bills/scan_3.txt": "water bill",
            },
        ),
    ),
    conversation(
        "flat-lease",
        "documents",
        {
            "lease.md": LEASE,
            "letter.docx": word_document(
                "Dear tenant,", "From July the monthly rent will be 910 pounds.", "All other terms stay the same."
            ),
        },
        turn("how much was my deposit", "print(re.search(r'deposit of (\\S+)', read('lease.md'))[1])", number(1310)),
        turn("who has it", "print(re.search(r'held by (\\w+)', read('lease.md'))[1])", names("Safehold", "Okafor")),
        turn("theres a letter too, whats the new rent in that", "print(paragraphs('letter.docx')[1])", number(910)),
        turn(
            "so how much more a month is that than in the lease",
            "new, old = paragraphs('letter.docx')[1], read('lease.md')\n"
            "print(int(re.search(r'\\d+', new)[0]) - int(re.search(r'rent is (\\d+)', old)[1]))",
            number(35),
        ),
    ),
    conversation(
        "choir-minutes",
        "documents",
        MINUTES,
        turn(
            "who was going to sort out the pianist",
            "print(lines('minutes/february.txt')[2])",
            names("Yusuf", "Petra, Marit"),
        ),
        turn("and the posters", "print(lines('minutes/march.txt')[2])", names("Marit", "Petra, Yusuf")),
        turn(
            "actually its Petra doing those now, fix the minutes",
            "swap('minutes/march.txt', 'Marit', 'Petra')",
            after={"minutes/march.txt": MINUTES["minutes/march.txt"].replace("Marit", "Petra")},
        ),
        turn(
            "make a jobs.txt with the lines from all the minutes that say who will do what",
            "write('jobs.txt', '\\n'.join(lines(path)[2] for path in Path('minutes').iterdir()))",
            after={"jobs.txt": lists("folders, pianist, posters, Petra, Yusuf", "Marit, hall, Olave")},
        ),
    ),
]
