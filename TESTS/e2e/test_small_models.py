"""The aids for a small model, and that a larger one goes without them."""

import json
import re

import pytest

from support.program import python_block
from support.server import Reply, model_entry

RAIN = "station;day;rain\nHill;13.03.2025;4,5\nCoast;14.03.2025;\nHill;14.04.2025;7,0\n"
SAVE = 'Path("total.txt").write_text(str(sum(r["rain"] or 0 for r in rows)))'
ORDER = "Save the total rain of rain.csv in total.txt"


@pytest.fixture(autouse=True)
def rain(program):
    program.write({"rain.csv": RAIN})


def test_the_first_line_is_given_and_is_shown_with_the_code(program, server):
    server.add(python_block(SAVE), "Saved.")
    done = program.task(ORDER)
    starter = 'rows = read_table("rain.csv")'
    assert starter in server.prompt(0) and done.events("code")[0]["code"] == f"{starter}\n{SAVE}"
    assert done.answer["status"] == "done" and program.read("total.txt") == "11.5"


@pytest.mark.parametrize("task", [ORDER, "What is the total rain in rain.csv?"])
def test_a_larger_model_gets_the_facts_and_no_crutch(program, server, task):
    server.models, server.default = [model_entry("larger", billions=8)], "I cannot."
    program.task(task)
    assert "'station'" in server.prompt(0) and not re.search("boats|rows =|SQL", server.prompt(0))
    assert server.chats[0]["options"]["num_predict"] > 1000


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        ("Save the average rain at Hill in rain.csv in mean.txt", ['== "red"', "statistics.mean"]),
        ("Copy the March rows of rain.csv to march.json", ["[5:7]", 'write_table("march.json"']),
        ("Sort rain.csv by rain, highest first, and save it as wet.xlsx", ["reverse=True", 'write_table("wet.xlsx"']),
        ("Move all the csv files into a folder called old", ["shutil.move", 'list_files(".", "*.csv")']),
        ("Rename rain.csv to wet.csv", ["os.rename"]),
        ("From rain.csv make short.csv with just station and day", ["only the columns"]),
        ("Load rain.csv into a database rain.db", ["CREATE TABLE"]),
        ("Delete the rows of rain.csv where the rain is a whole number", ["if not"]),
    ],
)
def test_the_example_has_the_shape_of_the_task(program, server, task, shown):
    server.default = "I cannot."
    program.task(task, "--think", "quick")
    example = server.prompt(0).partition("Example of")[2]
    assert all(part in example for part in shown) and ('"red"' in example) == ("Hill" in task)


def test_a_file_name_stays_text_in_the_first_line(program, server):
    (program.workspace / "rain.csv").rename(program.workspace / 'it\'s "wet".csv')
    server.add(python_block(SAVE), "Saved.")
    assert program.task("Save the total rain in total.txt").answer["status"] == "done"


def test_the_given_line_alone_is_no_answer(program, server):
    server.default = python_block('rows = read_table("rain.csv")')
    assert program.task(ORDER).answer["status"] == "failed"


def test_code_without_a_fence_or_a_print_still_works(program, server):
    program.write({"poem.txt": "one two\nthree\n"})
    server.add('total = len(" ".join(lines).split())', "It has 3.")
    assert program.task("How many words are in poem.txt?").texts("output").strip() == "3"


def test_code_that_leaves_out_a_value_of_the_task_is_tried_again(program, server):
    every, hill = (f'write_table("hill.csv", [r for r in rows if {test}])' for test in ("r", 'r["station"] == "Hill"'))
    server.add(python_block(every), python_block(hill), "Saved.")
    done = program.task("Save the Hill rows of rain.csv as hill.csv")
    assert "does not use 'Hill'" in done.texts("phase") and "Coast" not in program.read("hill.csv")


def test_a_copy_is_no_move(program, server):
    server.add(python_block('shutil.copy("rain.csv", "wet.csv")'), python_block('os.remove("rain.csv")'), "Renamed.")
    done = program.task("Rename rain.csv to wet.csv")
    assert "rain.csv is still there" in done.texts("check") and done.answer["status"] == "done"


def test_an_answer_about_the_example_gives_way_to_what_happened(program, server):
    server.add(python_block('os.rename("rain.csv", "wet.csv")'), "I renamed the boats.")
    answer = program.task("Rename rain.csv to wet.csv").answer
    assert answer["status"] == "done" and "wet.csv" in answer["text"] and "boats" not in answer["text"]


def test_a_name_copied_from_the_example_becomes_the_tasks_own(program, server):
    server.add(python_block('write_table("hill.csv", [r for r in rows if r["colour"] == "red"])'), "Saved.")
    assert program.task("Save the Hill rows of rain.csv as hill.csv").answer["status"] == "done"
    assert program.read("hill.csv").count("Hill") == 2 and "Coast" not in program.read("hill.csv")


def test_a_failed_attempt_is_followed_by_a_draft(program, server):
    program.write({"app.ini": "[web]\nhost = here\nport = 80\n"})
    draft = "replace_text('app.ini', 'port = 80', 'port = 8080')"
    server.add(python_block("1 / 0"), python_block("1 / 0"), python_block(draft), "Changed.")
    assert program.task("Set the port in app.ini to 8080").answer["status"] == "done"
    assert draft in server.prompt(2) and draft not in server.prompt(0)


@pytest.mark.parametrize("ending", ["", 'write_text("\\n".join(lines), "sorted.txt")'])
def test_lines_that_were_changed_get_saved(program, server, ending):
    program.write({"names.txt": "Zoe\nAl\n"})
    server.add(python_block(f"lines = sorted(lines)\n{ending}"), "Sorted.")
    assert program.task("Sort the lines of names.txt into sorted.txt").answer["status"] == "done"
    assert program.read("sorted.txt").split() == ["Al", "Zoe"]


def test_a_reply_that_goes_in_circles_is_cut_off_and_not_run(program, server):
    server.add(python_block("rows = [r for r in rows if r]\n" * 9 + "os.remove('rain.csv')"), python_block(SAVE), "Ok.")
    done = program.task(ORDER)
    assert len(done.events("code")) == 1 and program.read("total.txt") == "11.5"


@pytest.mark.parametrize("task", ["Email rain.csv to the office", "Save today's weather forecast in now.txt"])
def test_work_that_needs_the_network_is_not_begun_without_it(program, server, task):
    answer = program.task(task).answer
    assert answer["status"] == "failed" and "/allow net" in answer["text"] and not server.chats


def test_mail_that_went_nowhere_is_no_success(program, server):
    server.default = python_block('print("Sent.")')
    answer = program.task("Email rain.csv to the office", "--allow-net").answer
    assert answer["status"] == "failed" and "reached nothing" in answer["text"]


def test_talk_is_marked_as_talk(program, server):
    server.default = "Hello."
    program.task("Our staging database listens on port 5433.", "--learn")
    assert "in return to this:\nOur staging" in server.prompt()
    program.task("Which port does the staging database use?")
    assert "5433" in server.prompt() and "Answer it in words" in server.prompt() and len(server.chats) == 2


def test_a_saved_function_gets_its_imports_and_may_not_use_unknown_names(program, server):
    program.write({"stats.py": "def middle(values):\n    return values[0]\n"})
    bodies = ["median_of(values)", "statistics.median(values)"]
    server.add(*(python_block(f"def middle(values):\n    return {body}") for body in bodies), "Fixed.")
    done = program.task("Fix middle in stats.py")
    assert "uses median_of" in done.texts("check") and program.read("stats.py").startswith("import statistics\n")


def test_a_failing_test_leads_to_the_module_that_it_called(program, server):
    program.write(
        {
            "cart.py": "from rates import rate\n\n\ndef total(n):\n    return n * rate(n)\n",
            "rates.py": "def rate(n):\n    return 3\n",
            "test_cart.py": "from cart import total\n\n\ndef test_total():\n    assert total(5) == 10\n",
        }
    )
    server.add(python_block("def rate(n):\n    return 2"), "Fixed.")
    assert program.task("Make the tests pass").answer["status"] == "done"
    assert "rates.py: rate(5) returned 3" in server.prompt(0) and "return 2" in program.read("rates.py")


def test_a_slip_of_one_sign_is_found_when_the_model_fails(program, server):
    test = "from ages import adult\n\n\ndef test_adult():\n    assert adult(18) and not adult(17)\n"
    program.write({"ages.py": "def adult(age):\n    return age > 18\n", "test_ages.py": test})
    server.add(python_block("def adult(age):\n    return age > 19"))
    answer = program.task("Make the tests pass").answer
    assert answer["status"] == "done" and "trying small changes" in answer["text"]
    assert program.read("ages.py") == "def adult(age):\n    return age >= 18\n"


def test_an_example_in_the_tasks_words_is_a_test(program, server):
    server.add(*(python_block(f"def twice(n):\n    return n {step}") for step in ("+ 2", "* 2")), "Written.")
    assert program.task("Write twice(n) in twice.py. twice(5) should give 10").answer["status"] == "done"
    assert "n * 2" in program.read("twice.py")


def test_a_script_that_crashed_has_to_run(program, server):
    program.write({"hello.py": 'name = "Al"\nprint(name + 1)\n'})
    server.add(*(python_block(f'name = "Al"\nprint(name + {more})') for more in ("2", '"1"')), "Fixed.")
    assert program.task("hello.py crashes, fix it").answer["status"] == "done"
    assert "TypeError" in server.prompt(0) and '"1"' in program.read("hello.py")


def test_an_example_without_the_call_is_a_test_too(program, server):
    server.add(*(python_block(f"def shout(text):\n    return text.{how}()") for how in ("title", "upper")), "Written.")
    assert program.task("Write shout(text) in shout.py. 'a b' -> 'A B', 'hey' -> 'HEY'").answer["status"] == "done"
    assert "upper" in program.read("shout.py")


def test_a_function_that_is_not_there_is_not_fixed(program, server):
    program.write({"stats.py": "def middle(values):\n    return values[0]\n"})
    answer = program.task("Fix the function top_value in stats.py").answer
    assert answer["status"] == "failed" and "no top_value, only middle" in answer["text"] and not server.chats


def test_code_that_deletes_every_file_where_some_are_meant_is_not_kept(program, server):
    program.write({"pics/a.jpg": "one", "pics/b.jpg": "two", "pics/c.jpg": "one"})
    server.default = python_block("for p in files:\n    p.unlink()")
    program.task("Delete the duplicate files in pics")
    assert program.read("pics/a.jpg") == "one" and program.read("pics/b.jpg") == "two"


def test_made_up_data_is_not_kept(program, server):
    program.write({"staff.csv": "name,town\nAl,Ely\nBo,Rye\n"})
    server.default = python_block('for r in rows:\n    r["phone"] = "555-123-4567"\nwrite_table("staff.csv", rows)')
    assert program.task("Add a phone column to staff.csv with everyone's number").answer["status"] == "failed"
    assert "555" not in program.read("staff.csv")


def test_two_lists_are_loaded_in_the_order_of_the_task(program, server):
    program.write({"invited.txt": "Al\nBo\n", "came.txt": "Al\n"})
    server.add(python_block("print([line for line in first if line not in second])"), "Bo.")
    assert program.task("Which names in invited.txt are not in came.txt?").texts("output").endswith("['Bo']\n")


def test_dates_are_saved_as_they_were_written(program, server):
    server.add(python_block('write_table("hill.csv", [r for r in rows if r["station"] == "Hill"])'), "Saved.")
    program.task("Save the Hill rows of rain.csv as hill.csv")
    assert "13.03.2025" in program.read("hill.csv")


def test_a_plain_copy_is_not_taken_for_work_that_has_no_example(program, server):
    program.write({"names.txt": "Ada King\n"})
    server.default = python_block('Path("short.txt").write_text("\\n".join(lines) + "\\n")')
    answer = program.task("Turn the names in names.txt into initials, and save them as short.txt").answer
    assert answer["status"] == "failed" and "only copies" in answer["text"]
    assert not (program.workspace / "short.txt").exists()


def test_the_examples_second_table_becomes_the_tasks(program, server):
    program.write({"sites.csv": "station,height\nHill,300\nCoast,2\n"})
    join = 'rows = [{**r, **o} for r in rows for o in read_table("docks.csv") if r["station"] == o["station"]]'
    server.add(python_block(f'{join}\nwrite_table("all.csv", rows)'), "Joined.")
    assert program.task("Merge rain.csv and sites.csv on station into all.csv").answer["status"] == "done"
    assert program.read("all.csv").count("300") == 2


def test_two_json_objects_are_loaded_as_one(program, server):
    program.write({"base.json": '{"a": 1, "b": 2}', "own.json": '{"b": 3}'})
    server.add(python_block('Path("all.json").write_text(json.dumps(data))'), "Merged.")
    program.task("Merge base.json and own.json into all.json")
    assert program.read("all.json") == '{"a": 1, "b": 3}'


def test_code_that_goes_without_a_missing_input_fails(program, server):
    server.default = python_block("print(len(rows))")
    answer = program.task("Count the rows of rain.csv that are listed in wanted.json").answer
    assert answer["status"] == "failed" and "wanted.json is not there" in answer["text"]


@pytest.mark.parametrize(("task", "saved"), [("with commas", "Al, Bo"), ("with a comma and two spaces", "Al,  Bo")])
def test_a_doubled_space_in_a_string_is_mended_unless_it_is_meant(program, server, task, saved):
    program.write({"names.txt": "Al\nBo\n"})
    server.add(python_block('Path("one.txt").write_text(",  ".join(lines))'), "Joined.")
    program.task(f"Join the lines of names.txt {task}, and save that as one.txt", "--think", "quick")
    assert program.read("one.txt") == saved


def test_a_failed_task_leaves_no_empty_file(program, server):
    server.default = python_block('write_table("moor.csv", [r for r in rows if r["station"] == "Moor"])')
    answer = program.task("Save the rows of rain.csv for Moor as moor.csv").answer
    assert answer["status"] == "failed" and not (program.workspace / "moor.csv").exists()


def test_the_folder_that_files_go_into_is_made(program, server):
    server.add(python_block('for p in files:\n    shutil.copy(p, "backup")'), "Copied.")
    program.task("copy all the csv files to a backup folder")
    assert program.read("backup/rain.csv") == RAIN


def test_dates_that_were_read_already_are_not_parsed_again(program, server):
    code = 'for r in rows:\n    r["day"] = datetime.strptime(r["day"], "%d.%m.%Y").strftime("%Y-%m-%d")'
    server.add(python_block(code), "Changed.")
    program.task("The dates in rain.csv are DD.MM.YYYY, change them to YYYY-MM-DD")
    assert "Hill;2025-03-13;4,5" in program.read("rain.csv")


def test_a_value_that_is_called_wrong_has_to_change(program, server):
    server.default = python_block('print("It should be 3.")')
    answer = program.task("The rain of Coast in rain.csv is wrong, it should be 3").answer
    assert answer["status"] == "failed" and "did not change" in answer["text"]


def test_rows_that_say_no_are_meant_by_a_denial(program, server):
    program.write({"bills.csv": "id,paid\n1,yes\n2,no\n"})
    server.add(
        python_block('write_table("open.csv", rows)'), python_block('rows = [r for r in rows if r["colour"] == "red"]')
    )
    server.default = "Saved."
    program.task("Save the unpaid bills of bills.csv as open.csv")
    assert program.read("open.csv").split() == ["id,paid", "2,no"]


def test_the_example_for_an_ini_file_keeps_its_sections(program, server):
    program.write({"app.ini": "[db]\nhost = x\nload = 5%\n"})
    server.respond = lambda body: python_block(server.prompt(0).split("splitlines()\n")[1].partition("```")[0])
    program.task("convert app.ini to app.json")
    assert json.loads(program.read("app.json")) == {"db": {"host": "x", "load": "5%"}}


def test_a_reply_stuck_on_one_token_is_a_failed_attempt_and_no_fault_of_the_server(program, server):
    stuck = Reply('```python\nprint("' + " -" * 32, piece=2, done=False)
    server.add(stuck, python_block(SAVE), "Saved.")
    done = program.task(ORDER)
    assert "length limit" in done.texts("phase") and done.answer["status"] == "done"
