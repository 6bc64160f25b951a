"""`--dry-run` with finished work that has not landed."""

import pytest


@pytest.fixture
def verifying(repo):
    """Task `first` is finished, and verify is stalled until the file `mended` exists. `second` comes after it."""
    repo.agent()
    repo.configure(land="review", verify=f"test -e '{repo.top}/mended'")
    repo.add("first")
    repo.add("second", after=["first"])
    return repo


def rehearse(repo):
    """What it would start, and what it said. It must have changed nothing."""

    def traces():
        return repo.log.read_bytes(), repo.git("for-each-ref"), repo.launches(), repo.states()

    said, before = [], traces()
    repo.project.workspace.warn = said.append
    started = repo.project.cycle(dry_run=True).started
    assert traces() == before
    return started, said


def test_what_waits_for_a_stalled_verify_is_not_promised_before_the_next_trial(verifying, wall):
    verifying.project.cycle()
    (verifying.top / "mended").touch()

    started, (said,) = rehearse(verifying)
    assert said.startswith("Verify waits: it fails without any task's change too.")
    assert started == verifying.project.cycle().started == []

    wall.advance(minutes=20)

    assert rehearse(verifying) == (["second"], ["A real run verifies first."])
    assert verifying.project.cycle().started == ["second"]


def test_work_that_would_be_accepted_is_named_whether_or_not_it_is_verified_yet(verifying):
    (verifying.top / "mended").touch()
    verifying.project.run("first")
    assert rehearse(verifying) == (["second"], [])
    verifying.configure(verify="false")
    verifying.project.cycle()
    verifying.configure(land="merge", verify="true")

    assert rehearse(verifying) == ([], ["A real run verifies second.", "A real run accepts first, second."])
