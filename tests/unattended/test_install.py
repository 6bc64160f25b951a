import os
import plistlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from specdojo import InputError, Project, RefusedError, upkeep
from tests.repo import WRITE, Repo, wait_until

SCHEDULERS = "systemd", "launchd", "cron"
AWKWARD = """my 100% $HOME `id` "it's" \\% \\\\ %h 日本語; #"""
CYCLE = {"all": {"action": "exec-cycle", "interval": "1s"}}
THEIRS = b"MAILTO=me\n# caf\xe9\n\n0 3 * * * backup\r\n"


@pytest.fixture
def awkward(tmp_path, programs, monkeypatch):
    """A repository with an awkward name, whose agent is found through PATH."""
    monkeypatch.setenv("PATH", f"{programs.folder}:{Path(shutil.which('git')).parent}:/usr/bin:/bin")
    monkeypatch.setenv("CODEX_HOME", f"/{AWKWARD}")
    repo = Repo(tmp_path.resolve(), AWKWARD)
    programs.add("helper", 'printf %s "$CODEX_HOME" > seen.txt')
    repo.agent(command=["helper"])
    repo.configure(routines=CYCLE)
    repo.add("t")
    yield repo
    repo.close()


def run_as_cron(line, *, drops_backslashes):
    """Runs a crontab line. Crons differ on what they make of a backslash."""
    command = line.split(None, 5)[5]
    assert not re.search(r"(?<!\\)%", command), "cron would end the command at this %"
    if drops_backslashes:
        command = re.sub(r"\\([%\\])", r"\1", command)
    bare = {"HOME": os.environ["HOME"], "LOGNAME": "tester", "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
    done = subprocess.run(["/bin/sh", "-c", command], cwd="/", env=bare, capture_output=True, text=True)
    assert done.stdout + done.stderr == "", "cron would send mail"


def start_as_systemd(entry):
    """Starts a service by the quoting rules of systemd.service(5), and returns when systemd would."""

    def words(line):
        assert "%" not in line.replace("%%", "")
        quoted = re.findall(r"'((?:\\.|[^'\\])*)'|(\S+)", line.replace("%%", "%"))
        return [re.sub(r"\\(.)", r"\1", inside) or bare for inside, bare in quoted]

    service = next(iter(entry.files.values()))
    settings = [words(line)[0] for line in re.findall(r"^Environment=(.*)", service, re.MULTILINE)]
    command = re.search(r"^ExecStart=(.*)", service, re.MULTILINE)[1]
    assert "$" not in command.replace("$$", "")
    assert "\nKillMode=process\n" in service
    environment = dict(setting.split("=", 1) for setting in settings)
    subprocess.run(words(command.replace("$$", "$")), env=environment, cwd="/", check=True)


def start_as_launchd(entry):
    (file,) = entry.files
    job = plistlib.loads(Path(file).read_bytes())
    assert (job["Label"], job["StartInterval"], job["AbandonProcessGroup"]) == (entry.name, 60, True)
    subprocess.run(job["ProgramArguments"], env=job["EnvironmentVariables"], cwd="/", check=True)


STARTERS = {"systemd": start_as_systemd, "launchd": start_as_launchd}


def wait_for_summary(entry, summary):
    log = Path(entry.log)
    wait_until(lambda: log.exists() and summary in log.read_text())


@pytest.mark.parametrize("drops_backslashes", [True, False])
def test_the_crontab_line_does_the_work_in_a_bare_environment(awkward, programs, drops_backslashes):
    entry = upkeep.install(awkward.project, "cron")
    run_as_cron(programs.crontab.read_text(), drops_backslashes=drops_backslashes)
    assert awkward.landed("seen.txt") == f"/{AWKWARD}"
    assert "1 done" in Path(entry.log).read_text()


def test_a_path_too_long_for_a_crontab_line_goes_into_a_script(awkward, programs, tmp_path, monkeypatch):
    for number in range(6):
        (folder := tmp_path / (str(number) * 200)).mkdir()
        monkeypatch.setenv("PATH", str(folder), prepend=":")
    upkeep.install(awkward.project, "cron")
    assert len(programs.crontab.read_bytes()) < 1000
    run_as_cron(programs.crontab.read_text(), drops_backslashes=True)
    assert awkward.landed("seen.txt") == f"/{AWKWARD}"


@pytest.mark.parametrize("scheduler", STARTERS)
def test_the_installed_job_does_the_work_wherever_the_repository_is(awkward, scheduler):
    entry = upkeep.install(awkward.project, scheduler)
    STARTERS[scheduler](entry)
    wait_for_summary(entry, "1 done")
    assert awkward.landed("seen.txt") == f"/{AWKWARD}"


@pytest.mark.parametrize("scheduler", STARTERS)
def test_the_job_ends_while_its_tick_works_on_so_that_later_ticks_come(repo, scheduler):
    repo.agent(script=f"hang; {WRITE}")
    repo.configure(routines=CYCLE)
    repo.add("t")
    entry = upkeep.install(repo.project, scheduler)
    STARTERS[scheduler](entry)
    repo.hanging_agent()
    repo.let_go()
    wait_for_summary(entry, "1 done")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_units_without_a_remark(awkward):
    entry = upkeep.install(awkward.project, "systemd")
    done = subprocess.run(
        ["systemd-analyze", "verify", "--man=no", *entry.files], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert entry.name not in done.stdout + done.stderr


def test_the_log_is_bounded_even_when_every_tick_fails(repo, programs):
    log = Path(upkeep.install(repo.project, "cron").log)
    log.write_bytes(b"x" * 1_100_000)
    (repo.path / ".specdojo/config.toml").write_text("parallel = [")
    run_as_cron(programs.crontab.read_text(), drops_backslashes=True)
    assert log.read_text().startswith("Error: ")
    assert log.with_name("tick.log.1").stat().st_size == 1_100_000


def test_a_module_in_the_repository_does_not_replace_one_of_ours(repo, programs):
    (repo.path / "click.py").write_text("raise SystemExit('from the repository')")
    log = Path(upkeep.install(repo.project, "cron").log)
    run_as_cron(programs.crontab.read_text(), drops_backslashes=True)
    assert log.read_text() == ""


def test_the_tick_of_a_deleted_repository_sends_no_mail(repo, programs):
    upkeep.install(repo.project, "cron")
    shutil.rmtree(repo.path)
    run_as_cron(programs.crontab.read_text(), drops_backslashes=True)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_locators_are_copied_and_secrets_are_only_named(repo, scheduler, monkeypatch):
    repo.agent("claude", provider="claude")
    repo.configure(notify='curl "$HOOK_URL"')
    for name in ("ANTHROPIC_API_KEY", "HOOK_URL", "UNRELATED"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2@proxy.invalid")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/work-account")
    entry = upkeep.install(repo.project, scheduler)
    assert "hunter2" not in repr(entry) + (repo.state / "scheduler.json").read_text()
    assert "/work-account" in "".join(entry.files.values())
    named = re.findall(r"ANTHROPIC_API_KEY|HOOK_URL|HTTPS_PROXY|UNRELATED", " ".join(entry.warnings))
    assert named == ["ANTHROPIC_API_KEY", "HOOK_URL", "HTTPS_PROXY"]


def test_the_path_keeps_only_folders_that_will_mean_the_same_later(repo, programs, tmp_path, monkeypatch):
    (tmp_path / "node").mkdir()
    (tmp_path / "fnm_multishells").mkdir()
    (link := tmp_path / "fnm_multishells/123").symlink_to(tmp_path / "node")
    assert repo.project.workspace.config  # read while git is still on PATH
    monkeypatch.setenv("PATH", f".::{programs.folder}:/gone:{link}:{programs.folder}")
    entry = upkeep.install(repo.project, "cron", dry_run=True)
    assert entry.environment["PATH"] == f"{programs.folder}:{tmp_path.resolve()}/node:/usr/bin:/bin"


def test_install_warns_of_what_would_spoil_the_night(repo, programs, monkeypatch):
    programs.add("loginctl", "echo Linger=no")
    monkeypatch.setattr(sys, "prefix", "/home/me/.cache/uv/archive-v0/abc")
    repo.agent(command=["no-such-agent"])
    warnings = " ".join(upkeep.install(repo.project, "systemd").warnings)
    for words in ("No routine is enabled", "`no-such-agent`", "in a cache", "loginctl enable-linger"):
        assert words in warnings


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_each_repository_has_one_entry_and_removes_only_its_own(repo, programs, tmp_path, scheduler):
    def entries():
        return programs.active() + re.findall(r"# (specdojo\S+)", programs.crontab.read_text())

    programs.crontab.touch()
    (tmp_path / "elsewhere").mkdir()
    namesake = Repo(tmp_path.resolve() / "elsewhere")
    upkeep.install(namesake.project, scheduler)
    theirs, files = entries(), set(Path.home().rglob("specdojo*"))
    assert upkeep.install(repo.project, scheduler) == upkeep.install(repo.project, scheduler)
    assert len(entries()) == 2
    assert list(upkeep.uninstall(repo.project)) == [scheduler]
    assert upkeep.uninstall(repo.project) == {}
    assert (entries(), set(Path.home().rglob("specdojo*"))) == (theirs, files)
    namesake.close()


def test_the_rest_of_a_crontab_survives_byte_for_byte(repo, programs):
    programs.crontab.write_bytes(THEIRS)
    upkeep.install(repo.project, "cron")
    assert programs.crontab.read_bytes().startswith(THEIRS + b"* * * * * ")
    upkeep.uninstall(repo.project)
    assert programs.crontab.read_bytes() == THEIRS


def test_a_crontab_without_a_last_newline_keeps_its_last_line(repo, programs):
    programs.crontab.write_text("0 3 * * * backup")
    upkeep.install(repo.project, "cron")
    assert programs.crontab.read_text().startswith("0 3 * * * backup\n* * * * * ")


@pytest.mark.parametrize("failure", ["exit 1", "echo 'Permission denied' >&2; exit 1", "echo '0 3'; kill $$"])
def test_a_crontab_that_cannot_be_read_is_never_written(repo, programs, failure):
    upkeep.install(repo.project, "cron")
    programs.add("crontab", failure)
    for change in (upkeep.install, upkeep.uninstall):
        with pytest.raises(RefusedError, match="left as it is"):
            change(repo.project)
    assert programs.calls("crontab").count(["-"]) == 1


def test_a_forbidden_crontab_does_not_keep_systemd_from_being_used(repo, programs):
    programs.add("crontab", "echo 'You are not allowed to use this program' >&2; exit 1")
    assert upkeep.install(repo.project).scheduler == "systemd"
    assert list(upkeep.uninstall(repo.project)) == ["systemd"]


def test_the_default_is_the_first_scheduler_that_works(repo, programs, monkeypatch):
    for command, scheduler in ("systemctl", "systemd"), ("launchctl", "launchd"), ("crontab", "cron"):
        assert upkeep.install(repo.project, dry_run=True).scheduler == scheduler
        programs.add(command, "exit 1")
    (programs.folder / "crontab").unlink()
    monkeypatch.setenv("PATH", str(programs.folder))
    with pytest.raises(RefusedError, match="exec cycle --wait"):
        upkeep.install(repo.project)


def test_another_scheduler_replaces_the_first_and_is_then_kept(repo, programs):
    upkeep.install(repo.project, "systemd")
    upkeep.install(repo.project, "cron")
    assert programs.active() == []
    assert upkeep.install(repo.project).scheduler == "cron"


def test_a_failed_install_leaves_nothing_behind(repo, programs):
    programs.add("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    said = repo.cli("routine", "install", "--scheduler", "systemd", code=1)
    assert "Failed to connect to bus" in said
    assert not [*Path.home().rglob("specdojo*"), *repo.state.glob("scheduler.json")]


def test_a_moved_repository_replaces_its_entry_and_a_copy_adds_its_own(repo, programs):
    upkeep.install(repo.project, "cron")
    moved = repo.path.rename(repo.top / "moved")
    with Project(moved) as project:
        upkeep.install(project)
    with Project(shutil.copytree(moved, repo.top / "copy")) as project:
        upkeep.install(project, "cron")
    assert re.findall(r"# specdojo-(\w+)-", programs.crontab.read_text()) == ["moved", "copy"]


def test_a_newline_is_refused_rather_than_written_as_a_second_line(repo, programs, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", "/a\nb")
    with pytest.raises(InputError, match="CODEX_HOME"):
        upkeep.install(repo.project, "cron")
    assert not programs.crontab.exists()


def test_print_gives_a_file_that_can_be_saved_and_changes_nothing(repo, programs):
    out, _ = repo.start("routine", "install", "--scheduler", "launchd", "--print").communicate()
    assert plistlib.loads(out.encode())["ProgramArguments"][-3:] == ["routine", "run", "--due"]
    assert not [*Path.home().iterdir(), *programs.active()]


def test_uninstall_says_what_it_removes(repo, programs):
    name = repo.json("routine", "install")["name"]
    assert repo.cli("routine", "uninstall", "--print") == f"Would remove {name} from systemd.\n"
    assert repo.cli("routine", "uninstall") == f"Removed {name} from systemd.\n"


SELECTION = {
    "CLAUDE_CODE_USE_FOUNDRY": "1",
    "CLOUD_ML_REGION": "us-east5",
    "ANTHROPIC_MODEL": "arn:aws:bedrock:us-east-1:123456789012:inference-profile/opus[1m]",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL": "claude-haiku-4-5@20251001",
    "ANTHROPIC_BASE_URL": "https://gateway.invalid:8443/anthropic/v1beta1/",
    "AZURE_OPENAI_ENDPOINT": "https://shop.azure.invalid/openai/deployments/gpt-4o",
    "GOOGLE_GENAI_USE_VERTEXAI": "true",
    "GOOGLE_APPLICATION_CREDENTIALS": "/keys/service.json",
}


@pytest.mark.parametrize(
    ("scheduler", "zone"), list(zip(SCHEDULERS, ["JST-9", "<+09>-9", "JST-9"], strict=True))
)
def test_a_ticks_agent_gets_the_provider_and_the_zone(repo, programs, monkeypatch, scheduler, zone):
    for name, value in (wanted := SELECTION | {"TZ": zone}).items():
        monkeypatch.setenv(name, value)
    repo.agent(script=f'env > "$TOP/env"; {WRITE}')
    repo.configure(routines=CYCLE | {"night": {"action": "exec-auto", "cron": "0 3 * * *"}})
    repo.add("t")
    entry = upkeep.install(repo.project, scheduler)
    if scheduler == "cron":
        run_as_cron(programs.crontab.read_text(), drops_backslashes=True)
    else:
        STARTERS[scheduler](entry)
    wait_for_summary(entry, "1 done")
    assert {f"{name}={value}" for name, value in wanted.items()} <= {
        *(repo.top / "env").read_text().splitlines()
    }


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ANTHROPIC_BASE_URL", "https://me:hunter2@gateway.invalid"),
        ("ANTHROPIC_BASE_URL", "https://me:a/hunter2@gateway.invalid"),
        ("OPENAI_BASE_URL", "https://gateway.invalid/v1?code=hunter2"),
        ("OPENAI_BASE_URL", "https://gateway.invalid/v1#hunter2"),
        ("GOOGLE_GEMINI_BASE_URL", "https://gateway.invalid/9f8e7d6c5b4ahunter2/v1"),
        ("GOOGLE_GEMINI_BASE_URL", "https://gateway.invalid/sk-hunter2/v1"),
        ("https_proxy", "me:hunter2@proxy.invalid:3128"),
        ("ANTHROPIC_FOUNDRY_API_KEY", "hunter2"),
        ("ANTHROPIC_CUSTOM_HEADERS", "Authorization: hunter2"),
    ],
)
def test_what_may_hold_a_secret_is_named_and_not_stored(repo, monkeypatch, name, value):
    repo.agent("claude", provider="claude")
    monkeypatch.setenv(name, value)
    entry = upkeep.install(repo.project, "cron", dry_run=True)
    assert "hunter2" not in repr(entry)
    assert " ".join(entry.warnings).count(name) == 1
