"""What keeps Claude Code's sandbox from starting."""

import sys

import pytest

from specdojo.launch.claude_sandbox import obstacle


@pytest.mark.skipif(sys.platform != "linux", reason="only there does it need sockets")
def test_a_tmpdir_that_is_too_long_for_a_socket_is_named():
    assert "TMPDIR" in obstacle({"TMPDIR": "/" + "x" * 74, "PATH": ""})
    assert "TMPDIR" not in obstacle({"TMPDIR": "/tmp", "PATH": ""})
