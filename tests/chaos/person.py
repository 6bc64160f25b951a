"""Works in the checkout all through the storm, accepts tasks, and notes whatever changes under their hands."""

import random
import re
import subprocess

OWN_FILES = {
    "README.md": "an uncommitted edit\n",
    "staged.txt": "an edit on top of a staged file\n",
    "untracked.txt": "a new file\n",
    "ignored.txt": "an ignored file\n",
}
NOTES, SHARED = "notes.md", "shared.txt"
_STAGED = "a staged file\n"
_STATUS = {" M README.md", "AM staged.txt", "?? untracked.txt", "?? .specdojo/", "!! ignored.txt"}
_SUBJECT = "A note"
_MEAN_PAUSE = 0.25


class Person:
    """Their git is never killed, but any of its commands may fail on a lock of an accept's.

    Attributes:
        notes: for each branch, the lines that they have committed to NOTES there.
        tips: where they left each branch other than the base.
        commits: each commit that they have made, with its branch.
        amended: those that they have replaced since.
        accepts: for each `--by`, the command, and the tasks that it named.
        surprises: what they found changed, though no accept was under way.
    """

    def __init__(self, world, seed):
        self.world, self.repo = world, world.repo
        self.branch, self.notes, self.tips = "main", {"main": ["start"]}, {}
        self.amended, self.accepts, self.surprises = set(), {}, []
        self.accepting = None
        self.switches = self.looks = 0
        self._random = random.Random(f"{seed} person")
        self._overlap = None  # SHARED before and after their uncommitted edit, while they keep one
        self._steps = {self._accept: 8, self._commit: 2, self._amend: 2, self._switch: 2, self._edit: 1}

        repo = self.repo
        repo.commit({SHARED: "start\n", NOTES: "start\n", ".gitignore": "ignored.txt\n"})
        self._write("staged.txt", _STAGED)
        repo.git("add", "staged.txt")
        for name, text in OWN_FILES.items():
            self._write(name, text)
        self.commits = dict.fromkeys(repo.git("rev-list", "main").split(), "main")
        self._settings = self._read(".git/config")

    def work(self, stop):
        while not stop.wait(self._random.uniform(0, 2 * _MEAN_PAUSE)):
            self._random.choices(list(self._steps), self._steps.values())[0]()
            self.look()

    def _git(self, *args, **variables):
        """Its output, or None if it failed."""
        argv, env = ["git", "--no-optional-locks", *args], self.world.plain_env | variables
        done = subprocess.run(argv, cwd=self.repo.path, env=env, capture_output=True, text=True)
        return None if done.returncode else done.stdout

    def _read(self, name):
        try:
            return (self.repo.path / name).read_text()
        except FileNotFoundError:
            return None

    def _write(self, name, text):
        (draft := self.world.top / "draft").write_text(text)
        draft.replace(self.repo.path / name)

    @property
    def _is_accepting(self):
        return self.accepting is not None and self.accepting.running

    def _accept(self):
        if (waiting := self.world.in_review()) and not self._is_accepting:
            self.accept(*self._random.choice([[], waiting[:1], [self._random.choice(waiting)]]))

    def accept(self, *tasks):
        by = f"accept-{len(self.accepts)}"
        self.accepting = self.world.specdojo(f"review accept {' '.join(tasks) or '--all'} --by {by}")
        self.accepts[by] = self.accepting, tasks
        return self.accepting

    def _commit(self):
        self._commit_notes(self.notes[self.branch], "-m", _SUBJECT)

    def _amend(self):
        # The editor fails on any other commit's message, even if an accept has only just put that on top.
        last = next((c for c in reversed(self.commits) if self.commits[c] == self.branch), None)
        if last and self._commit_notes(self.notes[self.branch][:-1], "--amend"):
            self.amended.add(last)

    def _commit_notes(self, kept, *options):
        lines = [*kept, f"note {len(self.commits)}"]
        self._write(NOTES, as_text(lines))
        said = self._git(
            "-c", "core.abbrev=no", "commit", *options, "--only", NOTES, GIT_EDITOR=f"grep -qx '{_SUBJECT}'"
        )
        if said is None:
            self._write(NOTES, as_text(self.notes[self.branch]))
            return False
        commit = re.search(r" (\w{40,})\]", said)[1]
        self.notes[self.branch], self.commits[commit] = lines, self.branch
        if self.branch != "main":
            self.tips[self.branch] = commit
        return True

    def _switch(self):
        """Away from the base, to an old branch or a new one, and back."""
        if self.branch != "main":
            self._switch_to("main")
        elif self.tips and self._random.random() < 0.5:
            self._switch_to(self._random.choice(list(self.tips)))
        elif self._git("branch", name := f"topic-{len(self.tips)}", "main") is not None:
            self.tips[name], self.notes[name] = self.repo.git("rev-parse", name), self.notes["main"]
            self._switch_to(name)

    def _switch_to(self, branch):
        if self._git("switch", branch) is not None:
            self.branch = branch
            self.switches += 1

    def _edit(self):
        """A file that tasks change too. Not during an accept: no lock keeps an editor and git apart."""
        if self._overlap:
            self._undo_edit()
        elif not (self._is_accepting or self.world.accept_state()[1]):
            before = self._read(SHARED)
            self._overlap = before, f"an uncommitted line\n{before}"
            self._write(SHARED, self._overlap[1])

    def _undo_edit(self):
        self.look()
        self._write(SHARED, self._overlap[0])
        self._overlap = None

    def get_out_of_the_way(self):
        if self._overlap:
            self._undo_edit()
        if self.branch != "main":
            self._switch_to("main")

    def look(self):
        files = OWN_FILES | {NOTES: as_text(self.notes[self.branch]), ".git/config": self._settings}
        files |= {".git/HEAD": f"ref: refs/heads/{self.branch}\n"}
        files |= {SHARED: self._overlap[1]} if self._overlap else {}
        self.surprises += [
            f"{name} has {found!r}" for name, text in files.items() if (found := self._read(name)) != text
        ]
        if (staged := self._git("show", ":staged.txt")) != _STAGED:
            self.surprises.append(f"the index has {staged!r}")

        before = seq, under_way = self.world.accept_state()
        status = set((self._git("status", "--porcelain", "--ignored") or "").splitlines())
        if not under_way and self.world.accept_state() == before:
            self.looks += 1
            if odd := status ^ _STATUS ^ ({f" M {SHARED}"} if self._overlap else set()):
                self.surprises.append(f"on {self.branch}, after event {seq}, the status differs by {odd}")


def as_text(lines):
    return "".join(f"{line}\n" for line in lines)
