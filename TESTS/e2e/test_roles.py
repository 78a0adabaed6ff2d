"""The Orchestrator, the Planner, the Coder and the thinking levels, through the real script."""

import json

import pytest

from support.program import python_block
from support.server import Reply, model_entry

SALES = "item;amount\nlamp;1.200,50\ndesk;34,00\n"
QUESTION = "What is the total amount in sales.csv?"
SUM = "print(sum(r['amount'] for r in read_table('sales.csv')))"
TOTAL = python_block(SUM)


def writes(name, text="x"):
    return python_block(f"Path({name!r}).write_text({text!r})")


def plan(*steps):
    return json.dumps({"steps": [{"step": text, "needs": needs, "done_when": "it is there"} for text, needs in steps]})


def phases(done):
    return [event["name"] for event in done.events("phase")]


@pytest.fixture
def larger_model(server):
    server.models = [model_entry("larger", billions=8)]


@pytest.mark.parametrize("greeting", ["hi", "Thanks a lot!", "你好"])
def test_a_greeting_costs_one_call(program, server, greeting):
    server.add("Hello.")
    done = program.task(greeting)
    assert (done.events("route")[0]["type"], done.answer["text"], len(server.chats)) == ("chat", "Hello.", 1)


def test_a_chore_takes_two_calls_on_one_prefix_and_begins_with_the_facts(program, server):
    program.write({"sales.csv": SALES})
    server.add(TOTAL, "It is 1234.5.")
    done = program.task(QUESTION)
    first, second = (body["messages"] for body in server.chats)
    assert done.answer["status"] == "done" and second[: len(first)] == first
    assert "amount" in first[-1]["content"].partition("Question:")[0]


def test_the_route_is_shown_in_one_line(program, server):
    server.add(writes("a.txt"), "Done.")
    assert "files, complexity 1, code, coder" in program.run("-p", "Create a.txt", "--yolo").stderr


def test_the_system_prompt_is_the_same_in_every_run_and_the_date_is_not_in_it(program, server, tmp_path):
    server.default = "Hello."
    program.task("hi")
    program.task("hello", "--workspace", tmp_path / "user", env={"TZ": "Asia/Tokyo"})
    (front, asked), (other_front, _) = (body["messages"] for body in server.chats)
    assert front == other_front and "Today" in asked["content"] and "Today" not in front["content"]


def test_an_unclear_message_is_classified_once_by_the_model(program, server):
    server.side = lambda body: '{"type": "analysis", "needs_code": true, "complexity": 1}'
    for _ in range(2):
        server.add(python_block("print(6 * 7)"), "42です。")
        done = program.task("六かける七を計算して", "--learn")
        assert (done.events("route")[0]["agent"], done.answer["text"]) == ("coder", "42です。")
    assert sum("format" in body for body in server.chats) == 1


def test_code_in_an_explanation_is_not_run(program, server):
    server.add("Like this:\n" + writes("a.txt"))
    done = program.task("Explain how to write a file in Python")
    assert "write_text" in done.answer["text"] and not done.events("code")


@pytest.mark.parametrize(
    "question",
    ["In one sentence, what is a log file?", "Quick question: what's a CSV column?", "how do I open a csv file?"],
)
def test_a_question_about_a_kind_of_file_is_no_chore_on_the_one_in_the_folder(program, server, question):
    program.write({"sales.csv": SALES, "app.log": "2025-01-01 10:00:00 ERROR db down\n"})
    server.add("It holds things.")
    done = program.task(question)
    assert (done.answer["status"], done.answer["text"], len(server.chats)) == ("done", "It holds things.", 1)


def test_at_coder_means_do_it(program, server):
    server.add("You could print it.", python_block("print('a haiku')"), "Here is a haiku.")
    done = program.task("@coder explain haikus")
    assert done.answer["status"] == "done" and len(done.events("result")) == 1


def test_at_reviewer_sees_the_file_and_runs_nothing(program, server):
    program.write({"app.py": "print(undefined_name)\n"})
    server.add("The name is undefined:\n" + writes("app.py"))
    done = program.task("@reviewer app.py")
    assert "undefined_name" in server.prompt() and not done.events("code")


def test_a_slip_in_a_file_name_is_asked_about_or_assumed_aloud(program, server):
    program.write({"sales.csv": SALES})
    server.add(TOTAL, "It is 1234.5.", TOTAL, "It is 1234.5.")
    question = QUESTION.replace("sales", "sale")
    assert "assumed that you mean sales.csv" in program.task(question).answer["text"]
    assert "Did you mean sales.csv?" in program.type(question, "y", "y").stdout


def test_an_answer_is_not_repeated_for_the_sake_of_a_remark(program, server):
    server.add(Reply("Hello, and welcome to", finish="length"))
    screen = program.type("hi").stdout
    assert screen.count("welcome") == screen.count("is cut off") == 1


def test_the_model_may_ask_two_rounds_at_most(program, server):
    server.add("Which name?", "Which folder?", "Which colour?", writes("a.txt"), "Done.")
    done = program.type("Create a file for my notes", "a.txt", "here", flags=["--yolo", "--json"])
    assert done.answer["status"] == "done" and done.texts("notice").count("Your answer") == 2


@pytest.mark.parametrize(("code", "reason"), [("print(1 +", "SyntaxError"), ("import no_such_module", "not installed")])
def test_code_that_cannot_run_goes_back_before_the_user_is_asked(program, server, code, reason):
    server.add(python_block(code), writes("a.txt"), "Done.")
    done = program.type("Create a.txt", "y", flags=["--json"])
    assert done.answer["status"] == "done" and len(done.events("code")) == 1 and reason in server.prompt(1)


def test_a_repair_that_repeats_itself_is_rolled_back_and_sampled_afresh(program, server):
    program.write({"sales.csv": SALES})
    wrong = python_block("stray = 1\nPath('junk.txt').write_text('x')\nr = read_table('sales.csv')[0]\nr['price']")
    server.add(wrong, wrong, python_block(f"assert 'stray' not in globals()\n{SUM}"), "It is 1234.5.")
    done = program.task(QUESTION, env={"AGENTIC_CHAT_WITHOUT": "sql,drafts"})
    assert done.answer["status"] == "done" and not (program.workspace / "junk.txt").exists()
    assert "'amount'" in server.chats[1]["messages"][-1]["content"], "the hint names the keys that exist"
    assert server.chats[2]["messages"] == server.chats[0]["messages"]
    assert server.chats[2]["options"]["temperature"] > server.chats[0]["options"]["temperature"]
    assert "Rolled back: junk.txt" in done.texts("notice")


def test_quick_is_one_attempt(program, server):
    server.default = python_block("1 / 0")
    done = program.task("Create a.txt", "--think", "quick")
    assert done.answer["status"] == "failed" and len(done.events("result")) == 1


def test_a_zero_result_earns_another_attempt(program, server):
    program.write({"app.log": "ERROR a\nINFO b\n"})
    count = "print(read_text('app.log').count({!r}))"
    server.add(python_block(count.format("error")), *[python_block(count.format("ERROR"))] * 2)
    server.respond = lambda body: "There is 1." if "Output:" in body["messages"][-1]["content"] else None
    done = program.task("How many errors are in app.log?")
    assert done.answer["status"] == "done" and "empty or zero" in done.texts("phase")


def test_deep_shows_its_phases_and_backtracks_when_the_evaluation_rejects(program, server, larger_model):
    verdicts = iter(['{"correct": false, "problem": "wrong greeting"}', '{"correct": true, "problem": ""}'])
    server.side = lambda body: next(verdicts)
    server.add("A greeting is wanted.", writes("a.txt", "bye"), "Done.", writes("a.txt", "hello"), "Done.")
    done = program.task("Create a.txt with a greeting", "--think", "deep")
    assert phases(done)[:5] == ["Query Analysis", "Decomposition", "Critical Evaluation", "Attempt 2", phases(done)[2]]
    assert program.read("a.txt") == "hello" and "wrong greeting" in server.prompt()


def test_exhaustive_takes_the_result_that_attempts_agree_on(program, server):
    server.add("A number is wanted.", *(writes("n.txt", text) for text in ("41", "42", "42")), "Done.")
    done = program.task("Create n.txt with the answer", "--think", "exhaustive")
    assert done.answer["status"] == "done" and program.read("n.txt") == "42" and "Synthesis" in phases(done)


def test_extra_attempts_do_not_bury_the_user_in_prompts(program, server):
    server.default = python_block("1 / 0")
    done = program.type("Create a.txt", "y", "y", flags=["--json", "--think", "exhaustive"])
    assert done.answer["status"] == "failed" and len(done.events("code")) == 2


def test_an_attempt_that_cannot_be_rolled_back_is_not_repeated(program, server, tmp_path):
    outside = tmp_path / "outside.txt"
    server.default = python_block(f"with open({str(outside)!r}, 'a') as file:\n    file.write('x')\n1 / 0")
    done = program.task("Create a.txt", "--no-sandbox")
    assert done.answer["status"] == "failed" and outside.read_text() == "x"


@pytest.mark.parametrize(("level", "thinks"), [("quick", False), ("deep", True)])
def test_a_model_that_thinks_does_so_by_level(program, server, level, thinks):
    server.capabilities, server.default = ("completion", "thinking"), "Hello."
    program.task("hi", "--think", level)
    assert server.chats[-1]["think"] is thinks


def test_a_plan_is_validated_and_each_step_is_checked(program, server):
    server.side = lambda body: plan(("Create a.txt", [1, 7]), ("", []), ("Create a.txt", []), ("Create b.txt", [1]))
    server.add(writes("a.txt"), writes("b.txt"), "Both are there.")
    done = program.task("@planner set up my two notes")
    finished = [step["text"] for step in done.events("step") if step["status"] == "completed"]
    assert (finished, done.answer["status"]) == (["Create a.txt", "Create b.txt"], "done")
    assert len({body["options"]["num_ctx"] for body in server.chats}) == 1


def test_steps_that_do_not_need_a_blocked_one_go_on(program, server):
    server.side = lambda body: plan(("Create a.txt", []), ("Create b.txt", [1]), ("Create c.txt", []))
    server.add(*[python_block("1 / 0")] * 2, writes("c.txt"))
    done = program.task("@planner set up my notes", "--think", "quick")
    assert done.answer["status"] == "failed" and [path.name for path in program.workspace.iterdir()] == ["c.txt"]
    assert "- [!] Create a.txt\n- [ ] Create b.txt\n- [x] Create c.txt" in done.answer["text"]


def test_a_failed_step_is_planned_again(program, server):
    plans = iter([plan(("Create a.txt", [])), plan(("Write a.txt another way", []))])
    server.side = lambda body: next(plans)
    server.default = python_block("1 / 0")

    def respond(body):
        asked = body["messages"][-1]["content"]
        return "Done." if "All steps" in asked else writes("a.txt") if "a.txt another way" in asked else None

    server.respond = respond
    done = program.task("@planner set up my notes")
    assert done.answer["status"] == "done" and "New plan" in phases(done)


def test_guided_lets_the_user_accept_change_and_skip(program, server):
    server.add(writes("a.txt"), writes("z.txt"), "Done.")
    task = "@planner Create a.txt, then create b.txt, then create c.txt"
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
    assert "Learned earlier: avoid FileNotFoundError" in server.prompt(3)


def test_the_fallback_model_takes_over_one_task(program, server):
    program.configure(model="first", fallback_model="second")
    replies = iter([writes("a.txt"), "Done."])
    server.respond = lambda body: next(replies) if body["model"].startswith("second") else python_block("1 / 0")
    done = program.type("Create a.txt", "hi", flags=["--yolo", "--json", "--think", "quick"])
    assert done.events("answer")[0]["status"] == "done" and server.chats[-1]["model"].startswith("first")
