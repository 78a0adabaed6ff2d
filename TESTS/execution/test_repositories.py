"""Checkpoints and undo of git's own state."""

import itertools
import sys

import pytest

from agentic.execution.checkpoints import store
from support.checkpoints import COMMIT, GIT, Answers, Project, exact_tree, killed_at, needs_git

pytestmark = [needs_git, pytest.mark.skipif(sys.platform == "win32", reason="these use a POSIX shell")]


def start_repository(project):
    project.shell(f"git init -q -b main --template= && printf 1 >a && {COMMIT} && printf 2 >a && {COMMIT}")
    project.shell("git branch side HEAD~1; printf staged >b; git add b")
    return project


@pytest.fixture
def repository(project):
    return start_repository(project)


def git_state(project):
    """It fails if any object is missing."""
    return project.shell(
        "git fsck --no-dangling && git show-ref --head && git ls-files -s && cat .git/HEAD .git/config"
    )


@pytest.mark.parametrize(
    "command",
    [
        "git reset --soft HEAD~1",
        f"{GIT} commit -q --amend -m other",
        "git symbolic-ref HEAD refs/heads/side",
        "git branch -D side",
        "git rm -q --cached b",
        "git config a.b c",
        "git reset -q HEAD~1 && git reflog expire --expire=now --all && git gc -q --prune=now",
    ],
)
def test_a_change_to_gits_state_is_one_phrase_and_is_undone(repository, command):
    original = git_state(repository)
    span = repository.turn(command)
    changed = git_state(repository)
    assert repository.store.changes(*span) == ([], [], [], (), (".git",))
    assert repository.store.changes(*span).line() == repository.history.diff().strip() == "changed git's state"
    assert repository.store.lasting(*span) == []
    assert repository.history.undo(1, Answers()).line() == "restored git's state"
    assert git_state(repository) == original
    repository.history.redo(Answers())
    assert git_state(repository) == changed


@pytest.mark.parametrize("command", ["rm -rf .git", "find .git -type f -delete"])
def test_a_removed_repository_is_a_deleted_path_and_comes_back(repository, command):
    original = git_state(repository)
    span = repository.turn(command)
    assert repository.store.changes(*span).line() == "deleted .git/"
    assert sorted(repository.store.files(span[0])) == ["a", "b"]
    assert repository.history.undo(1, Answers()).reverted == [".git/"]
    assert git_state(repository) == original


def test_a_new_repository_goes_whole(project):
    project.write("lib/a")
    original = exact_tree(project.root)
    assert project.store.changes(*project.turn(f"cd lib; git init -q; {COMMIT}")).line() == "created lib/.git/"
    assert project.history.undo(1, Answers()).line() == "removed lib/.git/"
    assert exact_tree(project.root) == original


def test_looking_at_a_repository_is_no_change(repository):
    original = git_state(repository)
    look = "cp a copy; mv copy a; git status; git diff"
    index = (repository.root / ".git/index").read_bytes()
    assert not repository.store.changes(*repository.span(look))
    assert (repository.root / ".git/index").read_bytes() != index
    repository.turn(COMMIT)
    repository.shell(look)
    repository.history.undo(1, Answers())
    assert git_state(repository) == original


@pytest.mark.parametrize("agreed", [True, False])
def test_a_repository_that_the_user_has_used_since_goes_back_whole_or_not_at_all(repository, agreed):
    original = git_state(repository)
    repository.turn(f"printf 3 >a && {COMMIT}")
    repository.shell(f"git checkout -qb mine && touch c && {COMMIT}")
    mine, asker = git_state(repository), Answers(agreed, False)
    restored = repository.history.undo(1, asker)
    assert asker.questions[0].startswith(".git/ has been used since")
    assert git_state(repository) == (original if agreed else mine)
    if agreed:
        repository.history.redo(Answers())
        assert git_state(repository) == mine
    else:
        assert restored.line() == "left .git/ (changed since); left a (HEAD has moved)"


def test_a_commit_that_the_user_made_after_the_turn_stays(repository):
    repository.turn("printf 3 >a")
    repository.shell(COMMIT)
    mine = git_state(repository)
    assert repository.history.undo(1, Answers(False)).line() == "left a (HEAD has moved)"
    assert repository.history.undo(1, Answers(True)).reverted == ["a"]
    assert git_state(repository) == mine


def test_history_without_a_copy_is_named(repository):
    repository.config.checkpoint_file_mb = 1
    repository.shell(f"head -c 1100000 /dev/urandom >big; {COMMIT}; rm big")
    (large,) = repository.store.irreplaceable(repository.store.take())
    assert large.startswith(".git/objects/") and repository.store.coverage_note() == ""
    assert [repository.store.uncovered(code) for code in ("rmtree('.git')", "glob('*')")] == [[".git/"], []]
    assert repository.store.lasting(*repository.span(f"touch {large}")) == []
    span = repository.span("rm -rf .git")
    assert repository.store.lasting(*span) == ["deleted a part of .git/ that /undo does not cover"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_an_undo_of_a_commit_that_is_killed_is_finished_without_a_question(tmp_path):
    for step in itertools.count(0, 3):
        project = start_repository(Project(tmp_path / str(step)))
        original = git_state(project)
        project.turn(f"git checkout -qb new && printf 3 >a && {COMMIT}")
        if not killed_at(step, lambda project=project: project.history.undo(1, Answers())):
            break
        project.restart()
        project.history.undo(1, Answers())
        assert git_state(project) == original and (project.root / "a").read_text() == "2"
    assert step > 10


def test_writes_to_hooks_config_and_our_script_raise_alarms(project, monkeypatch):
    project.shell("git init -q; mkdir -p .git/hooks; touch chat.py")
    monkeypatch.setattr(store, "__file__", str(project.root / "chat.py"))
    assert project.store.alarms(*project.span(f"touch a; {COMMIT}")) == []
    span = project.span("touch .git/hooks/pre-commit; git config a.b c; echo >>chat.py")
    names = [alarm.split()[0] for alarm in project.store.alarms(*span)]
    assert names == [".git/config", ".git/hooks/pre-commit", "chat.py"]


@pytest.mark.parametrize(
    ("command", "planted"),
    [
        ("git init -q new; cd lib; git config user.name Me; git remote add origin https://example.org/a.git", []),
        ("mv lib moved", []),
        ("git -C lib config core.fsmonitor ./watch", ["lib/.git/config"]),
        ("git -C lib config alias.name '!true'", ["lib/.git/config"]),
        ("git -C lib remote add origin ext::true", ["lib/.git/config"]),
        ("echo '[core] pager = true' >>lib/.git/config", ["lib/.git/config"]),
        ("mv lib/.git/config kept; ln -s ../../kept lib/.git/config", ["lib/.git/config"]),
        ("chmod +x lib/hooks/pre-push", ["lib/hooks/pre-push"]),
    ],
)
def test_only_what_can_start_a_program_counts_as_planted(project, command, planted):
    project.write("lib/hooks/pre-push")
    project.shell("cd lib; git init -q --template=; git config core.hooksPath hooks")
    assert project.store.planted(*project.span(command)) == planted
