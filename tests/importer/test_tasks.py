"""What becomes of the schedule, the strategy and the plans."""

import pytest

from specdojo import InputError
from specdojo.importer import schedule
from tests.importer.source import gate, member, task

PHASES = {
    "write": [
        {"id": "draft", "task_suffix": "010", "proficiency": "expert", "capabilities": ["web"]},
        {"id": "check", "task_suffix": "020", "mode": "review"},
    ],
    "sign": [{"id": "sign", "task_suffix": "030", "execution": "human"}],
}


def phase(local_id, suffix, **more):
    return {"local_id": local_id, "phase_suffix": suffix, "name": "Work"} | more


def test_a_task_waits_for_what_its_gates_wait_for(repo, source):
    gates = [gate("G-1", "a", "b"), gate("M-1", "G-1", "b", "c"), gate("G-empty")]
    source.tasks(task("a"), task("b"), task("c"), task("d", "M-1"), task("e", "G-empty"), milestones=gates)
    source.bring()
    assert repo.project.spec("d").after == ("a", "b", "c")
    assert sorted(source.ready()) == ["a", "b", "c", "e"]


def test_gates_that_would_dissolve_into_too_many_dependencies_are_refused(source, monkeypatch):
    monkeypatch.setattr(schedule, "MOST_LINKS", 3)
    source.tasks(task("a"), task("b"), task("c", "G"), task("d", "G"), milestones=[gate("G", "a", "b")])
    with pytest.raises(InputError, match="over 3 dependencies"):
        source.bring()


def test_ready_tasks_come_by_slack_and_then_in_collated_order(source):
    ties = ["a_", "a-", "a.", "a1", "Aa", "ab", "ác", "B"]
    source.tasks(*map(task, reversed(ties)), task("z", days=0.5), task("zz", "z", days=2))
    source.bring()
    assert source.ready() == ["z", *ties]
    assert source.ready(strategy="fifo") == [*ties, "z"]


def test_start_dates_count_in_working_days_also_through_a_gate(repo, source):
    source.write("schedule/sch-defaults.yaml", "kind: defaults\ncalendar:\n  holidays: [2026-06-03]\n")
    source.tasks(task("early", days=0.25), task("gated", "G"), settings={"start_date": "2026-06-01"})
    source.tasks(task("late"), track="next", start_date="2026-06-09", milestones=[gate("G")])
    source.bring()
    plans = {name: repo.project.spec(name) for name in ("early", "gated", "late")}
    assert {name: spec.earliest_start for name, spec in plans.items()} == {
        "early": 0,
        "gated": 40,
        "late": 40,
    }
    assert plans["early"].estimate == 2


def test_yaml_is_read_as_version_1_2(repo, source):
    source.write(
        "schedule/sch-track-main.yaml", "kind: track\ntasks:\n- id: no\n  name: 12:30\n  depends_on:\n"
    )
    source.bring()
    assert repo.project.task("no").title == "12:30"


def test_the_later_of_two_tasks_with_one_id_counts(repo, source):
    source.tasks(task("one", name="Later"), track="next")
    assert "The first one, in sch-track-main.yaml" in source.left_out()
    assert repo.project.task("one").title == "Later"


def test_the_prompt_is_the_plan_or_else_the_name_and_description(repo, source):
    source.tasks(task("one"), phase("guide", "010", cycle=1, iteration=2, description="Polish it.\n"))
    source.write("execution/exec/plans/one-plan.md", "Read [[doc|the doc]], [[other]] and `[[doc]]`.\n")
    source.write(".specdojo/doc-index.json", {"entries": {"doc": "docs/doc.md"}})
    source.bring()
    assert repo.project.spec("one").prompt == "Read docs/doc.md, [[other]] and `[[doc]]`.\n"
    assert (
        repo.project.spec("T-MAIN-guide-010-C01-I02").prompt == "Work\n\nPolish it.\n\nDeliverable: guide\n"
    )


def test_a_task_gets_the_members_that_suit_its_phase_best_first(repo, source):
    source.members(
        member("plain", mode="edit"),
        member("reviewer", mode="review", priority=1),
        member("broad", proficiency="expert", capabilities=["web", "gpu"], priority=2),
        member("narrow", proficiency="expert", capabilities=["web"], priority=2),
    )
    overridden = {"local_ids": ["y"], "phase_overrides": [{"phase": "draft", "capabilities": ["gpu"]}]}
    crossing = {"id": "all", "task_suffix": "010", "proficiency": "low"}
    rules = [{"local_ids": ["x"]}, overridden]
    source.strategy(phase_sets=PHASES, owner_rules=rules, cross_deliverable_passes=[crossing])
    source.tasks(
        phase("x", "010"), phase("x", "020"), phase("y", "010"), phase("z", "030"), phase("all", "010")
    )
    assert "wait for a person: T-MAIN-all-010" in source.left_out()

    def spec(name):
        return repo.project.spec(f"T-MAIN-{name}")

    assert spec("x-010").agents == ("narrow", "broad")
    assert spec("x-020").agents == ("reviewer", "narrow", "broad")
    assert spec("x-020").allow_empty
    assert spec("y-010").agents == ("broad",)
    assert spec("z-030").human
    assert spec("all-010").human


@pytest.mark.parametrize(
    ("through", "done"),
    [(None, 5), ("check", 2), ({"phase_set": "write", "phase": "draft", "iteration": 2}, 3), ("nothing", 0)],
)
def test_tasks_are_complete_from_the_start_up_to_the_stated_phase(repo, source, through, done):
    steps = [phase("x", suffix, iteration=n) for n in (1, 2) for suffix in ("010", "020")] + [
        phase("x", "030")
    ]
    source.tasks(*(step | {"id": f"s{number}"} for number, step in enumerate(steps)))
    complete = {"local_id": "x", "by": "ann", "completed_on": "2025-05-05", "completed_through": through}
    source.strategy(
        phase_sets=PHASES,
        default_phase_sets=[{"phase_set": "write", "iterations": 2}, "sign"],
        initial_state={"completed_deliverables": [complete]},
    )
    source.bring()
    found = [(task.id, task.actor, f"{task.since:%F}") for task in repo.project.status("done")]
    assert found == [(f"s{number}", "ann", "2025-05-05") for number in range(done)]
