"""The environment of a command in a worktree: it must use that folder's code, not the person's copy."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from specdojo.git.command import unattended

_PACKAGE_FOLDERS = "lib/python*/site-packages", "local/lib/python*/dist-packages", "lib/python*/dist-packages"


def environment_in(worktree: Path, root: Path, command: str = "") -> dict[str, str]:
    """`PYTHONPATH` comes before an editable install, so it can point each of those at the worktree."""
    variables = unattended()
    # Once its `.git` is deleted, git must not go on to a repository further up.
    ceilings = str(worktree.parent), variables.get("GIT_CEILING_DIRECTORIES")
    variables["GIT_CEILING_DIRECTORIES"] = os.pathsep.join(filter(None, ceilings))
    given = [Path(entry) for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry]
    installs = {file: _import_folders(file, root) for file in _editable_files(root, command)}

    def moved(path: Path) -> Path | None:
        resolved = path.resolve()
        inside = path.is_absolute() and resolved.is_relative_to(root)
        return target if inside and (target := worktree / resolved.relative_to(root)).is_dir() else None

    entries, hidden = [moved(path) or path for path in given], list[Path]()
    for file, folders in installs.items():
        entries += filter(None, map(moved, folders))
        if file.suffix == ".py":
            hidden += [file] if folders and all(map(moved, folders)) else []
        elif file.name != "easy-install.pth":  # whose packages have their metadata in the person's copy
            hidden += filter(moved, folders)
    if hidden:
        entries.insert(0, Path(__file__).with_name("startup"))
        variables["SPECDOJO_HIDDEN_IMPORTS"] = os.pathsep.join(str(path.resolve()) for path in hidden)
    if entries != given:
        variables["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(map(str, entries)))
    return variables


def stubborn_install(root: Path, command: str) -> Path | None:
    """An editable install of the person's copy that `PYTHONPATH` can't override, as meson-python makes."""
    for file in _editable_files(root, command):
        if file.suffix == ".py" and (packages := _packages(file, root)):
            renamed = any(name and _top(name, path) is None for name, path in packages)
            if renamed or "meta_path.insert" in _text(file):
                return file
    return None


def _editable_files(root: Path, command: str) -> Iterator[Path]:
    """Of each Python that the command might run: on PATH, or named in it."""
    programs = [
        Path(word).expanduser().parent for word in re.findall(r"(?:~(?=/)|(?<![\w.}]))/[^\s'\";&|]+", command)
    ]
    folders = [*(Path(entry) for entry in os.get_exec_path() if entry.startswith("/")), *programs]
    prefixes = {folder.parent for folder in folders} | {Path(os.environ.get("VIRTUAL_ENV", "/"))}
    prefixes.add(Path(os.environ.get("HOME", "/"), ".local"))
    for prefix in sorted(prefixes):
        for pattern in _PACKAGE_FOLDERS:
            for packages in prefix.glob(pattern):
                for name in sorted(os.listdir(packages)):  # noqa: PTH208 (a Path for each would cost more than the rest)
                    if name.endswith(".pth") or (name.endswith(".py") and "editable" in name):
                        yield packages / name


def _import_folders(file: Path, root: Path) -> list[Path]:
    if file.suffix == ".py":
        tops = (_top(name, path) if name else path.parent for name, path in _packages(file, root))
        return list(filter(None, tops))
    return [file.parent / line.rstrip() for line in _text(file).splitlines() if line.startswith(("/", "../"))]


def _top(package: str, path: Path) -> Path | None:
    """The folder from which `path` is imported under that dotted name, if there is one."""
    parts = tuple(package.split("."))
    return path.parents[len(parts) - 1] if path.with_suffix("").parts[-len(parts) :] == parts else None


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:  # Python passes over it too
        return ""


def _packages(finder: Path, root: Path) -> list[tuple[str, Path]]:
    """The paths in the person's checkout that a finder has, each with the package that it stands for, if it says."""
    pairs = re.findall(r"""(?:['"]([\w.]+)['"][:,] ?\[?)?['"](/[^'"\n]+)['"]""", _text(finder))
    paths = ((name, Path(path.removesuffix("/__init__.py"))) for name, path in pairs)
    return [(name, path) for name, path in paths if path.resolve().is_relative_to(root)]
