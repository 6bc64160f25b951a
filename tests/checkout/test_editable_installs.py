"""Commands in a worktree import its code, not the person's copy that `pip install -e` points to."""

import os
import venv

import pytest

from tests.checkout.steps import change, work

# What setuptools writes for a project that has no `src` folder, less the namespace hook.
FINDER = """\
import importlib.machinery, importlib.util, sys
MAPPING: dict[str, str] = {mapping!r}
NAMESPACES: dict[str, list[str]] = {namespaces!r}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")
        if (parent := name.rpartition(".")[0]) in MAPPING:
            return importlib.machinery.PathFinder.find_spec(name, [MAPPING[parent]])
sys.meta_path.append(Finder)
"""
CHECK = "python -B -c 'import json, shop; json.loads; assert shop.TOTAL == 2'"


@pytest.fixture
def packages(repo, monkeypatch):
    venv.create(repo.top / "venv", symlinks=True)
    monkeypatch.setenv("PATH", f"{repo.top}/venv/bin:{os.environ['PATH']}")
    repo.commit({"src/shop/__init__.py": "TOTAL = 1\n", "src/shop/json.py": "", "src/shop/data/a": ""})
    repo.configure(verify=CHECK)
    return next(repo.top.glob("venv/lib/*/site-packages"))


def install_finder(packages, mapping, namespaces):
    (packages / "__editable___shop_finder.py").write_text(
        FINDER.format(mapping=mapping, namespaces=namespaces)
    )
    (packages / "__editable__.shop.pth").write_text("import __editable___shop_finder\n")


def is_redirected(repo):
    return change(repo, f"echo 'TOTAL = 2' > src/shop/__init__.py; {CHECK}") == ["src/shop/__init__.py"]


@pytest.mark.parametrize("relative", [False, True])
def test_a_pth_file_is_redirected_for_the_agent_and_for_verify(repo, packages, relative):
    source = repo.path / "src"
    (packages / "shop.pth").write_text(f"{os.path.relpath(source, packages) if relative else source}\n")
    (packages / "dangling.pth").symlink_to("nowhere")
    assert is_redirected(repo)


def test_a_setuptools_finder_is_redirected_without_hiding_other_modules(repo, packages):
    shop = f"{repo.path}/src/shop"
    install_finder(packages, {"shop": shop}, {"shop.data": [f"{shop}/data"]})
    assert is_redirected(repo)


@pytest.mark.parametrize("module", ["shop", "shop.json"])
def test_a_module_that_the_work_has_deleted_is_not_found_in_the_persons_copy(repo, packages, module):
    (packages / "shop.pth").write_text(f"{repo.path}/src\n")
    install_finder(packages, {"shop": f"{repo.path}/src/shop"}, {})
    repo.commit({"src/other.py": ""})
    repo.configure(verify=f"python -B -c 'import {module}'", repair_rounds=0)
    assert work(repo, f"rm -r src/{module.replace('.', '/')}*").cause == "verify"


def test_the_projects_own_sitecustomize_still_runs(repo, packages):
    (packages / "shop.pth").write_text(f"{repo.path}/src\n")
    repo.commit({"src/sitecustomize.py": "print('customized')"})
    assert change(repo, "python -B -c '' | grep customized; echo 'TOTAL = 2' > src/shop/__init__.py")


def test_the_persons_pythonpath_is_redirected(repo, packages, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "src"))
    assert is_redirected(repo)


def test_an_install_that_cannot_be_redirected_holds_verify_and_blames_no_task(repo, packages):
    install_finder(packages, {"store": f"{repo.path}/src/shop"}, {})
    assert work(repo, "echo 'TOTAL = 2' > src/shop/__init__.py").state == "verifying"
    assert "editable install" in repo.cli("exec", "status")
