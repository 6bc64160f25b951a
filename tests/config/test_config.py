import os
import shutil
from datetime import timedelta

import pytest

from specdojo import InputError
from specdojo.config.reading import read_config

CLEAN = """\
parallel = 2
timeout = "90m"
[cooldown]
rate_limit = "15m"
[agents.main]
provider = "claude"
command = ["claude"]
enabled = false
env = { PORT = "8080" }
[routines.night]
action = "exec-resume"
cron = "0 1 * * *"
timezone = "Asia/Tokyo"
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_config(tmp_path / "config.toml")

    return read


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("parallel", "\ufeffparallel"),
        ("\n", "\r\n"),
        ("parallel = 2", 'Parallel = "2"'),
        ('"90m"', '"1 hour 30 minutes"'),
        ('"90m"', '"1.5H"'),
        ("rate_limit", "Rate-Limit"),
        ("[agents.", "[Agents."),
        ('provider = "claude"', 'provider = "Claude"'),
        ('["claude"]', '"claude"'),
        ("false", '"no"'),
        ('"8080"', "8080"),
        ("exec-resume", "exec_resume"),
    ],
)
def test_a_file_as_people_type_it_reads_like_a_clean_one(read, old, new):
    config = read(CLEAN.replace(old, new))
    assert config == read(CLEAN)
    assert config.timeout == timedelta(minutes=90)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("parallel", "paralel", "unknown key `paralel`. Did you mean parallel?"),
        ("parallel = 2", "parallel = 0", "parallel must be 1 or more"),
        ("parallel = 2", "parallel = 1.5", "parallel must be a whole number"),
        ("parallel = 2", "parallel = two", "line 1: Invalid value, in: parallel = two"),
        ("parallel = 2", "parallel =\xa02", "has a no-break space"),
        ("parallel = 2", 'setup = "npm\xa0ci"', "setup has a no-break space"),
        ("parallel = 2", 'base = "--force"', "base can't be '--force'"),
        ('"90m"', "90", "timeout: 90 is not a duration. Give it a unit"),
        ('"90m"', '"0s"', "timeout must be longer than zero"),
        ("rate_limit", "rate_limt", "in cooldown. Did you mean rate_limit?"),
        ("command", "comand", "`comand` in agents.main. Did you mean command?"),
        ("enabled = false", 'verify = "x"', "`verify` in agents.main. It belongs at the top of the file"),
        (
            'provider = "claude"',
            'provider = "cluade"',
            "agents.main.provider can't be 'cluade'. Did you mean claude?",
        ),
        ('provider = "claude"', "", "agents.main lacks the key `provider`"),
        ('["claude"]', '"npx claude"', "agents.main.command must be a list"),
        ("enabled = false", 'limit_patterns = { "(" = "oom" }', "agents.main.limit_patterns has '('"),
        ("0 1 * * *", "0 25 * * *", "routines.night.cron can't be '0 25 * * *'"),
        ("Asia/Tokyo", "Asia/Tokio", "routines.night.timezone can't be 'Asia/Tokio'"),
        (
            "[routines.night]",
            '[routines.night]\ninterval = "5m"',
            "needs one of the keys `interval` and `cron`",
        ),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(read, old, new, complaint):
    with pytest.raises(InputError, match=r"config\.toml") as error:
        read(CLEAN.replace(old, new))
    assert complaint in str(error.value)


def test_another_encoding_is_refused_by_name(read):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(CLEAN.encode("utf-16"))


def test_a_huge_file_is_refused_without_being_read(tmp_path):
    (huge := tmp_path / "config.toml").touch()
    os.truncate(huge, 2**36)
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        read_config(huge)


def test_init_finds_the_agents_and_writes_cooldowns_and_routines(repo, monkeypatch):
    (programs := repo.top / "bin").mkdir()
    for name in ("codex", "claude"):
        (programs / name).touch(mode=0o755)
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    (path := repo.path / ".specdojo" / "config.toml").unlink()
    assert "specdojo init" in repo.cli("exec", "status", code=1)
    assert "Agents: claude, codex" in repo.cli("init")
    config = read_config(path)
    assert (config.base, list(config.agents)) == ("main", ["claude", "codex"])
    assert config.cooldown["rate_limit"] == timedelta(minutes=15)
    assert config.routines["resume"].action == "exec-resume"

    path.write_text("parallel = 7\n")
    assert "left as it is" in repo.cli("init")
    assert path.read_text() == "parallel = 7\n"
