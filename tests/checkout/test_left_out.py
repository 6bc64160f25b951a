"""What `setup` made, what is plainly not work, and what is brought along."""

import pytest

from tests.checkout.steps import COMMIT, change, hook, is_stored, result, sh, work

SECRET = "made-up-secret"
KEY = "-----BEGIN RSA PRIVATE KEY-----"


@pytest.fixture
def set_up(repo):
    """`setup` makes a file, an ignored file and an ignored folder, and edits and deletes tracked files."""
    repo.commit({".gitignore": "*.local\ndeps/\n", "settings": "blank\n", "placeholder": "1\n"})
    (repo.top / "secret").write_text(SECRET)
    copies = "for to in made db.local deps/x settings; do cp ../../secret $to; done"
    repo.configure(setup=f"mkdir deps; rm placeholder; {copies}")
    return repo


@pytest.mark.parametrize(
    "script",
    [
        f"git add -Af; {COMMIT}",
        "git stash -qa; git stash pop -q",
        "git reset -q --hard; git clean -qfdx",
        "touch made settings; cp made x; mv x made",
    ],
)
def test_what_setup_made_never_enters_the_object_store(set_up, script):
    hook(set_up, "git add -A")
    assert change(set_up, f"{script}; echo 1 > new") == ["new"]
    assert not is_stored(set_up, SECRET)


def test_what_setup_made_stays_out_once_it_is_no_longer_ignored(set_up):
    assert change(set_up, f"echo other > .gitignore; {COMMIT}") == [".gitignore"]
    assert result(set_up).left_out == ("db.local", "deps/")
    assert not is_stored(set_up, SECRET)


def test_what_setup_made_stays_out_of_work_that_is_saved_and_moved(set_up):
    work(set_up, "if first; then echo mine > README.md; past_limit; fi; echo both > README.md")
    set_up.commit({"README.md": "theirs\n"})
    set_up.when_due("t")
    assert result(set_up).files == ["README.md"]
    assert not is_stored(set_up, SECRET)


def test_a_file_of_setups_is_work_once_the_agent_edits_it_or_a_person_lets_it_in(set_up):
    assert change(set_up, "echo edited > settings") == ["settings"]
    set_up.project.include("t", "made")
    assert result(set_up).files == ["made", "settings"]


def test_a_new_file_beside_an_ignored_one_of_setups_is_work(repo):
    repo.commit({".gitignore": "*.o\n"})
    repo.configure(setup="mkdir -p src/native; touch src/native/lib.o")
    assert change(repo, "echo 1 > src/native/lib.c") == ["src/native/lib.c"]


def test_junk_is_left_out_and_listed_but_its_look_alikes_land(repo):
    script = f"""mkdir -p web/node_modules/x env/lib
        for to in .env web/.env.local web/node_modules/x/a env/pyvenv.cfg env/lib/a; do echo {SECRET} > $to; done
        printf '%s\\n' '{KEY}' {SECRET} > deploy; head -c 10000001 /dev/zero > dump; ln -s "$TOP/repo" link
        echo KEY= > .env.example; echo 'Starts with {KEY}' > keys.md; ln -s README.md inner; {COMMIT}"""
    assert change(repo, script) == [".env.example", "inner", "keys.md"]
    junk = ".env", "deploy", "dump", "env/", "link", "web/.env.local", "web/node_modules/"
    assert result(repo).left_out == junk
    assert not is_stored(repo, SECRET)


def test_what_was_left_out_outlasts_accept_until_gc(repo):
    work(repo, "echo 1 | tee new .env")
    folder = repo.worktree("t")
    assert ".env" in repo.cli("review")
    repo.project.accept("t")
    assert (folder / ".env").exists()
    repo.cli("gc")
    assert not folder.exists()


def test_a_person_lets_files_and_folders_in_without_another_run(repo):
    repo.commit({".gitignore": "lib/\n"})
    task = work(repo, "mkdir -p lib node_modules/x; echo 1 | tee .env test.env lib/a node_modules/x/a")
    assert task.cause == "no_change"
    assert "review include" in task.reason
    repo.cli("review", "include", "t", "test.env", "node_modules/")
    repo.cli("review", "include", "t", "lib")
    assert result(repo).files == ["lib/a", "node_modules/x/a", "test.env"]
    assert (result(repo).left_out, len(repo.launches())) == ((".env",), 1)


def test_tracked_files_that_look_like_junk_may_be_edited_and_moved(repo):
    repo.commit({".env": "1\n", "old/test.pem": f"{KEY}\n", "old/node_modules/x/a": "2\n"})
    work(repo, "echo 2 > .env; mv old new")
    repo.project.accept("t")
    assert repo.git("ls-files").split() == [".env", "README.md", "new/node_modules/x/a", "new/test.pem"]
    assert repo.landed(".env") == "2"


def test_a_link_to_the_persons_copy_of_a_tracked_folder_deletes_nothing(repo):
    repo.commit({"data/a": "1\n"})
    assert change(repo, "rm -r data; ln -s ../../repo/data data; echo 1 > new") == ["new"]


def test_only_ignored_files_that_worktreeinclude_names_are_copied_and_none_lands(repo):
    repo.commit({".gitignore": "*.local\ncerts/\n", ".worktreeinclude": "db.local\ncerts/\nnotes\n"})
    sh(repo.path, f"mkdir certs; echo {SECRET} | tee db.local other.local certs/a notes; ln -s a certs/b")
    check = "test -f db.local && test -L certs/b -a -f certs/b && test ! -e other.local && test ! -e notes"
    repo.configure(setup=check, verify=check)
    assert change(repo, f"echo edited >> db.local; : > .gitignore; {COMMIT}") == [".gitignore"]
    assert (repo.path / "db.local").read_text() == f"{SECRET}\n"
    assert not is_stored(repo, SECRET)
