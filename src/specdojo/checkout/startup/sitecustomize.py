"""Run by the project's own Python, of any version, when an editable install is redirected to a worktree.

It hides the person's copy, from which Python would still import a module that the work has deleted or renamed.
"""

import os
import sys


def _hide() -> None:
    hidden = set(os.environ.get("SPECDOJO_HIDDEN_IMPORTS", "").split(os.pathsep))

    def is_hidden(path: object) -> bool:
        return isinstance(path, str) and os.path.realpath(path) in hidden

    def file_of(finder: object) -> object:
        return getattr(sys.modules.get(getattr(finder, "__module__", "")), "__file__", None)

    here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib would slow every start)
    sys.path[:] = [path for path in sys.path if path != here and not is_hidden(path)]
    sys.meta_path[:] = [finder for finder in sys.meta_path if not is_hidden(file_of(finder))]


def _run_the_one_that_this_shadows() -> None:
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _hide()
    _run_the_one_that_this_shadows()
