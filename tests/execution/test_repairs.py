"""Work that can't land as it is."""

import pytest

from tests.repo import LANDED, WRITE, claude_says

MOVE_BASE = 'echo theirs > "$TOP/repo/README.md"; git -C "$TOP/repo" commit -qam "Move the base"'
CONFLICT = f"first && {{ echo ours > README.md; {MOVE_BASE}; exit; }}"


def test_a_failed_verify_goes_back_to_the_agent_with_its_output(repo):
    repo.configure(verify="test ! -e one.txt || test -e fixed || { echo 'expected 4, got 5'; exit 1; }")
    repo.agent(script=f"{WRITE}; first || touch fixed")
    repo.add("one")
    repo.project.run()
    assert repo.types("one") == ["added", "claimed", "finished", "returned", "resumed", *LANDED]
    assert "expected 4, got 5" in repo.prompt("one", 2)


@pytest.mark.parametrize("rounds", [0, 2])
def test_a_verify_that_keeps_failing_blocks_after_the_repair_rounds(repo, rounds):
    repo.configure(verify="true", repair_rounds=rounds)
    repo.agent()
    repo.add("one", verify="echo still wrong; false")
    assert repo.project.run().failed
    assert len(repo.launches()) == rounds + 1
    assert "still wrong" in repo.project.task("one").reason
    assert not (repo.path / "one.txt").exists()


def test_verify_sees_the_work_replayed_onto_the_base(repo):
    repo.configure(verify="grep -q theirs README.md && test -e one.txt")
    repo.agent(script=f"{WRITE}; {MOVE_BASE}")
    repo.add("one")
    repo.project.run()
    assert repo.types("one") == ["added", "claimed", *LANDED]


def test_a_base_that_moves_during_verify_is_verified_again_before_anything_lands(repo):
    move = MOVE_BASE.replace("$TOP", "$HOME/..")
    repo.configure(verify=f'cat README.md >> "$HOME/verified"; grep -q theirs README.md || {{ {move}; }}')
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert (repo.top / "home" / "verified").read_text() == "start\ntheirs\n"
    assert (repo.landed("README.md"), repo.landed("one.txt")) == ("theirs", "one by a")


def test_a_conflict_goes_back_to_the_agent(repo):
    repo.agent(script=f"{CONFLICT}; echo both > README.md")
    repo.add("one")
    repo.project.run()
    assert repo.landed("README.md") == "both"
    assert "conflict in README.md" in repo.prompt("one", 2)


@pytest.mark.parametrize("repair", ["true", "echo more >> README.md", "git commit -qam 'With markers'; true"])
def test_conflict_markers_never_land(repo, repair):
    repo.agent(script=f"{CONFLICT}; {repair}")
    repo.add("one")
    repo.project.run()
    assert repo.states() == {"one": "blocked"}
    assert "README.md" in repo.project.task("one").reason
    assert repo.landed("README.md") == "theirs"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("echo ours > README.md", "git rm -q README.md"), ("rm README.md", "echo theirs > README.md")],
)
def test_a_conflict_with_a_deletion_starts_its_repair_from_the_bases_side(repo, ours, theirs):
    meanwhile = f'(cd "$TOP/repo"; {theirs}; git commit -qam Moved)'
    repo.agent(script=f"first && {{ {ours}; {meanwhile}; exit; }}; cat README.md > seen; {WRITE}")
    repo.add("one")
    repo.project.run()
    assert "- README.md" in repo.prompt("one", 2)
    assert repo.landed("seen") == ("theirs" if "theirs" in theirs else "")


def test_after_a_persons_fix_unblock_goes_on_without_an_agent(repo):
    repo.configure(repair_rounds=0)
    repo.agent(script=CONFLICT)
    repo.add("one")
    repo.project.run()
    (repo.worktree("one") / "README.md").write_text("by hand\n")
    repo.project.unblock("one")
    repo.project.resume_due()
    assert (repo.landed("README.md"), len(repo.launches())) == ("by hand", 1)


def test_a_refusing_commit_hook_is_a_matter_for_repair(repo):
    hook = repo.path / ".git" / "hooks" / "pre-commit"
    hook.write_text("#!/bin/sh\necho 'lint: too long' >&2; exit 1\n")
    hook.chmod(0o755)
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert "lint: too long" in repo.prompt("one", 2)
    assert "lint: too long" in repo.project.task("one").reason
    hook.unlink()
    repo.project.unblock("one")
    repo.project.resume_due()
    assert (repo.states(), len(repo.launches())) == ({"one": "done"}, 2)


def test_only_a_person_merges_a_change_to_specdojos_own_folder(repo):
    repo.agent(script="mkdir -p .specdojo; echo 'verify = \"true\"' > .specdojo/extra.toml")
    repo.add("one")
    repo.project.run()
    repo.project.unblock("one")
    repo.project.resume_due()
    assert ".specdojo/extra.toml" in repo.project.task("one").reason
    assert not (repo.path / ".specdojo" / "extra.toml").exists()
    repo.git("cherry-pick", "refs/specdojo/tasks/one")
    repo.project.unblock("one")
    repo.project.resume_due()
    assert repo.states() == {"one": "done"}


def test_work_that_a_person_threw_away_does_not_count_as_done(repo):
    repo.configure(verify="test ! -e one.txt", repair_rounds=0)
    repo.agent()
    repo.add("one")
    repo.project.run()
    repo.git("clean", "-f", cwd=repo.worktree("one"))
    repo.project.unblock("one")
    repo.project.resume_due()
    assert repo.states() == {"one": "blocked"}


def test_a_nested_repository_is_kept_and_not_landed_as_an_empty_link(repo):
    identity = "-c user.name=x -c user.email=x@example.invalid"
    repo.agent(script=f"git init -q lib; cd lib; touch code; git add .; git {identity} commit -qm lib")
    repo.add("one")
    repo.project.run()
    assert "nested repository" in repo.project.task("one").reason
    assert (repo.worktree("one") / "lib" / "code").exists()


@pytest.fixture
def submodule(repo):
    repo.git("clone", "-q", ".", "../lib")
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", repo.top / "lib", "lib")
    repo.git("commit", "-qm", "Add a submodule")
    repo.configure(setup="git -c protocol.file.allow=always submodule -q update --init")


@pytest.mark.usefixtures("submodule")
@pytest.mark.parametrize("work", [WRITE, f"{CONFLICT}; echo both > README.md"])
def test_verify_sees_a_submodule_as_the_moved_base_has_it(repo, work):
    repo.git("config", "--global", "protocol.file.allow", "always")
    identity = "-c", "user.name=x", "-c", "user.email=x@example.invalid"
    repo.git(*identity, "-C", "../lib", "commit", "--allow-empty", "-m2")
    repo.git("-C", "lib", "pull", "-q")
    repo.configure(verify='git -C lib log -1 --format=%s > "$HOME/seen"')
    repo.agent(script=f'first && git -C "$TOP/repo" commit -qm Bump lib; {work}')
    repo.add("one")
    repo.project.run()
    assert (repo.states(), (repo.top / "home" / "seen").read_text()) == ({"one": "done"}, "2\n")


@pytest.mark.usefixtures("submodule")
def test_a_worktree_with_an_untouched_submodule_is_removed(repo):
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert (repo.states(), (repo.top / "repo.worktrees" / "one").exists()) == ({"one": "done"}, False)


@pytest.mark.parametrize("step", ["setup", "verify"])
def test_the_agent_is_shown_what_the_person_said_on_unblocking(repo, step):
    repo.configure(**{step: 'test -e "$HOME/mended"' + " -o ! -e one.txt" * (step == "verify")})
    repo.agent(script=f'{WRITE}; grep -q "use the v2" "$TOP"/prompts/* && touch "$HOME/mended"; true')
    repo.add("one")
    repo.project.run()
    if step == "setup":
        (repo.top / "home" / "mended").touch()
    repo.project.unblock("one", msg="use the v2 client")
    repo.project.resume_due()
    assert repo.prompt("one", repo.project.task("one").attempts).count("use the v2 client") == 1


FORMATTER = "grep -q good {0} || {{ echo good > {0}; exit 1; }}"


@pytest.mark.parametrize(
    "verify",
    [
        "rm -r made; test -e fixed && mkdir made && echo generated > made/file",
        "ln -sfn $HOME result; test -e fixed",
        "test -d deps || { mkdir -p deps/bin; touch deps/bin/tool; }; test -e deps/bin/tool -a -e fixed",
        "touch from-setup/report && test -e fixed",
        "git init -q scratch/repo; test -e fixed",
        "rm README.md; mkdir README.md; touch README.md/file; test -e fixed",
    ],
)
def test_a_failed_verify_spoils_neither_the_work_nor_the_next_verify(repo, verify):
    repo.configure(setup="mkdir from-setup", verify=f"test -e made || exit 0; {verify}", repair_rounds=2)
    repo.agent(
        script="case $SPECDOJO_ATTEMPT in 1) mkdir made; echo mine > made/file;; 3) touch fixed;; esac"
    )
    repo.add("one")
    repo.project.run()
    assert repo.git("ls-tree", "-r", "--name-only", "main").split() == ["README.md", "fixed", "made/file"]
    assert repo.landed("made/file") == "mine"
    assert not (repo.top / "repo.worktrees" / "one").exists()


def test_a_folder_that_setup_links_to_the_main_checkout_is_never_touched_there(repo):
    repo.commit({"data/file": "committed"})
    repo.configure(setup=f"rm -r data; ln -s '{repo.path}/data' data")
    repo.agent(script=f'{WRITE}; echo edited meanwhile > "$TOP/repo/data/file"')
    repo.add("one")
    repo.project.run()
    assert (repo.landed("data/file"), repo.landed("one.txt")) == ("committed", "one by a")
    assert (repo.path / "data" / "file").read_text() == "edited meanwhile\n"
    assert not (repo.top / "repo.worktrees" / "one").exists()


@pytest.mark.parametrize("file", ["README.md", "generated"])
@pytest.mark.parametrize("staging", ["", "trap 'git add --all' EXIT; "])
def test_verify_never_passes_thanks_to_what_an_earlier_verify_left(repo, file, staging):
    repo.configure(verify=f"test -e one.txt || exit 0; {staging}{FORMATTER.format(file)}")
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert repo.types("one") == ["added", "claimed", "finished", "returned", "resumed", "finished", "blocked"]
    assert "verify failed" in repo.project.task("one").reason
    assert repo.git("diff", "--name-only", "main", "refs/specdojo/tasks/one") == "one.txt"


@pytest.mark.parametrize(
    ("left", "incoming"), [("README.md", "README.md"), ("lock", "lock"), ("lib/a", "lib"), ("lib", "lib/a")]
)
def test_what_setup_left_makes_way_for_the_base_and_the_rest_of_it_stays(repo, left, incoming):
    write = 'mkdir -p "$(dirname {0})"; echo {1} >> {0}'.format
    repo.configure(setup=f"touch tools; {write(left, 'setup')}; true", verify="test -e tools")
    repo.agent(
        script=f'{WRITE}; cd "$TOP/repo"; {write(incoming, "theirs")}; git add {incoming}; git commit -qm Moved'
    )
    repo.add("one")
    repo.project.run()
    assert repo.types("one") == ["added", "claimed", *LANDED]
    assert repo.git("grep", "setup", "main", check=False) == ""
    assert repo.landed(incoming).endswith("theirs")


@pytest.mark.parametrize(
    ("denied", "then", "state"),
    [
        ("one.txt", "true", "blocked"),
        ("one.txt", "echo rest >> one.txt", "done"),
        ("../notes", "true", "done"),
    ],
)
def test_half_done_work_does_not_land_because_the_next_agent_could_edit_nothing(repo, denied, then, state):
    denial = {"tool_name": "Edit", "tool_input": {"file_path": denied}}
    repo.agent("a", f"{WRITE}; limit 3600")
    repo.agent("b", f"{then}; {claude_says(permission_denials=[denial])}", provider="claude")
    repo.add("one")
    repo.project.run()
    assert repo.states() == {"one": state}
    assert ("not allowed to edit one.txt" in repo.cli("exec", "history", "one")) == (state == "blocked")
