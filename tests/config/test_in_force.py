"""A configuration runs commands, so it matters where it came from."""

import pytest

from specdojo import Project


@pytest.fixture
def contributor(repo):
    """The checkout is on a branch whose configuration would run something else."""
    repo.agent()
    repo.configure(verify="true")
    repo.git("add", ".specdojo")
    repo.git("commit", "-m", "Configure")

    def switch(**settings):
        repo.git("switch", "-c", "contributor")
        repo.configure(verify='touch "$HOME/ran"', **settings)
        repo.git("commit", "-am", "A pull request")

    return switch


def verify_in_force(repo):
    with Project(repo.path) as project:
        return project.workspace.config.verify


@pytest.mark.parametrize("settings", [{}, {"base": "contributor"}, {"nonsense": 1}])
def test_one_that_arrives_with_another_branch_does_not_apply(repo, contributor, settings):
    repo.add("one")
    contributor(**settings)
    repo.cli("exec", "cycle")
    assert (repo.states(), (repo.top / "home" / "ran").exists()) == ({"one": "done"}, False)
    assert "specdojo config adopt" in repo.cli("exec", "status")


@pytest.mark.parametrize("settings", [{}, {"base": "contributor"}])
def test_with_none_in_force_yet_the_main_lines_own_applies(repo, contributor, settings):
    contributor(**settings)
    assert verify_in_force(repo) == "true"


def test_an_uncommitted_edit_on_such_a_branch_does_not_bring_the_rest_in(repo, contributor):
    verify_in_force(repo)
    contributor()
    repo.configure(parallel=3)
    assert verify_in_force(repo) == "true"


@pytest.mark.parametrize("how", ["adopt", "merge"])
def test_it_applies_once_a_person_adopts_or_merges_it(repo, contributor, how):
    verify_in_force(repo)
    contributor()
    repo.cli("config", "adopt") if how == "adopt" else repo.git("fetch", ".", "contributor:main")
    assert "ran" in verify_in_force(repo)
    assert "adopt" not in repo.cli("exec", "status")


@pytest.mark.parametrize("staged", [False, True])
def test_uncommitted_edits_count_on_any_branch_that_has_the_bases_version(repo, contributor, staged):
    verify_in_force(repo)
    repo.git("switch", "-c", "feature")
    repo.configure(verify="make test")
    if staged:
        repo.git("add", ".specdojo")
    assert verify_in_force(repo) == "make test"


def test_a_file_that_a_switch_has_only_just_written_is_no_edit(repo, contributor):
    verify_in_force(repo)
    (repo.path / ".git/index.lock").touch()
    repo.configure(verify="theirs")
    assert verify_in_force(repo) == "true"


def test_the_last_one_stays_on_a_branch_that_has_none(repo, contributor):
    repo.add("one")
    repo.git("switch", "--detach", "main~")
    repo.cli("exec", "cycle")
    assert repo.landed("one.txt") == "one by a"


def test_one_in_a_merge_that_is_not_committed_does_not_apply(repo, contributor):
    verify_in_force(repo)
    contributor()
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "--no-commit", "contributor")
    assert verify_in_force(repo) == "true"


def test_status_tells_of_a_newer_one_on_the_base(repo, contributor):
    verify_in_force(repo)
    repo.configure(verify="make strict")
    repo.git("commit", "-am", "Stricter")
    repo.git("switch", "-c", "older", "main~")
    assert "main has a newer .specdojo/config.toml" in repo.cli("exec", "status")
