"""A small model answers questions about data in SQL, which is held against the question's words."""

import contextlib
import json
import sqlite3

import pytest

from support.program import python_block

RAIN = "station;day;rain\nHill;13.03.2025;4,5\nCoast;14.03.2025;\nHill;14.04.2025;7,0\nCoast;15.04.2025;9,0\n"
QUESTION = "What is the total rain in rain.csv?"
TOTAL = "SELECT SUM(rain) FROM rain;"


@pytest.fixture(autouse=True)
def rain(program):
    program.write({"rain.csv": RAIN})


def takes_the_draft(server, own_query):
    """Play a model whose own query is wrong, and which copies a draft when it gets one."""
    server.respond = lambda body: body["messages"][-1]["content"].partition("only if it needs it:\n")[2] or own_query


def test_the_query_is_shown_as_the_code_that_runs_it(program, server):
    server.add(TOTAL, "It is 20.5.")
    done = program.task(QUESTION)
    assert "CREATE TABLE rain(station TEXT, day DATE, rain REAL);" in server.prompt(0)
    assert done.texts("output").endswith("20.5\n") and done.answer["status"] == "done"
    assert done.events("code")[0]["code"] == 'print(query_files("SELECT SUM(rain) FROM rain", "rain.csv"))'


def test_python_is_taken_too(program, server):
    server.add(python_block('print(sum(r["rain"] or 0 for r in read_table("rain.csv")))'), "It is 20.5.")
    assert program.task(QUESTION).answer["status"] == "done"


def test_a_file_name_and_a_query_stay_text(program, server):
    (program.workspace / "rain.csv").rename(program.workspace / 'it\'s "wet".csv')
    server.add("""SELECT SUM("rain") FROM it_s_wet WHERE rain != '")); print((4 * 11';""", "It is 20.5.")
    assert program.task("What is the total rain?", "--think", "quick").texts("output").endswith("\n20.5\n")


def test_fields_of_nested_records_are_flattened(program, server):
    trips = [{"id": n, "legs": [{"km": 10 * n, "by": {"mode": "bus"}}]} for n in (1, 2)]
    program.write({"trips.json": json.dumps({"trips": trips})})
    server.add("SELECT SUM(km) FROM legs;", "It is 30.")
    assert program.task("How many km are in trips.json?").answer["status"] == "done"


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        ("Which station in rain.csv had the most rain in March?", "WHERE MONTH(built) = 5 GROUP BY owner ORDER BY SUM"),
        ("Average rain per station in rain.csv", "SELECT owner, AVG(size) FROM boats GROUP BY owner;"),
        ("How many rows of rain.csv are above the average?", "COUNT(*) FROM boats WHERE size > (SELECT AVG(size)"),
        ("How many different stations are in rain.csv?", "COUNT(DISTINCT owner)"),
    ],
)
def test_the_example_has_the_shape_of_the_question(program, server, task, shown):
    server.default = "I cannot."
    program.task(task, "--think", "quick")
    assert shown in server.prompt(0)


def test_a_query_at_odds_with_the_question_is_followed_by_a_draft(program, server):
    draft = "SELECT station, SUM(rain) FROM rain GROUP BY station ORDER BY SUM(rain) DESC LIMIT 1;"
    server.add("SELECT station FROM rain ORDER BY rain DESC LIMIT 1;", draft, "Hill, with 11.5.")
    done = program.task("Which station in rain.csv had the most rain?")
    assert draft in server.prompt(1) and done.answer["text"] == "Hill, with 11.5."


def test_rows_are_no_answer_where_one_figure_is_asked_for(program, server):
    hill = "SELECT {} FROM rain WHERE station = 'Hill';"
    server.add(hill.format("rain"), hill.format("SUM(rain)"), "It is 11.5.")
    assert program.task("How much rain fell at Hill? See rain.csv").answer["text"] == "It is 11.5."


@pytest.mark.parametrize("claim", ["It is 1300.", "I saved 20.5 to out.txt."])
def test_a_false_answer_gives_way_to_the_result(program, server, claim):
    server.add(TOTAL, claim)
    answer = program.task(QUESTION).answer
    assert (answer["status"], answer["text"]) == ("done", "Result: 20.5")


def test_if_every_query_is_at_odds_with_it_the_task_fails(program, server):
    server.default = "SELECT MAX(rain) FROM rain;"
    answer = program.task("What is the average rain in rain.csv?").answer
    assert answer["status"] == "failed" and "not to be relied on, gave: 9" in answer["text"]


def test_a_bound_is_kept_as_the_question_words_it(program, server):
    server.add("SELECT COUNT(*) FROM rain WHERE rain > 7;", "There are 2.")
    assert program.task("How many rows of rain.csv have at least 7 of rain?").answer["status"] == "done"


def test_columns_compared_the_wrong_way_round_are_tried_again(program, server):
    program.write({"shelf.csv": "item,stock,minimum\nnut,1,5\nbolt,9,5\n"})
    server.add(*(f"SELECT item FROM shelf WHERE stock {sign} minimum;" for sign in "><"), "The nut is.")
    assert program.task("Which items in shelf.csv are below their minimum?").answer["text"] == "The nut is."


def test_an_answer_without_the_result_gives_way_to_the_result(program, server):
    server.add(TOTAL, "The total is in the output.")
    assert program.task(QUESTION).answer["text"] == "Result: 20.5"


@pytest.mark.parametrize("query", ["SELECT SUM(wind) FROM rain;", TOTAL])
def test_a_column_that_is_not_there_fails_the_task_whatever_stands_in(program, server, query):
    server.default = query
    answer = program.task("What is the total wind in rain.csv?").answer
    assert answer["status"] == "failed" and "no 'wind', only station, day, rain" in answer["text"]


def test_a_value_that_is_not_there_is_named(program, server):
    server.default = "SELECT SUM(rain) FROM rain WHERE station = 'Moor';"
    answer = program.task("What is the total rain at Moor in rain.csv?").answer
    assert answer["status"] == "failed" and "station has no 'Moor', only Hill, Coast" in answer["text"]


def test_a_follow_up_keeps_its_request_and_may_not_guess(program, server):
    server.add(TOTAL, "It is 20.5.", "It is 105.", "SELECT SUM(rain) FROM rain WHERE MONTH(day) = 3;", "It is 4.5.")
    program.task(QUESTION)
    assert program.task("now only for March", "--resume").answer["text"] == "It is 4.5."
    assert "This time instead: only for March" in server.prompt(2)


def test_a_short_question_on_the_same_subject_is_a_follow_up(program, server):
    ranking = "SELECT station FROM rain GROUP BY station ORDER BY SUM(rain)"
    server.add(f"{ranking} DESC LIMIT 1;", "Hill did.", f"{ranking} LIMIT 1;", "Coast did.")
    program.task("Which station in rain.csv had the most rain?")
    assert program.task("which one had the least?", "--resume").answer["text"] == "Coast did."
    assert "ORDER BY SUM(size) ASC" in server.prompt(2)


@pytest.mark.parametrize(
    ("task", "result"),
    [
        ("How much more rain did Hill get than Coast in rain.csv?", "2.5"),
        ("When was the latest reading at Hill in rain.csv?", "2025-04-14"),
        ("What is the total rain in rain.csv, excluding Coast?", "11.5"),
        ("What is the total rain on Mondays in rain.csv?", "7"),
    ],
)
def test_the_draft_of_a_rarer_shape_gives_the_right_result(program, server, task, result):
    takes_the_draft(server, "SELECT COUNT(station) FROM rain;")
    done = program.task(task)
    assert done.answer["status"] == "done" and result in done.answer["text"]


def test_rows_that_nothing_refers_to_are_found(program, server):
    program.write({"authors.csv": "id,name\n1,Al\n2,Bo\n", "books.csv": "id,author_id,title\n1,1,Sea\n"})
    takes_the_draft(server, "SELECT name FROM authors;")
    assert program.task("Which authors in authors.csv have no books in books.csv?").answer["text"].endswith("Bo")


def test_an_average_of_one_row_is_taken_across_its_columns(program, server):
    program.write({"marks.csv": "pupil,test1,test2,test3\nAl,9,1,2\nBo,5,6,7\n"})
    takes_the_draft(server, "SELECT pupil FROM marks ORDER BY test1 DESC LIMIT 1;")
    assert "Bo" in program.task("Which pupil in marks.csv has the highest average?").answer["text"]


def test_units_are_the_quantity_and_not_the_unit_price(program, server):
    program.write({"sold.csv": "buyer,qty,unit_price\nAl,1,90\nBo,7,2\nBo,1,2\n"})
    takes_the_draft(server, "SELECT buyer FROM sold GROUP BY buyer ORDER BY SUM(unit_price) DESC LIMIT 1;")
    assert "Bo" in program.task("Which buyer took the most units in sold.csv?").answer["text"]
    assert "8" in program.task("how many was that", "--resume").answer["text"]


def test_a_measure_that_the_model_works_out_by_itself_is_called_a_guess(program, server):
    program.write({"sold.csv": "item,qty,price\nnut,1,9\nnut,7,2\n"})
    server.default = "SELECT item, SUM(price - qty) FROM sold GROUP BY item;"
    assert "is a guess" in program.task("What is the profit per item in sold.csv?").answer["text"]


BILLS = (
    "client,issued,net,tax,paid\nAcme,2025-01-10,120,70,yes\nBolt,2025-03-02,450,0,no\nAcme,2025-04-02,90,80,no\n"
    "Bolt,2025-07-02,700,10,yes\n"
)


@pytest.mark.parametrize(
    ("task", "result"),
    [
        ("What is the total net in bills.csv in Q1 2025?", "570"),
        ("What is the total net in bills.csv in the second quarter?", "90"),
        ("What is the total net in bills.csv on 2 July?", "700"),
        ("How many bills in bills.csv have a net between 100 and 500?", "2"),
        ("How many bills in bills.csv have no tax?", "1"),
        ("How many bills in bills.csv are over 60 in both net and tax?", "2"),
        ("What is the total net that is unpaid in bills.csv?", "540"),
        ("What is the total net that hasn't been paid in bills.csv?", "540"),
    ],
)
def test_the_draft_has_the_filter_that_the_question_means(program, server, task, result):
    program.write({"bills.csv": BILLS})
    takes_the_draft(server, "SELECT COUNT(*) FROM bills WHERE net IS NULL;")
    answer = program.task(task).answer
    assert (answer["status"], answer["text"]) == ("done", f"Result: {result}")


def test_a_filter_that_the_model_made_up_is_doubted(program, server):
    server.default = "SELECT SUM(rain) FROM rain WHERE station IN ('Hill');"
    assert "looks for 'Hill'" in program.task(QUESTION).answer["text"]


def test_tables_whose_columns_are_named_alike_are_both_shown(program, server):
    with contextlib.closing(sqlite3.connect(program.workspace / "hr.db")) as database:
        database.executescript(
            "CREATE TABLE teams(id, name); INSERT INTO teams VALUES (1, 'Sales'), (2, 'Ops');"
            "CREATE TABLE staff(id, name, team_id, salary); INSERT INTO staff VALUES (1, 'Al', 2, 50), (2, 'Bo', 1, 9);"
        )
    server.default = "I cannot."
    program.task("What is the average salary in the Ops team? See hr.db", "--think", "quick")
    assert "join on staff.team_id = teams.id" in server.prompt(0)


def test_by_and_a_plural_asks_for_no_groups(program, server):
    server.add(TOTAL, "It is 20.5.")
    assert program.task("What is the total rain measured by stations in rain.csv?").answer["status"] == "done"


@pytest.mark.parametrize(
    ("task", "queries"),
    [
        ("What was the humidity at Hill in rain.csv?", ["SELECT rain FROM rain WHERE station = 'Hill';"]),
        (
            "Who inspected Hill in rain.csv?",
            ["SELECT inspector FROM rain;", "SELECT * FROM rain WHERE station = 'Hill';"],
        ),
    ],
)
def test_another_column_does_not_pass_for_the_one_that_is_asked_for(program, server, task, queries):
    server.add(*queries)
    server.default = queries[-1]
    answer = program.task(task).answer
    assert answer["status"] == "failed" and "has no" in answer["text"]


@pytest.mark.parametrize("form", ["[{}] {}: slow", "{}:{}:slow", "- {1} - {0} - slow", "{} [{}] slow"])
def test_the_parts_of_a_program_are_counted_from_its_log(program, server, form):
    lines = [("ERROR", "db"), ("INFO", "web"), ("ERROR", "db")]
    program.write({"app.log": "".join(f"2025-06-01 08:10:00 {form.format(*line)}\n" for line in lines)})
    server.add("SELECT module, COUNT(*) FROM app GROUP BY module;", "Saved.")
    program.task("Count the lines per component in app.log and save the counts to counts.json")
    assert json.loads(program.read("counts.json")) == {"db": 2, "web": 1}


FILMS = "title,year,seen,note,minutes\nDrift,1998,2021-07-15,long drama,150\nRook,2021,2022-01-01,drama at sea,90\n"


@pytest.mark.parametrize(
    ("task", "query", "result"),
    [
        ("Total minutes of drama in films.csv?", "SELECT SUM(minutes) FROM films WHERE note = 'Drama';", "240"),
        (
            "names of the films seen after 2021 in films.csv",
            "SELECT title FROM films WHERE seen > '2021-01-01';",
            "Rook",
        ),
    ],
)
def test_a_comparison_is_mended_to_what_the_question_means(program, server, task, query, result):
    program.write({"films.csv": FILMS})
    server.add(query, "I found it.")
    assert program.task(task).answer["text"] == f"Result: {result}"


def test_the_oldest_thing_is_named_and_not_only_dated(program, server):
    program.write({"films.csv": "title,year\nRook,2021\nDrift,1998\n"})
    server.default = "SELECT MIN(year) FROM films;"
    assert "does not pick" in program.task("What's the oldest movie in films.csv?").answer["text"]


def test_a_bound_that_the_model_made_up_is_not_trusted(program, server):
    program.write({"films.csv": FILMS})
    server.default = "SELECT COUNT(*) FROM films WHERE minutes < 100;"
    assert program.task("How many of the films in films.csv are cartoons?").answer["status"] == "failed"
