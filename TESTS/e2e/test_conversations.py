"""Loose messages in a row, with default settings: the thread, the files in focus, the account, and several parts."""

import pytest

from support.model import last_asked, plays, replies_asked, shown_to_coder, sql_block, states
from support.program import python_block

BANK = """\
date,description,amount
2025-01-02,Rent,-850.00
2025-01-09,Tesco,-40.50
2025-01-28,Salary,2000.00
2025-02-02,Rent,-850.00
2025-02-11,Aldi,-120.25
"""
BUDGET = "category,monthly_budget\ngroceries,100\nrent,900\n"
MONEY = {"bank_export.csv": BANK, "budget.csv": BUDGET}
BY_MONTH = "SELECT strftime('%Y-%m', date) AS month, {}SUM(amount) AS spent FROM bank_export {} GROUP BY month"
NETTED, SPENT = BY_MONTH.format("", ""), BY_MONTH.format("-", "WHERE amount < 0")
GROCERIES = BY_MONTH.format("-", "WHERE description IN ('Tesco', 'Aldi')")
OVER_BUDGET = f"{GROCERIES} HAVING spent > (SELECT monthly_budget FROM budget WHERE category = 'groceries')"
CLUB = "name,town,fee\nKim,Oslo,40\nAl,Rome,25\nBo,Oslo,10\n"
PARTS = {"add milk to list.txt": "change", "sort list.txt": "change", "count the lines of list.txt": "answer"}
ADD, COUNT = "append_line('list.txt', 'milk')", "print(len(read_text('list.txt').split()))"
SORT = "Path('list.txt').write_text(''.join(sorted(read_text('list.txt').splitlines(True))))"


def queries(server, sql, kind="answer", **intent):
    plays(server, kind, sql_block(sql), **{"subject": "table", **intent})


def cells(answer):
    return [line.split() for line in answer["text"].split("\n")]


def test_corrections_and_follow_ups_edit_the_last_query_and_thanks_does_not_end_the_topic(program, server, chat):
    program.write(MONEY)
    queries(server, NETTED)
    assert "4 negative, 1 positive" in chat.say("how much did i spend each month?")["account"]

    queries(server, SPENT)
    corrected = chat.say("that cant be right, dont count my salary")
    assert cells(corrected) == [["month", "spent"], ["2025-01", "890.50"], ["2025-02", "970.25"]]
    assert NETTED in shown_to_coder(server) and "how much did i spend each month?" in shown_to_coder(server)

    states(server, "talk")
    server.respond = lambda body: None if body.is_side else "You are welcome."
    assert chat.say("thanks")["text"] == "You are welcome." and "970.25" in server.prompt()

    queries(server, GROCERIES)
    assert cells(chat.say("and just groceries? thats tesco and aldi"))[2] == ["2025-02", "120.25"]
    assert SPENT in shown_to_coder(server) and "how much did i spend each month?" in shown_to_coder(server)

    queries(server, OVER_BUDGET)
    over = chat.say("which of those months went over the groceries line in budget.csv?")
    assert cells(over)[1:] == [["2025-02", "120.25"]] and over["checked"] == "agreed"
    assert "Table bank_export" in shown_to_coder(server) and "Table budget" in shown_to_coder(server)

    queries(server, GROCERIES, "change", subject="chart")
    assert "chart.svg" in chat.say("make me a bar chart of the groceries")["text"]
    assert "2025-02" in program.read("chart.svg") and program.files().keys() == {*MONEY, "chart.svg"}


def test_the_thread_outlasts_the_process_and_it_means_the_file_that_was_made(program, server):
    program.write({"old.csv": CLUB})
    plays(server, "change", "copy_files('old.csv', 'new.csv')", subject="files")
    program.task("copy old.csv to new.csv")
    queries(server, "CREATE TABLE new AS SELECT * FROM new ORDER BY name", "change")
    assert program.task("now sort it", "--resume").answer["status"] == "done"
    assert "Table new:" in shown_to_coder(server) and "Table old:" not in shown_to_coder(server)
    assert program.files() == {"old.csv": CLUB, "new.csv": "name,town,fee\nAl,Rome,25\nBo,Oslo,10\nKim,Oslo,40\n"}


def test_a_new_topic_leaves_the_old_requests_out(program, server, chat):
    program.write({**MONEY, "list.txt": "tea\neggs\n"})
    queries(server, SPENT)
    chat.say("what went out by month, in bank_export.csv?")
    plays(server, "answer", COUNT, labels=["count"])
    assert chat.say("how many are in list.txt?")["text"] == "2" and "what went out" not in shown_to_coder(server)


@pytest.mark.parametrize("taken_for", ["answer", "talk"])
def test_a_correction_at_an_approval_can_change_the_files(program, server, taken_for):
    program.write(MONEY)
    correction = "no, my spending is in bank_export.csv"
    wrong = sql_block("SELECT SUM(monthly_budget) FROM budget")
    plays(server, "answer", wrong, sql_block(SPENT), subject="table", kinds={correction: taken_for})
    done = program.type("how much do i spend? see budget.csv", correction, "y", flags=["--json"])
    assert "970.25" in done.answer["text"] and "bank_export.csv" in done.answer["account"]
    assert "Table bank_export" in shown_to_coder(server) and "how much do i spend?" in shown_to_coder(server)


def test_a_search_of_documents_uses_the_thread(program, server, chat):
    washer = "# Washer\n\nThe washer was fitted by Brightway.\n\nIts warranty runs for 5 years.\n"
    program.write({"washer.md": washer, "boiler.md": "# Boiler\n\nIts warranty runs for 2 years.\n"})
    states(server, "answer", subject="text", labels=["fact"])
    server.add("Brightway fitted it.", "5 years.")
    assert "Source: washer.md" in chat.say("who fitted the washer?")["text"]
    states(server, "answer", subject="text", labels=["fact"])
    assert "Source: washer.md" in chat.say("how long is its warranty?")["text"]


def test_every_table_of_a_small_folder_is_in_reach_with_the_facts_that_decide_its_reading(program, server, chat):
    program.write(MONEY)
    queries(server, "SELECT COUNT(*) FROM bank_export")
    chat.say("how much do i spend?")
    assert all(fact in shown_to_coder(server) for fact in ("4 negative, 1 positive", "'groceries', 'rent'"))
    queries(server, "SELECT COUNT(*) FROM budget")
    assert chat.say("how many kinds of spending are planned for?")["text"] == "2"


def test_sql_edits_keep_the_files_bytes_and_say_what_changed(program, server, chat):
    (program.workspace / "club.csv").write_bytes(b'\xef\xbb\xbfname;fee\r\n"Kim";40,50\r\nAl;25,00\r\n')
    steps = [
        ("al pays 30 now", "UPDATE club SET fee = 30 WHERE name = 'Al'", "1 of 2 rows"),
        ("add bo, 5", "INSERT INTO club VALUES ('Bo', 5)", "1 row"),
        ("al has left", "DELETE FROM club WHERE name = 'Al'", "1 of 3 rows"),
    ]
    for message, sql, counted in steps:
        queries(server, sql, "change", asked=True, checks=[f"edit_files({sql!r}, 'club.csv')"])
        answer = chat.say(message)
        assert (answer["status"], answer["checked"]) == ("done", "agreed") and "club.csv" in answer["text"]
        assert counted in answer["account"]
    assert (program.workspace / "club.csv").read_bytes() == b'\xef\xbb\xbfname;fee\r\n"Kim";40,50\r\nBo;5,00\r\n'
    queries(server, 'CREATE TABLE "names.csv" AS SELECT name FROM club', "change")
    assert "names.csv" in chat.say("save the names as names.csv")["text"]
    assert program.read("names.csv").split() == ["name", "Kim", "Bo"]


def test_a_folder_is_searched_for_equal_contents_and_tidied(program, server, chat):
    program.write({"a.jpg": "one", "copy of b.txt": "two", "b.txt": "two", "c.txt": "six"})
    plays(server, "answer", "print(find_duplicates('.'))", subject="files")
    found = chat.say("any duplicates in here?")["text"]
    assert "copy of b.txt" in found and "c.txt" not in found
    plays(server, "change", "sort_by_type('.')", subject="files")
    assert chat.say("tidy this mess into folders by type")["text"].startswith("Moved")
    folders = {name.rpartition("/")[2]: name.rpartition("/")[0] for name in program.files()}
    assert all(folders.values()) and folders["a.jpg"] != folders["b.txt"] == folders["c.txt"]


def test_the_program_gives_the_account_and_the_model_no_closing_sentence(either_size, program, server):
    program.write(MONEY)
    total = "print(query_files('SELECT SUM(amount) FROM bank_export', 'bank_export.csv'))"
    plays(server, "answer", total, subject="table", words="You spent $1,000.")
    done = program.run("-p", "total of bank_export.csv?", "--yolo")
    assert (done.status, done.stdout) == (0, "139.25\n") and "$1,000" not in done.output
    assert "sum of amount in bank_export.csv, 5 of 5 rows" in done.stderr


def test_a_long_result_is_cut_to_a_screen_and_checks_are_folded_unless_verbose(program, server):
    program.write({"n.csv": "n,square\n" + "".join(f"{n},{n * n}\n" for n in range(300))})
    check = sql_block("SELECT n, n * n AS checking FROM n")
    plays(server, "answer", sql_block("SELECT * FROM n"), checks=[check, check], subject="table")
    quiet, _, verbose = program.type("list them", "/verbose", "list them", flags=["--yolo"]).stdout.partition("Verbose")
    assert quiet.count("841") == 1 and "270 more rows" in quiet and "89401" not in quiet
    assert "AS checking" not in quiet and "AS checking" in verbose


def test_what_the_user_said_in_talk_reaches_talk_and_code(program, server, chat):
    program.write({"club.csv": CLUB})
    states(server, "talk")
    server.add("Hello, Kim.", "You are Kim.")
    chat.say("hi, my name is Kim and i live in Oslo")
    assert chat.say("remember my name?")["text"] == "You are Kim." and "my name is Kim" in shown_to_coder(server)
    queries(server, "SELECT fee FROM club WHERE name = 'Kim'")
    assert chat.say("what is my fee?")["text"] == "40" and "my name is Kim" in shown_to_coder(server)


def test_each_part_of_a_message_is_a_step_of_the_thread(either_size, program, server, chat):
    program.write({"list.txt": "tea\neggs\n"})
    plays(server, "change", ADD, SORT, COUNT, subject="text", parts=PARTS, kinds=PARTS, labels=["count"])
    answer = chat.say("add milk to list.txt, sort it and count the lines")
    assert answer["status"] == "done" and answer["text"].endswith("3. count the lines of list.txt\n3")
    assert program.read("list.txt") == "eggs\nmilk\ntea\n" and "sort list.txt" in shown_to_coder(server)


def test_the_answer_names_each_part_that_was_not_done(program, server, chat):
    program.write({"list.txt": "tea\neggs\n"})
    plays(server, "change", ADD, "1 / 0", subject="text", parts=PARTS, kinds=PARTS)
    answer = chat.say("add milk to list.txt, sort it and count the lines")
    assert answer["status"] == "failed" and program.read("list.txt") == "tea\neggs\nmilk\n"
    assert "2. Not done: sort list.txt" in answer["text"] and "3. Not done: count the lines" in answer["text"]


def test_a_part_that_asks_pauses_the_rest_and_the_choice_goes_on_with_them(program, server, chat):
    program.write({"club.csv": CLUB})
    parts = ["who pays most?", "how many are there?"]
    first, *others = (sql_block(f"SELECT name FROM club WHERE fee = {fee}") for fee in (10, 25, 40))
    plays(server, "answer", first, sql_block("SELECT COUNT(*) FROM club"), checks=others, subject="table", parts=parts)
    asking = chat.say("who pays most, and how many are there?")
    assert asking["status"] == "paused" and "2. Not done: how many are there?\n\nI got different" in asking["text"]
    assert chat.say("3")["text"] == "1. who pays most?\nKim\n2. how many are there?\n3"


def test_printing_in_order_to_look_does_not_end_a_change(either_size, program, server, chat):
    program.write({"list.txt": "tea\n"})
    plays(server, "change", "print(read_text('list.txt'))", ADD, subject="text", labels=["change"])
    assert chat.say("add milk to list.txt")["text"] == "Changed list.txt." and "milk" in program.read("list.txt")


def test_all_the_texts_that_a_summary_is_of_are_opened(program, server, chat):
    program.write({f"contracts/{name}.txt": f"The {name} contract.\n" for name in ("gym", "phone", "flat")})
    rest = "Path('all.txt').write_text(''.join(map(read_text, paths)))\n```"
    plays(server, "change", rest, subject="text")
    assert chat.say("summarise all three contracts to a file")["status"] == "done"
    assert all(name in program.read("all.txt") for name in ("gym", "phone", "flat"))


def test_a_question_of_the_models_pauses_and_the_next_message_answers_it(large_model, program, server, chat):
    states(server, "change")
    server.add("What shall I call it?", python_block("Path('a.txt').write_text('x')"))
    server.default = "Done."
    asking = chat.say("make a file for my notes")
    assert asking["status"] == "paused" and asking["text"].startswith("What shall I call it?")
    states(server, "talk")
    assert chat.say("a.txt")["status"] == "done" and program.read("a.txt") == "x"
    assert "make a file for my notes" in last_asked(replies_asked(server)[1])


def test_words_that_end_with_a_question_may_be_the_answer(program, server):
    states(server, "answer")
    server.add("Paris. Anything else?", "Comment allez-vous ?", "Which country?")
    assert program.task("capital of France").status == program.task("in French", input="How are you?").status == 0
    assert program.task("capital").status == 3


def test_what_the_model_said_in_words_can_be_saved(program, server, chat):
    states(server, "talk")
    server.add("The rain falls soft on Oslo town.", "Welcome.")
    chat.say("a line of verse please")
    chat.say("thanks")
    plays(server, "change", "Path('verse.txt').write_text('x')", subject="text")
    chat.say("save that as verse.txt")
    assert "The rain falls soft on Oslo town." in shown_to_coder(server)


def test_an_earlier_request_neither_binds_a_later_change_nor_excuses_it(program, server, chat):
    plays(server, "change", "Path('a.py').write_text('def one():\\n    return 1\\n')", subject="code")
    assert chat.say("write one() in a.py\nassert one() == 1")["checked"] == "tests"
    plays(server, "change", "replace_text('a.py', '1', '2')", subject="code")
    assert chat.say("make it give 2")["status"] == "done"
    plays(server, "change", "Path('a.py').write_text('def three():\\n    return 3\\n')", subject="code", asked=True)
    assert "You did not ask about one." in chat.say("add three()")["text"]


def test_a_part_keeps_the_condition_that_the_split_left_out(program, server, chat):
    program.write({"list.txt": "tea\neggs\n"})
    plays(server, "change", ADD, SORT, COUNT, subject="text", parts=PARTS, kinds=PARTS, labels=["count"])
    chat.say("add milk to list.txt, sort list.txt (ignoring upper case), count the lines")
    assert "sort list.txt (ignoring upper case)" in shown_to_coder(server, 1)


def test_words_in_answer_to_a_question_keep_its_request_in_view(program, server, chat):
    program.write(MONEY)
    plays(server, "answer", sql_block(NETTED), checks=map(sql_block, [SPENT, GROCERIES]), subject="table")
    assert chat.say("how much did i spend each month?")["status"] == "paused"
    queries(server, GROCERIES)
    assert chat.say("just tesco and aldi")["status"] == "done"
    assert "spend each month" in shown_to_coder(server) and NETTED in shown_to_coder(server)


def test_every_table_of_a_small_folder_is_shown_with_its_facts(program, server, chat):
    program.write(MONEY)
    queries(server, SPENT, file="budget.csv")
    chat.say("how much did i spend each month?")
    assert "amount REAL (4 negative, 1 positive)" in shown_to_coder(server)
