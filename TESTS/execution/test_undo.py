import itertools
import random
import sys

import pytest

from agentic.base.errors import UsageError
from support.checkpoints import Answers, Project, exact_tree, killed_at, random_operations

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these use links, modes and fork")


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.slow_cases
def test_undo_and_redo_restore_a_random_tree_exactly(project, seed):
    chance, outside = random.Random(seed), project.folder / "outside"
    outside.mkdir()
    (outside / "a").write_text("not ours")
    untouched = exact_tree(outside)
    random_operations(project.root, chance, 25)
    trees = [exact_tree(project.root)]
    for number in range(3):
        project.turn(lambda n=number: (random_operations(project.root, chance, 8), project.write(f"turn{n}")))
        trees.append(exact_tree(project.root))
    first = chance.randint(1, 2)
    for turns, expected in ((first, trees[3 - first]), (3 - first, trees[0])):
        project.restart()
        assert project.history.undo(turns, Answers()).kept == []
        assert exact_tree(project.root) == expected
    for expected in (trees[3 - first], trees[3]):
        project.history.redo(Answers())
        assert exact_tree(project.root) == expected
    project.history.undo(1, Answers())
    assert exact_tree(project.root) == trees[2]
    assert exact_tree(outside) == untouched


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("then", ["undo", "redo"])
@pytest.mark.slow
def test_a_kill_at_any_step_of_an_undo_is_finished_or_reversed_exactly(tmp_path, then):
    for step in itertools.count():
        project = Project(tmp_path / str(step))
        project.shell("mkdir -p d/e ro; echo 1 >a; echo 2 >d/b; echo 3 >ro/c; echo 4 >t; ln -s a l; chmod 555 ro")
        original = exact_tree(project.root)
        project.turn("echo 5 >a; rm -r d l t; echo 6 >d; mkdir -p t/u; echo 7 >ro/c; touch t/u/v")
        changed = exact_tree(project.root)
        if not killed_at(step, lambda project=project: project.history.undo(1, Answers())):
            break
        project.restart()
        if then == "undo" or project.history.interrupted():
            getattr(project.history, then)(*[1][: then == "undo"], Answers())
        assert exact_tree(project.root) == (original if then == "undo" else changed), step
    assert step > 20


@pytest.mark.parametrize("answer", [True, False, None])
def test_the_users_later_edit_is_not_overwritten_unasked_and_never_lost(project, answer):
    project.write("a", "old")
    project.turn("printf code >a; printf code >b")
    project.write("a", "mine")
    project.write("other", "mine")
    asker = Answers(answer)
    restored = project.history.undo(1, asker)
    assert asker.questions[0].startswith("a changed since")
    assert project.texts() == {"a": "old" if answer else "mine", "other": "mine"}
    assert restored.line() == ("restored a; removed b" if answer else "removed b; left a (changed since)")
    project.turn("printf later >c")
    project.history.redo(Answers())
    assert project.texts() == {"a": "mine", "b": "code", "c": "later", "other": "mine"}


def test_edits_between_turns_and_during_the_question_are_the_users(project):
    project.turn("printf 1 >a; printf 1 >b")
    project.write("a", "mine")
    project.write("between", "mine")
    project.turn("printf 2 >a")
    restored = project.history.undo(2, Answers(lambda: project.write("b", "saved just now")))
    assert project.texts() == {"a": "2", "b": "saved just now", "between": "mine"}
    assert restored.reasons == ("changed since", "changed meanwhile")


def test_what_a_redo_displaces_comes_back_with_undo(project):
    project.turn("printf code >a")
    project.history.undo(1, Answers())
    project.write("a", "mine")
    project.history.redo(Answers(True))
    project.history.undo(1, Answers())
    assert project.texts() == {"a": "mine"}


def test_undo_never_follows_a_link_out_of_the_workspace(project):
    project.write("d/a", "old")
    project.turn("printf code >d/a")
    project.shell("mv d ../outside; ln -s ../outside d")
    assert project.history.undo(1, Answers(True)).reasons == ("behind a link",)
    assert (project.folder / "outside/a").read_text() == "code"


def test_a_rollback_asks_about_what_the_worker_is_not_known_to_have_written(project):
    project.write("d/e/a", "old")
    project.write("edited", "old")
    span = project.span("mv d moved; mkdir -p out/x; printf 1 >out/x/b; printf mine >edited; printf mine >moved/new")
    asker = Answers(False)
    restored = project.store.rollback(*span, frozenset(["d", "moved", "out/x/b"]), asker)
    assert asker.questions[0].startswith("edited, moved/new changed while")
    assert project.texts() == {"d/e/a": "old", "edited": "mine", "moved/new": "mine"}
    assert restored.kept == ["edited", "moved/new"]
    project.store.rollback(*span, frozenset(), Answers(True), leave=["moved/new"])
    assert project.texts()["edited"] == "old" and "moved/new" in project.texts()
    project.history.redo(Answers())
    assert project.texts()["edited"] == "mine"


def test_a_turn_that_was_rolled_back_is_not_one_to_undo(project):
    project.turn("printf 1 >a")
    span = project.span("printf 2 >a")
    project.history.record(2, *span)
    project.history.record(2, *project.span(lambda: project.store.rollback(*span, None, Answers())))
    assert [(turn, changes.line()) for turn, changes in project.history.files()] == [(1, "created a")]
    with pytest.raises(UsageError, match="from 1 to 1"):
        project.history.undo(2, Answers())
    with pytest.raises(UsageError, match="nothing to redo"):
        project.history.redo(Answers())
