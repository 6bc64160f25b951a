"""Files that are made for one run of a CLI."""

import os
import tempfile
from pathlib import Path

from specdojo.system.layout import write_whole


def write_program(file: Path, text: str) -> Path:
    file.parent.mkdir(exist_ok=True)
    write_whole(file, os.fsencode(text))
    file.chmod(0o755)
    return file


def alias_without(separator: str, path: str) -> str:
    """Another name for a path that would be cut in two in a list, such as PATH."""
    if separator not in path or not path.startswith("/"):
        return path
    link = Path(tempfile.mkdtemp(prefix="specdojo-"), f"link{Path(path).suffix}")
    link.symlink_to(path)
    return str(link)
