"""With no room to write, a command works or says why not. A limit on the size of files stands in for the disk."""

import resource

import pytest


def no_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@pytest.fixture
def morning(repo):
    repo.agent()
    repo.configure(land="review", verify="echo passed")
    repo.add("t")
    repo.project.cycle()
    repo.add("next")
    repo.project.close()
    return repo


def test_looking_still_works(morning):
    """But not `review`: it runs git, which needs room in the temporary folder too."""
    for command, shown in [
        ("exec status", "To review"),
        ("exec history", "verified"),
        ("exec logs t", "passed"),
    ]:
        assert shown in morning.cli(*command.split(), preexec_fn=no_room)


def test_writing_fails_with_a_message_and_works_once_there_is_room(morning):
    before = morning.log.read_bytes(), morning.git("rev-parse", "main")
    for command in ["task add new --prompt x", "exec cycle", "review accept t", "review reject t", "report"]:
        assert "Error: " in morning.cli(*command.split(), code=1, preexec_fn=no_room)
    assert (morning.log.read_bytes(), morning.git("rev-parse", "main")) == before

    morning.project.cycle()
    morning.project.accept_all()
    assert morning.states() == {"t": "done", "next": "done"}
