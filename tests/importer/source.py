"""A small project of the TypeScript SpecDojo, in a real git repository."""

import json
from datetime import UTC, datetime, timedelta

from specdojo.importer import import_project
from tests.repo import WRITE

START = datetime(2026, 1, 1, tzinfo=UTC)
PAST, FUTURE = "2026-01-02T03:04:05.678Z", "2999-01-01T00:00:00.000Z"
PATHS = {
    "schedule_path": "schedule",
    "execution_path": "execution",
    "members_path": "members.yaml",
    "routines_path": "routines",
}


def task(name, /, *after, days=1, **more):
    return {"id": name, "name": f"Do {name}", "duration_days": days, "depends_on": after} | more


def gate(name, *after):
    return {"id": name, "depends_on": after}


def member(nickname, **more):
    return {"nickname": nickname, "type": "agent", "provider": nickname, "command": "true"} | more


def limit(resume_at=PAST, kind="session_limit", **more):
    meta = {
        "kind": kind,
        "auto_resume": "true",
        "retryable": "true",
        "provider": "a",
        "attempts": "3",
        "raw_message": "You've hit your limit",
        "resume_at": resume_at,
        "resume_source": "provider_reset",
    }
    return {f"limit_{key}": value for key, value in (meta | more).items() if value}


class Source:
    def __init__(self, repo):
        self.repo = repo
        self.config = repo.path / ".specdojo/config.toml"
        self._seconds = 0
        repo.agent("a", WRITE)  # for its script
        self.config.unlink()
        self.write(".specdojo/specdojo.config.json", {"version": 1, "projects": {"docs": PATHS}})
        self.members(member("a", command=f"sh {repo.top}/a.sh"), {"nickname": "ann", "type": "human"})
        self.tasks(task("one"))

    def write(self, name, content):
        """JSON is YAML too."""
        path = self.repo.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def tasks(self, *tasks, track="main", **more):
        self.write(
            f"schedule/sch-track-{track}.yaml", {"kind": "track", "track": track, "tasks": tasks} | more
        )

    def strategy(self, **content):
        self.write("schedule/sch-strategy-main.yaml", {"kind": "strategy", "track": "main"} | content)

    def members(self, *members):
        self.write("members.yaml", {"members": members})

    def defaults(self, **content):
        self.write(".specdojo/exec-defaults.yaml", content)

    def event(self, kind, task="one", by="a", **more):
        self._seconds += 1
        at = f"{START + timedelta(seconds=self._seconds):%Y-%m-%dT%H:%M:%SZ}"
        body = {"v": 1, "ts": at, "type": kind, "task_id": task, "by": by, "msg": f"{kind} it"} | more
        return self.write(f"execution/exec/events/{self._seconds:04}.json", body)

    def defer(self, task="one", **how):
        self.event("claim", task)
        self.event("block", task, meta=limit(**how))

    def worktree(self, task="one"):
        """One with a commit, and a file that is not committed."""
        path = self.repo.top / "worktrees" / f"docs-{task}"
        self.repo.git("worktree", "add", "-q", path, "-b", f"exec/docs-{task}")
        (path / "committed.txt").write_text("committed\n")
        self.repo.git("add", ".", cwd=path)
        self.repo.git("commit", "-qm", "Part of it", cwd=path)
        (path / f"{task}.txt").write_text("partial\n")
        return path

    def bring(self, **options):
        return import_project(self.repo.project, **options)

    def accepted(self, name):
        """A file as the base has it once the work in review is accepted."""
        self.repo.project.accept_all()
        return self.repo.landed(name)

    def left_out(self):
        return "\n".join(self.bring().left_out)

    def ready(self, **options):
        return [task.id for task in self.repo.project.status(**options) if task.ready]

    def branches(self):
        return self.repo.git("branch", "--format=%(refname:short)").split()

    def snapshot(self):
        """Every file outside git's own folder and the user's state, the branches, and the log."""
        paths = [
            path
            for path in self.repo.top.rglob("*")
            if path.is_file() and not {".git", ".local"} & set(path.parent.parts)
        ]
        files = {path: path.read_bytes() for path in [*paths, self.repo.log] if path.exists()}
        return files | {"refs": self.repo.git("for-each-ref")}
