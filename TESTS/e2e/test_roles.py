"""The Orchestrator, the Planner, the Coder and the thinking levels, through the real script."""

import json

import pytest

from support.model import AGREEMENT, last_asked, plays, replies_asked, states
from support.program import python_block
from support.server import Reply, model_entry


def writes(name, text="x"):
    return python_block(f"Path({name!r}).write_text({text!r})")


def plan(*steps):
    return json.dumps({"steps": [{"step": text, "needs": needs, "done_when": "it is there"} for text, needs in steps]})


def phases(done):
    return [event["name"] for event in done.events("phase")]


@pytest.fixture
def larger_model(server):
    server.models = [model_entry("larger", billions=8)]


def plans(server, *replies):
    left = list(replies)
    server.side = lambda body: left.pop(0) if left and "steps" in body.schema.get("properties", ()) else "{}"


def test_a_chore_is_one_side_question_and_two_calls_on_one_prefix(program, server):
    program.write({"sales.csv": "item;amount\nlamp;1.200,50\ndesk;34,00\n"})
    plays(server, "answer", "print(sum(read_table('sales.csv')['amount']))", words="It is 1234.5.")
    done = program.task("What is the total amount in sales.csv?")
    side, first, second = (body["messages"] for body in server.chats)
    assert done.answer["text"] == "It is 1234.5." and second[:2] == first[:2] and side[0] == first[0]
    assert done.events("route") == [
        {
            "event": "route",
            "type": "analysis",
            "complexity": 1,
            "needs_code": True,
            "agent": "coder",
            "think": "standard",
        }
    ]


def test_a_message_that_follows_up_a_paused_task_goes_on_with_it(program, server):
    plays(server, "change", "Path('a.txt').write_text('x')", "Path('b.txt').write_text('x')", follows=True)
    assert program.run("-p", "Create a.txt").status == 3
    assert program.task("nein, nenn sie b.txt", "--resume").answer["status"] == "done"
    assert "Create a.txt" in last_asked(replies_asked(server)[1]) and "No task" in program.run("-p", "/tasks").stdout
    assert [path.name for path in program.workspace.iterdir()] == ["b.txt"]


def test_deep_shows_its_phases_and_the_models_objection_earns_another_attempt(program, server, larger_model):
    plays(server, "change", "Path('a.txt').write_text('bye')", "Path('a.txt').write_text('hi')", correct=False)
    respond = server.respond
    server.respond = lambda body: "A greeting." if "one or two sentences" in last_asked(body) else respond(body)
    done = program.task("Create a.txt with a greeting", "--think", "deep", env=AGREEMENT)
    assert phases(done)[:4] == ["Query Analysis", "Decomposition", "Critical Evaluation", "Attempt 2"]
    assert program.read("a.txt") == "hi" and done.answer["status"] == "done"


def test_a_large_model_may_ask_for_a_plan(program, server, larger_model):
    steps = json.loads(plan(("Create a.txt", []), ("Create b.txt", [1])))["steps"]
    plays(server, "change", "Path('a.txt').write_text('x')", "Path('b.txt').write_text('x')", plan=True, steps=steps)
    done = program.task("Set up my notes")
    assert done.answer["status"] == "done" and done.events("step")[-1]["total"] == 2


def test_a_list_of_222_steps_is_refused_with_the_limit(program, server):
    done = program.run("-p", "@planner\n" + "\n".join(f"{n}. say {n}" for n in range(1, 223)), "--yolo")
    assert done.status == 2 and "222 steps, and a plan takes 30 at most" in done.stderr and not server.chats


def test_the_system_prompt_is_the_same_in_every_run_and_the_date_is_not_in_it(program, server, tmp_path):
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


def test_the_model_may_ask_two_rounds_at_most(program, server):
    states(server, "change")
    server.add("Which name?", "Which folder?", "Which colour?", writes("a.txt"), "Done.")
    done = program.type("Create a file for my notes", "a.txt", "here", flags=["--yolo", "--json"])
    assert done.answer["status"] == "done" and done.texts("notice").count("Your answer") == 2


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
    plans(server, plan(("Create a.txt", [1, 7]), ("", []), ("Create a.txt", []), ("Create b.txt", [1])))
    server.add(writes("a.txt"), writes("b.txt"), "Both are there.")
    done = program.task("@planner set up my two notes")
    finished = [step["text"] for step in done.events("step") if step["status"] == "completed"]
    assert (finished, done.answer["status"]) == (["Create a.txt", "Create b.txt"], "done")
    assert len({body["options"]["num_ctx"] for body in server.chats}) == 1


def test_steps_that_do_not_need_a_blocked_one_go_on(program, server):
    plans(server, plan(("Create a.txt", []), ("Create b.txt", [1]), ("Create c.txt", [])))
    server.add(*[python_block("1 / 0")] * 2, writes("c.txt"))
    done = program.task("@planner set up my notes", "--think", "quick")
    assert done.answer["status"] == "failed" and [path.name for path in program.workspace.iterdir()] == ["c.txt"]
    assert "- [!] Create a.txt\n- [ ] Create b.txt\n- [x] Create c.txt" in done.answer["text"]


def test_a_failed_step_is_planned_again(program, server):
    plans(server, plan(("Create a.txt", [])), plan(("Write a.txt another way", [])))
    server.default = python_block("1 / 0")

    def respond(body):
        asked = "" if body.is_side else last_asked(body)
        return "Done." if "All steps" in asked else writes("a.txt") if "a.txt another way" in asked else None

    server.respond = respond
    done = program.task("@planner set up my notes")
    assert done.answer["status"] == "done" and "New plan" in phases(done)


def test_guided_lets_the_user_accept_change_and_skip(program, server):
    server.add(writes("a.txt"), writes("z.txt"), "Done.")
    task = "@planner 1. Create a.txt 2. create b.txt 3. create c.txt"
    program.type("/guided on", task, "", "", "Create z.txt", "skip", flags=["--yolo"])
    assert sorted(path.name for path in program.workspace.iterdir()) == ["a.txt", "z.txt"]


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
    server.add(python_block("open('notes/a.txt', 'w')"), writes("a.txt"), "Done.", writes("b.txt"), "Done.")
    program.task("Create the short note a.txt")
    program.task("Create the short note b.txt", "--resume")
    assert "Learned earlier: avoid FileNotFoundError" in last_asked(replies_asked(server)[3])
