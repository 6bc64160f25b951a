"""Steps that the tests of worktrees and changes share."""

import os
import shutil
import subprocess

import pytest

COMMIT = "git add -A; git commit -qm work"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def sh(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def program(file, script):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


def hook(repo, script, name="pre-commit"):
    program(repo.path / ".git/hooks" / name, script)


def work(repo, script, task="t", **spec):
    """Has an agent do one task with a script in which every command must succeed."""
    repo.agent(script=f"set -e\n{script}")
    repo.add(task, **spec)
    repo.project.cycle()
    return repo.project.task(task)


def result(repo, task="t"):
    found = {result.id: result for result in repo.project.review()}
    assert task in found, (repo.project.task(task), repo.project.history(last=2))
    return found[task]


def change(repo, script, **spec):
    """The paths that such a task changes."""
    work(repo, script, **spec)
    return sorted(result(repo).files)


def is_stored(repo, text):
    """Whether any object of the person's has the text, reachable or not."""
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return text.encode() in subprocess.run(command, cwd=repo.path, capture_output=True, check=True).stdout


def without_root():
    """What to put before a command so that permissions bind it."""
    if os.geteuid():
        return ""
    prefix = "setpriv --bounding-set=-dac_override,-dac_read_search"
    if subprocess.run(f"{prefix} true", shell=True, capture_output=True).returncode:
        pytest.skip("needs setpriv, or a user other than root")
    return prefix
