"""The Orchestrator, the Planner, the Coder and the thinking levels, through the real script."""

import json

import pytest

from support.model import last_asked, plays, replies_asked, shown_to_coder, sql_block
from support.program import python_block
from support.server import Reply


def writes(name, text="x"):
    return python_block(f"Path({name!r}).write_text({text!r})")


def phases(done):
    return [event["name"] for event in done.events("phase")]


def plans(server, *replies):
    left = list(replies)
    server.side = lambda body: left.pop(0) if left and body.role == "planner" else ""


def test_a_chore_is_one_label_one_query_and_one_check(program, server):
    program.write({"sales.csv": "item;amount\nlamp;1.200,50\ndesk;34,00\n"})
    plays(server, "answer", sql_block("SELECT SUM(amount) FROM sales"), subject="table")
    done = program.task("What is the total amount in sales.csv?")
    assert done.answer["text"] == "1234.5"
    assert [body.role.partition("/")[0] for body in server.chats] == ["orchestrator", "coder", "checker"]
    route = {"event": "route", "type": "analysis", "needs_code": True, "agent": "coder", "think": "standard"}
    assert done.events("route") == [route]


def test_each_roles_front_is_the_same_bytes_for_any_folder_and_message(program, server, tmp_path):
    program.write({"a.csv": "x\n1\n", "../user/b/b.csv": "y,z\n1,2\n"})
    for table, folder in (("a", program.workspace), ("b", program.user / "b")):
        plays(server, "answer", sql_block(f"SELECT COUNT(*) FROM {table}"), subject="table")
        program.task(f"count {table}.csv", "--workspace", folder)
    fronts = [(body.role, body["messages"][0]) for body in server.chats]
    assert fronts[:3] == fronts[3:] and len({body["options"]["num_ctx"] for body in server.chats}) == 1


def test_a_message_that_follows_up_a_paused_task_goes_on_with_it(program, server):
    plays(server, "change", "Path('a.txt').write_text('x')", "Path('b.txt').write_text('x')", follows=True)
    assert program.run("-p", "Create a.txt").status == 3
    assert program.task("nein, nenn sie b.txt", "--resume").answer["status"] == "done"
    assert "Create a.txt" in shown_to_coder(server) and "No task" in program.run("-p", "/tasks").stdout
    assert [path.name for path in program.workspace.iterdir()] == ["b.txt"]


def test_deep_shows_its_phases_and_the_models_objection_earns_another_attempt(program, server, large_model):
    plays(server, "change", "Path('a.txt').write_text('bye')", "Path('a.txt').write_text('hi')")
    verdicts, scripted = [False, True], server.side
    server.side = lambda body: json.dumps({"correct": verdicts.pop(0)}) if body.role == "reviewer" else scripted(body)
    server.default = "A greeting."
    done = program.task("Create a.txt with a greeting", "--think", "deep")
    assert phases(done)[:4] == ["Query Analysis", "Decomposition", "Critical Evaluation", "Attempt 2"]
    assert program.read("a.txt") == "hi" and done.answer["status"] == "done"


def test_a_list_of_222_steps_is_refused_with_the_limit(program, server):
    done = program.run("-p", "@planner\n" + "\n".join(f"{n}. say {n}" for n in range(1, 223)), "--yolo")
    assert done.status == 2 and "222 steps, and a plan takes 30 at most" in done.stderr and not server.chats


def test_the_front_of_talk_is_the_same_in_every_run_and_the_date_is_not_in_it(program, server, tmp_path):
    server.default = "Hello."
    program.task("hi")
    program.task("hello", "--workspace", tmp_path / "user", env={"TZ": "Asia/Tokyo"})
    (front, asked), (other_front, _) = (body["messages"] for body in replies_asked(server))
    assert front == other_front and "Today" in asked["content"] and "Today" not in front["content"]


def test_at_coder_means_do_it(program, server):
    server.add("You could print it.", python_block("print('a haiku')"), "Here is a haiku.")
    done = program.task("@coder explain haikus")
    assert done.answer["status"] == "done" and len(done.events("result")) == 1


def test_at_reviewer_sees_the_file_and_runs_nothing(program, server):
    program.write({"app.py": "print(undefined_name)\n"})
    server.add("The name is undefined:\n" + writes("app.py"))
    done = program.task("@reviewer app.py")
    assert "undefined_name" in server.prompt() and not done.events("code")


def test_an_answer_is_not_repeated_for_the_sake_of_a_remark(program, server):
    server.add(Reply("Hello, and welcome to", finish="length"))
    screen = program.type("hi").stdout
    assert screen.count("welcome") == screen.count("is cut off") == 1


@pytest.mark.parametrize(("code", "reason"), [("print(1 +", "SyntaxError"), ("import no_such_module", "not installed")])
def test_code_that_cannot_run_goes_back_before_the_user_is_asked(program, server, code, reason):
    server.add(python_block(code), writes("a.txt"), "Done.")
    done = program.type("Create a.txt", "y", flags=["--json"])
    assert (
        done.answer["status"] == "done"
        and len(done.events("code")) == 1
        and reason in last_asked(replies_asked(server)[1])
    )


@pytest.mark.parametrize(("level", "thinks"), [("quick", False), ("deep", True)])
def test_a_model_that_thinks_does_so_by_level(program, server, level, thinks):
    server.capabilities, server.default = ("completion", "thinking"), "Hello."
    program.task("hi", "--think", level)
    assert server.chats[-1]["think"] is thinks


def test_a_plan_is_validated_and_each_step_is_checked(program, server):
    plans(server, "Here it is:\n1. Create a.txt\n2. \n3) Create a.txt\n4. Create b.txt\n\n1. Create c.txt")
    server.add(writes("a.txt"), writes("b.txt"))
    done = program.task("@planner set up my two notes")
    finished = [step["text"] for step in done.events("step") if step["status"] == "completed"]
    assert (finished, done.answer["status"]) == (["Create a.txt", "Create b.txt"], "done")


def test_a_failed_step_is_planned_again(program, server):
    plans(server, "1. Create a.txt", "1. Write a.txt another way")
    server.default = python_block("1 / 0")
    server.respond = lambda body: writes("a.txt") if "a.txt another way" in last_asked(body) else None
    done = program.task("@planner set up my notes")
    assert done.answer["status"] == "done" and "New plan" in phases(done)


def test_guided_lets_the_user_accept_change_and_skip(program, server):
    server.add(writes("a.txt"), writes("z.txt"), "Done.")
    task = "@planner 1. Create a.txt 2. create b.txt 3. create c.txt"
    program.type("/guided on", task, "", "", "Create z.txt", "skip", flags=["--yolo"])
    assert sorted(path.name for path in program.workspace.iterdir()) == ["a.txt", "z.txt"]


@pytest.mark.slow
def test_the_strategy_changes_after_repeated_failure_and_it_persists(program, server):
    server.default = python_block("1 / 0")
    levels = [program.task("Create a.txt", "--learn").events("route")[0]["think"] for _ in range(4)]
    assert levels == ["standard", "standard", "standard", "deep"]
    assert "strategy: standard" in (shown := program.run("-p", "/rl").stdout) and "0.38 (3 outcomes)" in shown


def test_bad_and_undo_count_against_a_choice_and_agents_shows_the_tally(program, server):
    server.add(writes("a.txt"), "Done.")
    done = program.type("Create a.txt", "/bad", "/undo", "/rl", "/agents", flags=["--yolo"])
    assert "0.51 (3 outcomes)" in done.stdout and "1 job, 1 passed" in done.stdout


def test_a_lesson_is_kept_and_used(program, server):
    server.add(python_block("open('notes/a.txt', 'w')"), writes("a.txt"), writes("b.txt"))
    program.task("Create the short note a.txt")
    program.task("Create the short note b.txt", "--resume")
    assert "Learned earlier: avoid FileNotFoundError" in shown_to_coder(server)
