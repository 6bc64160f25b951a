"""The warning about files that a prompt names and its agent won't have."""

import pytest
import tomli_w

from specdojo.operations.prompts import warnings_for


@pytest.fixture
def checkout(repo):
    repo.commit({"src/app.py": "", "src/edited.py": "", ".gitignore": ".env\ndata/\n"})
    for name in ("plan.md", "my notes.txt", "計画.md", "src/edited.py", ".env", "data/big.csv"):
        (repo.path / name).parent.mkdir(exist_ok=True)
        (repo.path / name).write_text("mine")
    return repo


def warned(repo, prompt):
    return " ".join(warnings_for(repo.project.workspace, [prompt]))


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        ("Follow plan.md.", "plan.md"),
        ("See [the plan](./plan.md#part-2)", "plan.md"),
        ("Do what @plan.md says", "plan.md"),
        ("Fix src/edited.py:12:3", "src/edited.py"),
        ("Read `my notes.txt`", "my notes.txt"),
        ("Use the key in .env", ".env"),
        ("Load all of data/", "data"),
        ("計画.md に従って", "計画.md"),
        ("計画.mdに従って実装する。", "計画.md"),
        ("手順は「plan.md」を参照。", "plan.md"),
    ],
)
def test_a_file_that_is_new_edited_or_ignored_is_named(checkout, prompt, name):
    assert f"won't have {name} as you do" in warned(checkout, prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "Fix src/app.py and README.md, e.g. in src/ or ./",
        "Write docs/new.md",
        "Make a plan, with data",
        "See https://example.invalid/plan.md, ~nobody-at-all/x and ../plan.md",
        "Look at .git/config",
        f"{'x' * 5000}.md \0 :(bad).md",
    ],
    ids=lambda prompt: prompt[:20],
)
def test_nothing_is_said_of_committed_files_or_of_words_that_name_none(checkout, prompt):
    assert warned(checkout, prompt) == ""


def test_a_file_that_is_copied_into_each_worktree_is_fine(checkout):
    (checkout.path / ".worktreeinclude").write_text(".env\ndata/\n")
    assert warned(checkout, "Use .env, data/ and data/big.csv") == ""


def test_a_file_that_only_the_checked_out_branch_has_is_named(checkout):
    checkout.git("switch", "-qc", "feature")
    checkout.commit({"feature.md": ""})
    assert "won't have feature.md" in warned(checkout, "Read feature.md")


def test_a_path_into_the_checkout_is_warned_of_even_if_it_is_committed(checkout):
    assert "in your own checkout" in warned(checkout, f"Fix {checkout.path}/src/app.py")


def test_add_and_load_warn_on_stderr_once_and_queue_the_task_all_the_same(checkout):
    out, err = checkout.start("task", "add", "one", "--prompt", "Follow plan.md").communicate()
    assert (out, "won't have plan.md" in err) == ("Added one\n", True)

    tasks = [{"id": name, "prompt": f"Do part {name} of plan.md"} for name in ("two", "three")]
    tasks.append({"id": "mine", "prompt": "Fill in .env", "human": True})
    (checkout.top / "tasks.toml").write_text(tomli_w.dumps({"task": tasks}))

    assert checkout.cli("task", "load", "../tasks.toml").count("won't have plan.md as") == 1
    assert "won't have" not in checkout.cli("task", "load", "../tasks.toml")
    assert set(checkout.states()) == {"one", "two", "three", "mine"}
