"""Model-written conversations that are only for reporting. Do not read them while tuning."""

from chores.checks import GONE, lists, names, number, same_rows
from chores.chore import conversation, table, turn, word_document, workbook

TRIPS = "day,driver,purpose,km"
WEEK_ONE = table(
    TRIPS,
    """Mon,Sana,delivery,42 | Mon,Teo,pickup,18 | Tue,Sana,delivery,37 | Wed,Ulla,repair,64 | Thu,Teo,delivery,29 |
    Fri,Ulla,pickup,23 | Fri,Teo,repair,11""",
)
WEEK_TWO = table(TRIPS, "Mon,Teo,delivery,55 | Tue,Ulla,pickup,16 | Wed,Sana,pickup,12 | Thu,Teo,delivery,31")
BOOKS = table(
    "title,genre,status,lent_to",
    """Dune,scifi,out,Vera | Emma,classic,in, | Solaris,scifi,in, | Ivanhoe,classic,out,Wim | Rebecca,mystery,in, |
    Kindred,scifi,out,Xenia""",
)
MENU = "dish,course,price,sold"
READINGS = "month,gas,power"
SONGS = {f"stuff/{name}": name.encode() for name in ("intro.mp3", "waltz.mp3", "demo.wav")}
SHEETS = {f"stuff/{name}": name.encode() for name in ("budget.ods", "rota.ods", "prices.ods", "miles.ods")}
RECIPES = {
    "NEW soup.txt": "leeks, stock, cream\n",
    "NEW flapjack.txt": "oats, syrup, butter\n",
    "NEW brownie.txt": "cocoa, sugar, walnuts\n",
}
POLICY = """
    # Travel insurance

    ## Baggage
    Lost baggage is covered up to 1,450 euros.

    ## Excess
    You pay the first 85 euros of each claim.

    ## Claims
    Claims are handled by Meridian. Medical emergencies go to Helpline Aurora.

    ## Not covered
    Skiing and diving need an extra policy.
    """
NOTES = {
    "notes/kitchen.txt": "Kitchen\nThe tiles are sage green.\nBirgit is to fit the worktop.\n",
    "notes/bathroom.txt": "Bathroom\nThe bath stays where it is.\nCasper is to replace the shower.\n",
    "notes/garden.txt": "Garden\nThe shed is rotten.\nDario is to mend the fence.\n",
}

CHORES = [
    conversation(
        "aside-talk-1",
        "tables",
        {"week1.csv": WEEK_ONE, "week2.csv": WEEK_TWO},
        turn(
            "how far did we drive for deliveries in week 1",
            "print(totals(rows('week1.csv'), 'purpose', 'km')['delivery'])",
            number(108),
        ),
        turn("what about pickups", "print(totals(rows('week1.csv'), 'purpose', 'km')['pickup'])", number(41)),
        turn("now week 2", "print(totals(rows('week2.csv'), 'purpose', 'km')['pickup'])", number(28)),
        turn(
            "who drove furthest, counting everything in both weeks",
            "print(totals(rows('week1.csv') + rows('week2.csv'), 'driver', 'km').most_common(1)[0][0])",
            names("Teo", "Sana, Ulla"),
        ),
    ),
    conversation(
        "aside-talk-2",
        "tables",
        {"books.csv": BOOKS},
        turn(
            "which of my books are out",
            "print([row['title'] for row in rows('books.csv') if row['status'] == 'out'])",
            names("Dune, Ivanhoe, Kindred", "Emma, Solaris, Rebecca"),
        ),
        turn(
            "rebecca is out too now, i lent it to Wim",
            "swap('books.csv', 'mystery,in,', 'mystery,out,Wim')",
            after={"books.csv": same_rows(BOOKS.replace("mystery,in,", "mystery,out,Wim"))},
        ),
        turn("how many does he have then", "print(read('books.csv').count('Wim'))", number(2)),
        turn(
            "sorry my mistake, it was Vera i gave it to",
            "swap('books.csv', 'mystery,out,Wim', 'mystery,out,Vera')",
            after={"books.csv": same_rows(BOOKS.replace("mystery,in,", "mystery,out,Vera"))},
        ),
    ),
    conversation(
        "aside-talk-3",
        "tables",
        {
            "menu.csv": table(
                MENU, "soup,starter,6.00,31 | risotto,main,14.00,22 | pie,main,12.50,8 | flan,sweet,5.00,4"
            )
        },
        turn(
            "what sold badly, say less than 10",
            "print([row['dish'] for row in rows('menu.csv') if int(row['sold']) < 10])",
            names("pie, flan", "soup, risotto"),
        ),
        turn(
            "save those rows as slow.csv",
            "save('slow.csv', lines('menu.csv')[0].split(','), "
            "[row.values() for row in rows('menu.csv') if int(row['sold']) < 10])",
            after={"slow.csv": same_rows(table(MENU, "pie,main,12.5,8 | flan,sweet,5,4"), ordered=False)},
        ),
        turn(
            "on the menu make the mains 1.50 dearer and drop the flan",
            "swap('menu.csv', '14.00', '15.50'); swap('menu.csv', '12.50', '14.00'); "
            "swap('menu.csv', 'flan,sweet,5.00,4\\n', '')",
            after={"menu.csv": same_rows(table(MENU, "soup,starter,6,31 | risotto,main,15.5,22 | pie,main,14,8"))},
        ),
        turn(
            "what would the takings be at these prices, same numbers sold",
            "print(sum(int(row['sold']) * float(row['price']) for row in rows('menu.csv')))",
            number(639),
        ),
    ),
    conversation(
        "aside-talk-4",
        "tables",
        {
            "plots.csv": table("gardener,field", "Edda,north | Finn,south | Greta,north | Hugo,south | Ines,south"),
            "harvest.csv": table("gardener,kg", "Edda,17 | Finn,26 | Hugo,9 | Edda,21 | Finn,14"),
        },
        turn("total harvest so far?", "print(sum(int(row['kg']) for row in rows('harvest.csv')))", number(87)),
        turn(
            "only the south field",
            "picked = totals(rows('harvest.csv'), 'gardener', 'kg')\n"
            "print(sum(picked[row['gardener']] for row in rows('plots.csv') if row['field'] == 'south'))",
            number(49),
        ),
        turn("nice, not bad at all", "print('Glad to hear it.')", kind="talk"),
        turn(
            "who hasnt picked anything yet",
            "print([row['gardener'] for row in rows('plots.csv') if row['gardener'] not in read('harvest.csv')])",
            names("Greta, Ines", "Edda, Finn, Hugo"),
        ),
    ),
    conversation(
        "aside-talk-5",
        "tables",
        {
            "bookings.xlsx": workbook(
                ("room", "guest", "nights", "per_night"),
                ("Attic", "Joris", 9, 45),
                ("Loft", "Kira", 4, 110),
                ("Cabin", "Lasse", 5, 70),
                ("Loft", "Mona", 3, 95),
                ("Cabin", "Nils", 2, 80),
            )
        },
        turn(
            "which room was booked for the most nights",
            "records = [dict(zip(sheet('bookings.xlsx')[0], row)) for row in sheet('bookings.xlsx')[1:]]\n"
            "print(totals(records, 'room', 'nights').most_common(1)[0][0])",
            names("Attic", "Loft, Cabin"),
        ),
        turn(
            "hm no, i want the one that earned most",
            "earned = Counter()\nfor room, _, nights, price in sheet('bookings.xlsx')[1:]:\n"
            "    earned[room] += float(nights) * float(price)\nprint(earned.most_common(1)[0][0])",
            names("Loft", "Attic, Cabin"),
        ),
        turn(
            "what did the cabin bring in and over how many nights",
            "own = [(float(row[2]), float(row[3])) for row in sheet('bookings.xlsx') if row[0] == 'Cabin']\n"
            "print(sum(nights * price for nights, price in own), sum(nights for nights, _ in own))",
            number(510, 7),
        ),
        turn("whats the average review score", "print('The sheet has no reviews.')", kind="missing"),
    ),
    conversation(
        "aside-talk-6",
        "tables",
        {"meter.csv": table(READINGS, "Jan,130,88 | Feb,1120,97 | Mar,94,135 | Apr,60,71")},
        turn("whats my average gas use", "print(mean(int(row['gas']) for row in rows('meter.csv')))", number(351)),
        turn(
            "thats way off. feb gas should be 112",
            "swap('meter.csv', '1120', '112')",
            after={"meter.csv": same_rows(table(READINGS, "Jan,130,88 | Feb,112,97 | Mar,94,135 | Apr,60,71"))},
        ),
        turn(
            "and the average with that fixed", "print(mean(int(row['gas']) for row in rows('meter.csv')))", number(99)
        ),
        turn(
            "can you add a column named both, gas plus power",
            "save('meter.csv', ['month', 'gas', 'power', 'both'], "
            "[[*row.values(), int(row['gas']) + int(row['power'])] for row in rows('meter.csv')])",
            after={
                "meter.csv": same_rows(
                    table(f"{READINGS},both", "Jan,130,88,218 | Feb,112,97,209 | Mar,94,135,229 | Apr,60,71,131")
                )
            },
        ),
        turn("whats the highest it got", "print(max(int(row['both']) for row in rows('meter.csv')))", number(229)),
    ),
    conversation(
        "aside-talk-7",
        "folders",
        {**SONGS, **SHEETS, "stuff/readme.txt": "odds and ends\n"},
        turn("how many ods files have i got in stuff", "print(len(list(Path('stuff').glob('*.ods'))))", number(4)),
        turn(
            "stick them in a new folder sheets, beside stuff not inside it",
            "for path in list(Path('stuff').glob('*.ods')): move(path, f'sheets/{path.name}')",
            after={
                **dict.fromkeys(SHEETS, GONE),
                **{name.replace("stuff", "sheets"): data for name, data in SHEETS.items()},
            },
        ),
        turn(
            "same for the audio, into music",
            "for path in list(Path('stuff').glob('*.[mw]*')): move(path, f'music/{path.name}')",
            after={
                **dict.fromkeys(SONGS, GONE),
                **{name.replace("stuff", "music"): data for name, data in SONGS.items()},
            },
        ),
        turn("anything still in stuff?", "print(os.listdir('stuff'))", names("readme", "intro, waltz, demo, rota")),
    ),
    conversation(
        "aside-talk-8",
        "folders",
        RECIPES,
        turn(
            "get rid of the NEW at the start of these file names, the space too",
            "for name in os.listdir(): move(name, name[4:])",
            after={**dict.fromkeys(RECIPES, GONE), **{name[4:]: text for name, text in RECIPES.items()}},
        ),
        turn(
            "which one has leeks in it",
            "print([name for name in os.listdir() if 'leeks' in read(name)])",
            names("soup", "flapjack, brownie"),
        ),
        turn(
            "move the rest into a folder called baking",
            "for name in ('flapjack.txt', 'brownie.txt'): move(name, f'baking/{name}')",
            after={
                "flapjack.txt": GONE,
                "brownie.txt": GONE,
                "baking/flapjack.txt": RECIPES["NEW flapjack.txt"],
                "baking/brownie.txt": RECIPES["NEW brownie.txt"],
            },
        ),
    ),
    conversation(
        "aside-talk-9",
        "documents",
        {
            "policy.md": POLICY,
            "renewal.docx": word_document(
                "Dear customer,", "On renewal your excess becomes 140 euros a claim.", "Your cover does not change."
            ),
        },
        turn(
            "how much do i get at most if my suitcase is lost",
            "print(re.search(r'up to (\\S+)', read('policy.md'))[1])",
            number(1450),
        ),
        turn(
            "who do i claim with",
            "print(re.search(r'handled by (\\w+)', read('policy.md'))[1])",
            names("Meridian", "skiing"),
        ),
        turn("what does the renewal say the excess will be", "print(paragraphs('renewal.docx')[1])", number(140)),
        turn(
            "how much has it gone up from the policy",
            "new, old = paragraphs('renewal.docx')[1], read('policy.md')\n"
            "print(int(re.search(r'\\d+', new)[0]) - int(re.search(r'first (\\d+)', old)[1]))",
            number(55),
        ),
    ),
    conversation(
        "aside-talk-10",
        "documents",
        NOTES,
        turn("whos doing the shower again", "print(lines('notes/bathroom.txt')[2])", names("Casper", "Birgit, Dario")),
        turn("the fence?", "print(lines('notes/garden.txt')[2])", names("Dario", "Birgit, Casper")),
        turn(
            "he dropped out, Birgit is taking it over. update the note",
            "swap('notes/garden.txt', 'Dario', 'Birgit')",
            after={"notes/garden.txt": NOTES["notes/garden.txt"].replace("Dario", "Birgit")},
        ),
        turn(
            "copy the who does what lines from every note into work.txt",
            "write('work.txt', '\\n'.join(lines(path)[2] for path in Path('notes').iterdir()))",
            after={"work.txt": lists("worktop, shower, fence, Birgit, Casper", "Dario, tiles, shed")},
        ),
    ),
]
