"""The review stack, while the base and the tasks move."""

import pytest

from tests.landing.night import files, finish
from tests.repo import WRITE

STACK = "specdojo/review"
OWN_LINE = 'echo "$SPECDOJO_TASK" > line'


def test_a_night_changes_none_of_the_persons_branches_files_or_index(repo):
    (repo.path / "README.md").write_text("half an idea")
    repo.add("one")
    repo.add("two", after=["one"])

    def seen():
        return repo.git("branch", "-avv"), repo.git("status", "--short"), repo.git("worktree", "list")

    before = seen()
    assert "2 to review" in repo.cli("exec", "cycle")
    assert seen() == before
    assert repo.git("log", "--format=%s", f"main..{STACK}").splitlines() == ["Do two", "Do one"]


def test_the_stack_follows_the_base_for_a_person_but_not_for_an_idle_tick(repo):
    finish(repo, "one")
    repo.commit({"mine": ""})
    repo.project.resume_due()
    assert files(repo, STACK) == ["one.txt"]
    repo.project.cycle()
    assert files(repo, STACK) == ["mine", "one.txt"]


def test_the_log_and_the_changes_rebuild_the_very_same_stack(repo):
    finish(repo, "one", "two")
    repo.commit({"mine": ""})
    before = repo.project.review()
    repo.git("update-ref", "-d", f"refs/{STACK}")
    for name in ("stack.json", "projection.db"):
        (repo.state / name).unlink()
    repo.git("gc", "--quiet", "--prune=now")
    assert repo.project.review() == before
    assert repo.git("rev-parse", STACK) == before[-1].commit


def test_what_a_person_took_out_of_history_does_not_come_back(repo):
    repo.commit({"password": "hunter2"})
    finish(repo, "one")
    repo.git("reset", "--hard", "main~")
    repo.project.accept("one")
    assert not repo.git("log", "main", "--", "password")
    assert files(repo) == ["one.txt"]


@pytest.mark.parametrize("forgetful", [False, True])
@pytest.mark.parametrize(
    "how",
    [
        [("merge", STACK)],
        [("merge", "--no-ff", "-m", "Night", STACK)],
        [("merge", "--squash", STACK), ("commit", "-m", "Night")],
        [("cherry-pick", f"main..{STACK}")],
        [("checkout", STACK, "--", "line"), ("commit", "-m", "Typed again")],
    ],
)
def test_changes_that_the_base_has_held_are_done_even_if_edited_since(repo, how, forgetful):
    repo.commit({"line": "start\n"})
    repo.agent(script=OWN_LINE)
    finish(repo, "one", "two")
    for command in how:
        repo.git(*command)
    repo.commit({"line": "mine\n"})
    if forgetful:
        (repo.state / "stack.json").unlink()
    repo.project.cycle()
    assert (repo.states(), len(repo.launches())) == ({"one": "done", "two": "done"}, 2)
    assert repo.git("rev-parse", STACK) == repo.git("rev-parse", "main")
    assert not list((repo.top / "repo.worktrees").iterdir())


def test_a_task_that_a_person_took_and_then_reverted_never_lands_again(repo):
    finish(repo, "one", "two", "three")
    repo.git("cherry-pick", "--no-commit", f"{STACK}~")
    repo.git("commit", "-m", "Just this")
    repo.git("revert", "--no-edit", "HEAD")
    repo.project.accept_all()
    assert files(repo) == ["one.txt", "three.txt"]


def test_a_change_that_undoes_another_is_not_taken_to_be_on_the_base(repo):
    middle = "-\n" * 9
    repo.commit({"f": f"old\n{middle}end\n"})
    repo.agent(script='[ $SPECDOJO_TASK = one ] && w=new || w=old; sed "1s/.*/$w/" f > g; mv g f; touch $w$w')
    finish(repo, "one")
    repo.agent(script='sed "1s/.*/old/" f > g; mv g f')
    finish(repo, "two")
    repo.commit({"f": f"old\n{middle}mine\n"})
    assert [result.id for result in repo.project.review()] == ["one", "two"]


def test_two_tasks_that_make_the_same_change_land_it_once(repo):
    repo.agent(
        script='touch "$TOP/$SPECDOJO_TASK"; until [ -e "$TOP/one" -a -e "$TOP/two" ]; do :; done; echo x > f'
    )
    repo.add("one", "two")
    repo.project.cycle(parallel=2)
    assert sorted(bool(event.commit) for event in repo.project.accept_all()) == [False, True]
    assert repo.git("rev-list", "--count", "main") == "2"


@pytest.mark.parametrize("declared", [True, False])
def test_a_conflict_costs_one_run_and_keeps_its_place(repo, declared):
    repo.commit({"line": "start\n"})
    repo.agent(
        script=f'case $SPECDOJO_TASK in one|two) cat line > "$TOP/saw"; {OWN_LINE};; *) {WRITE};; esac'
    )
    finish(repo, "first", "one")
    finish(repo, "two", after=["one"] if declared else [])
    repo.commit({"line": "mine\n"})
    assert [result.id for result in repo.project.review()] == ["first"]
    assert "one" in repo.project.task("two").waiting_for
    repo.project.cycle()
    assert [result.id for result in repo.project.review()] == ["first", "one", "two"]
    assert [task for _, task in repo.launches()] == ["first", "one", "two", "one"]
    assert "mine\n=======\none\n" in (repo.top / "saw").read_text()


def test_a_task_that_waits_for_a_blocked_one_costs_a_tick_nothing(repo):
    repo.configure(repair_rounds=0)
    repo.agent(script=OWN_LINE)
    finish(repo, "one", "two")
    repo.commit({"line": "mine\n"})
    repo.project.cycle()
    assert repo.states() == {"one": "blocked", "two": "verifying"}
    assert repo.project.task("one").cause == "conflict"
    assert not repo.project.cycle(wait=True).events


def test_conflicts_between_parallel_tasks_use_up_no_repair_round(repo):
    meet = 'touch "$TOP/$SPECDOJO_TASK.$SPECDOJO_ATTEMPT"; until [ $(ls "$TOP"/*.1 | wc -l) = 4 ]; do sleep 0.02; done'
    repo.agent(
        script=f'{meet}; {{ grep -v "^[<=>]" line; echo $SPECDOJO_TASK; }} | sort -u > new; mv new line'
    )
    repo.add("a", "b", "c", "d")
    repo.project.cycle(parallel=4)
    assert repo.landed("line", STACK) == "a\nb\nc\nd"


def test_a_task_does_not_start_without_a_dependency_that_has_just_left_the_stack(repo):
    repo.configure(repair_rounds=0)
    finish(repo, "one")
    repo.add("two", after=["one"])
    repo.commit({"one.txt": "mine"})
    repo.project.run()
    assert (repo.states(), repo.launches()) == ({"one": "blocked", "two": "todo"}, [("a", "one")])


@pytest.mark.parametrize(("committed", "state"), [(True, "review"), (False, "deferred")])
def test_only_committed_merge_attributes_count(repo, committed, state):
    repo.commit({"one.txt": "start\n"})
    finish(repo, "one")
    (repo.path / ".gitattributes").write_text("*.txt merge=union\n")
    if committed:
        repo.git("add", ".gitattributes")
    repo.commit({"one.txt": "start\nmine\n"})
    repo.project.review()
    assert repo.states() == {"one": state}


def test_a_rejected_change_is_kept_and_blocks_the_finished_tasks_that_name_it(repo):
    finish(repo, "one", "other")
    finish(repo, "two", after=["one"])
    finish(repo, "three", after=["two"])
    (rejected,) = repo.project.reject("one")
    assert repo.landed("one.txt", rejected.kept) == "one by a"
    assert repo.states() == {"one": "cancelled", "other": "review", "two": "blocked", "three": "verifying"}
    assert (repo.project.task("two").cause, files(repo, STACK)) == ("dependency", ["other.txt"])
    assert not (repo.top / "repo.worktrees" / "one").exists()

    repo.project.unblock("two")
    repo.project.cycle()
    assert (files(repo, STACK), len(repo.launches())) == (["other.txt", "three.txt", "two.txt"], 4)


@pytest.mark.parametrize("verb", ["reject", "complete"])
def test_abandoned_work_does_not_land_when_its_task_is_reopened(repo, verb):
    finish(repo, "one")
    repo.project.reject("one") if verb == "reject" else repo.project.complete("one", force=True)
    repo.agent(script="touch fresh")
    repo.project.reopen("one")
    repo.project.cycle()
    repo.project.accept_all()
    assert files(repo) == ["fresh"]
    assert (
        repo.landed("one.txt", repo.git("for-each-ref", "--format=%(refname)", "refs/specdojo/kept"))
        == "one by a"
    )


@pytest.mark.parametrize("verb", ["cancel", "release", "block"])
def test_a_task_that_is_taken_away_leaves_the_stack_with_its_work_kept(repo, verb):
    finish(repo, "one", "two")
    getattr(repo.project, verb)("one")
    assert files(repo, STACK) == ["two.txt"]
    assert (repo.worktree("one") / "one.txt").exists()


@pytest.mark.parametrize("then", ["rebase", "forget"])
def test_work_that_was_once_tried_and_reverted_is_not_done_for_that(repo, then):
    repo.git("branch", "upstream")
    finish(repo, "older", "one")
    repo.project.accept("one")
    repo.git("revert", "--no-edit", "HEAD")
    repo.project.reopen("one")
    repo.project.cycle()
    if then == "rebase":
        repo.git("switch", "upstream")
        repo.commit({"theirs": ""})
        repo.git("rebase", "upstream", "main")
    else:
        (repo.state / "stack.json").unlink()
    assert [result.id for result in repo.project.review()] == ["older", "one"]


def test_a_task_that_undoes_part_of_another_waits_while_that_is_repaired(repo):
    repo.agent(script=f"[ $SPECDOJO_TASK = two ] && rm debug || {{ touch debug; {OWN_LINE}; }}")
    finish(repo, "one", "two")
    repo.commit({"line": "mine\n"})
    repo.project.cycle()
    assert (files(repo, STACK), len(repo.launches())) == (["line"], 3)


def test_tasks_that_all_conflict_are_repaired_in_turn_and_once_each(repo):
    tasks = [f"t{number}" for number in range(6)]
    repo.configure(verify="sleep 0.2")
    repo.agent(script='{ grep -v "^[<=>]" line; echo $SPECDOJO_TASK; } | sort -u > new; mv new line')
    repo.add(*tasks)
    repo.project.cycle()
    assert repo.landed("line", STACK).split() == tasks
    assert max(task.attempts for task in repo.project.status()) == 2


def test_a_repair_waits_for_a_dependency_that_has_left_the_stack(repo):
    repo.configure(repair_rounds=0)
    finish(repo, "one")
    finish(repo, "two", after=["one"], verify="false")
    repo.commit({"one.txt": "mine"})
    repo.project.unblock("two", msg="try again")
    repo.project.cycle(wait=True)
    assert (repo.states(), len(repo.launches())) == ({"one": "blocked", "two": "deferred"}, 2)
    assert repo.project.task("two").waiting_for == "one to be back in review"


def test_going_on_without_one_dependency_waives_no_other(repo):
    finish(repo, "one", "two")
    finish(repo, "three", after=["one", "two"])
    repo.project.reject("one")
    repo.project.unblock("three")
    repo.project.cycle()
    assert repo.project.task("three").state == "review"
    repo.project.reject("two")
    assert repo.project.task("three").cause == "dependency"


def test_a_dependency_that_has_landed_stays_met_for_finished_work(repo):
    finish(repo, "one")
    finish(repo, "two", after=["one"])
    repo.project.accept("one")
    repo.project.reopen("one")
    repo.project.cancel("one")
    assert len(repo.project.accept("two")) == 1


def test_a_repair_has_a_setup_that_fits_the_moved_base(repo):
    repo.commit({"lock": "1"})
    repo.configure(setup="cp lock installed")
    repo.agent(script=f'cp installed "$TOP/saw"; {OWN_LINE}')
    finish(repo, "one")
    repo.commit({"lock": "2", "line": "mine"})
    repo.project.cycle()
    assert ((repo.top / "saw").read_text(), files(repo, STACK)) == ("2", ["line", "lock"])
