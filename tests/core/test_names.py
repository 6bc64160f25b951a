import subprocess
from datetime import timedelta

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from specdojo import InputError
from specdojo.core.names import branch_of, check_id, slug_of
from specdojo.text.phrases import span


@pytest.mark.parametrize(
    "bad", ["", " a", "..", "../x", "a/b", "a\\b", "-rf", "--force", "a\nb", "\x1b[2J", "x" * 201]
)
def test_an_id_that_could_be_a_path_an_option_or_an_escape_is_refused(bad):
    with pytest.raises(InputError, match="can't be a task id"):
        check_id(bad)


@settings(max_examples=60)
@given(st.text("a.-_ @{}~^:?*[長lock", min_size=1, max_size=12))
@example("x.lock")
@example("長" * 200)
def test_every_allowed_id_has_a_valid_branch_and_folder(task_id):
    try:
        check_id(task_id)
    except InputError:
        task_id = f"x{task_id}x".strip()
    assert subprocess.run(["git", "check-ref-format", f"refs/heads/{branch_of(task_id)}"]).returncode == 0
    assert len(slug_of(task_id).encode()) < 200


def test_a_plain_id_is_its_own_folder_name_and_others_do_not_collide():
    assert [slug_of(name) for name in ("fix-login", "v1.2", "修正")] == ["fix-login", "v1.2", "修正"]
    assert len({slug_of(name) for name in ("a b", "a-b", "a:b", "a  b")}) == 4


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0, "0 s"), (59, "59 s"), (61, "1 min 1 s"), (7799, "2 h 10 min"), (3600, "1 h"), (90000, "1 d 1 h")],
)
def test_a_span_is_told_in_its_two_largest_units(seconds, words):
    assert span(timedelta(seconds=seconds)) == words
