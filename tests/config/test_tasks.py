import pytest

from specdojo import InputError, RefusedError, TaskSpec

TASKS = """\
[[task]]
id = "docs"
prompt_file = "docs.md"
after = ["api"]
estimate = "30m"

[[task]]
id = "api"
prompt = "Add the endpoint"
agents = ["a"]
"""


@pytest.fixture
def load(repo):
    repo.agent()
    (repo.top / "docs.md").write_bytes("\ufeff説明を書く\r\n".encode())

    def load(text):
        (repo.top / "tasks.toml").write_text(text)
        return [(event.type, event.task) for event in repo.project.load(repo.top / "tasks.toml")]

    return load


def test_loading_adds_what_is_new_and_revises_only_what_has_not_started(repo, load):
    assert load(TASKS) == [("added", "docs"), ("added", "api")]
    assert repo.project.spec("docs") == TaskSpec(prompt="説明を書く\n", after=("api",), estimate=0.5)
    assert load(TASKS) == []
    repo.project.claim("api")
    assert load(TASKS.replace("30m", "1h").replace("endpoint", "route")) == [("revised", "docs")]
    assert repo.project.spec("api").prompt == "Add the endpoint"
    assert "left alone because they have started: api" in repo.cli("task", "load", "../tasks.toml")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (
            'after = ["api"]',
            'after = ["apii"]',
            "docs comes after apii, but there is no such task. Did you mean api?",
        ),
        ('agents = ["a"]', 'after = ["docs"]', "docs -> api -> docs"),
        ('after = ["api"]', 'after = ["docs"]', "docs -> docs"),
        ('agents = ["a"]', 'agents = ["z"]', "names the agent z"),
        ('id = "docs"', 'id = "api"', "this id is used twice"),
        ('id = "docs"', 'id = "API"', "differ only in letter case"),
        ('id = "docs"', 'id = "../docs"', "can't be a task id"),
        ('id = "docs"', "", "task[1] lacks the key `id`"),
        ("after =", "depends_on =", "`depends_on` in task['docs']. Did you mean after?"),
        ("prompt =", "promt =", "`promt` in task['api']. Did you mean prompt?"),
        ("[[task]]", "[[tasks]]", "Did you mean task?"),
        ("docs.md", "gone.md", "gone.md: No such file"),
        ("Add the endpoint", " ", "api has an empty prompt"),
        ('"30m"', '"soon"', "'soon' is no duration"),
        ('"30m"', "-1", "must be zero or more"),
        ('endpoint"', "endpoint", "line 9"),
    ],
)
def test_one_mistake_refuses_the_whole_file_by_name(repo, load, old, new, complaint):
    with pytest.raises(InputError, match=r"tasks\.toml") as error:
        load(TASKS.replace(old, new))
    assert complaint in str(error.value)
    assert not repo.states()


def test_a_revision_cannot_close_a_cycle_through_tasks_outside_the_file(repo, load):
    repo.add("api")
    repo.add("outside", after=["api"])
    with pytest.raises(InputError, match="api -> outside -> api"):
        load('[[task]]\nid = "api"\nprompt = "x"\nafter = ["outside"]')


def test_ids_that_differ_only_in_case_are_the_same_task(repo):
    repo.add("Fix")
    with pytest.raises(RefusedError, match="letter case"):
        repo.add("fix")
    repo.add("next", after=["FIX"])
    assert repo.project.task("NEXT").after == ("Fix",)


def test_input_past_the_stated_limits_is_refused(repo, monkeypatch):
    with pytest.raises(InputError, match="limit of 1 MiB"):
        repo.project.add("long", "x" * (2**20 + 1))
    monkeypatch.setattr("specdojo.core.decide.tasks.MAX_TASKS", 1)
    with pytest.raises(InputError, match="at most 1 tasks"):
        repo.add("one", "two")
