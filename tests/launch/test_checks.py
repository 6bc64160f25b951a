"""What an agent with no sandbox may run."""

import subprocess

import pytest

from specdojo.launch.checks import allowed_commands, allowed_programs


def rules(check):
    return [command.text + " *" * command.extensible for command in allowed_commands([check])[1:]]


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("uv run pytest\n", ["uv run pytest *"]),
        ("python -m pytest", ["python -m pytest *"]),
        ("CI=1 npm test", ["CI=1 npm test *"]),
        ("mypy .", ["mypy . *"]),
        ("make", ["make"]),
        ("node --test", ["node --test"]),
        ("pytest -k 'not slow'", ["pytest -k 'not slow' *"]),
        ("cd api; go test ./...", ["cd api", "go test ./... *", "cd api; go test ./..."]),
        ("rm -rf build && pytest", ["rm -rf build", "pytest *", "rm -rf build && pytest"]),
        ("ruff check\npytest", ["ruff check *", "pytest *"]),
    ],
)
def test_a_plain_check_is_allowed_part_by_part(check, expected):
    assert rules(check) == expected


@pytest.mark.parametrize(
    "check",
    [
        *(
            "bash",
            "/bin/sh -e",
            "python3.15 -u",
            "uv run python",
            "uv run",
            "env CI=1",
            "CI=1",
            "true && node",
        ),
        *(
            "cat tests.sh | sh",
            "python < t.py",
            "pytest tests/*.py",
            "pytest $ARGS",
            "pytest `ls`",
            "pytest a?",
        ),
        *("sh -c 'a; rm b'", "pytest 'open", "if true; then pytest; fi", "a), Bash(b", "a & b", "a \\; b"),
    ],
)
def test_any_other_is_left_to_the_script(check):
    assert rules(check) == []
    assert allowed_programs([check]) == ["specdojo-verify"]


@pytest.mark.parametrize(
    ("check", "programs"),
    [
        ("pytest -q && ruff check", ["pytest", "ruff"]),
        ("./scripts/test.sh", ["./scripts/test.sh"]),
        *(
            (check, [])
            for check in ("uv run pytest", ".venv/bin/python -m pytest", "sh t.sh", "find .", "git diff")
        ),
    ],
)
def test_a_whole_program_is_allowed_only_if_all_it_does_is_check(check, programs):
    assert allowed_programs([check])[1:] == programs


def test_with_no_checks_nothing_is_allowed(start):
    assert allowed_commands([]) == allowed_programs([]) == []
    assert start("copilot", checks=[]).advice == ""


def test_the_script_runs_each_check_as_written_in_the_worktree_until_one_fails(start):
    checks = ["""printf '%s\\n' "it's" '$HOME' "$PWD" # a comment""", "exit 3", "echo too far"]
    started = start("copilot", checks=checks, name="it's a:$(b)")

    done = subprocess.run(["specdojo-verify"], env=started.variables, capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (3, f"it's\n$HOME\n{started.run.worktree}\n")
