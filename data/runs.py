"""Generated runs, before they take any record's shape."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any, NamedTuple

from data.scenarios import Scenario

GENERAL_SKILL = "test-triage"  # installed beside every task's own skill


class Habits(NamedTuple):
    steps: float  # the median of the steps spent looking around
    reasons: float  # each of the others is a chance
    narrates: float
    calls_two_tools: float
    errs: float
    uses_skill: float


HABITS = {
    "deepseek-v4-pro": Habits(4.0, 0.95, 0.3, 0.30, 0.10, 0.45),
    "glm-5.2": Habits(2.5, 0.50, 0.7, 0.10, 0.16, 0.30),
    "gpt-5.4": Habits(1.5, 0.40, 0.3, 0.55, 0.05, 0.80),
    "nex-n2-pro": Habits(6.0, 0.80, 0.1, 0.05, 0.22, 0.35),
}


@dataclass(frozen=True)
class Task:
    task_id: str
    label: str
    category: str
    subcategory: str
    project: str
    scenario: Scenario

    @property
    def template_id(self) -> str:
        return f"{self.category}__{self.subcategory}"

    @property
    def instruction(self) -> str:
        return (
            f"In the {self.project} service at /app, {self.scenario.symptom}. Find the cause in "
            f"`{self.project}/{self.scenario.module}.py` and fix it without changing the signature "
            f"of `{self.scenario.function}`. The tests must pass; do not edit them.\n"
        )


@dataclass
class Call:
    name: str
    arguments: dict[str, Any]
    output: str
    is_error: bool = False
    call_id: str = ""
    skill_body: str | None = None  # what Claude Code injects after the result
    subagent: "Run | None" = None


@dataclass
class Step:
    reasoning: str
    message: str
    calls: list[Call]
    at: datetime
    input_tokens: int
    cached_tokens: int
    output_tokens: int


@dataclass
class Run:
    session_id: str
    task: Task
    variant: str
    harness: str
    model: str
    prompt: str
    started_at: datetime
    steps: list[Step] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)


def skill_text(name: str, rule: str) -> str:
    return (
        f"---\nname: {name}\ndescription: {rule}.\nlicense: MIT\n---\n\n# {name}\n\n"
        f"1. Reproduce the fault with the smallest input.\n2. {rule}.\n"
        "3. Run `scripts/check.py` on the result.\n"
    )


def skills_of(task: Task) -> dict[str, str]:
    rules = {
        task.scenario.skill: task.scenario.rule,
        GENERAL_SKILL: "Fix the first failing test before reading the others",
    }
    return {name: skill_text(name, rule) for name, rule in rules.items()}


def make_run(
    random: Random, task: Task, harness: str, model: str, length: float, may_delegate: bool
) -> Run:
    """`length` scales the looking around; at 0 a run is as short as it can be."""
    # A skill-dependent task is solved only with its skill, and every released run succeeded.
    has_skills = task.label == "skill_dependent" or random.random() < 0.6
    run = Run(
        str(uuid.UUID(int=random.getrandbits(128), version=4)),
        task,
        "with_skill" if has_skills else "no_skill",
        harness,
        model,
        task.instruction,
        datetime(2026, 3, 2, tzinfo=UTC) + timedelta(seconds=random.randrange(21 * 86400)),
    )
    _Agent(random, run).solve(length, may_delegate)
    return run


class _Agent:
    def __init__(self, random: Random, run: Run) -> None:
        self.random, self.run, self.habits = random, run, HABITS[run.model]
        self.scenario = run.task.scenario
        self.path = f"/app/{run.task.project}/{self.scenario.module}.py"
        self.is_claude = run.harness == "claude-code"
        self.context = random.randrange(9000, 14000)

    def solve(self, length: float, may_delegate: bool) -> None:
        scenario, chance = self.scenario, self.random.random
        if self.run.variant == "with_skill":
            eagerness = 1.25 if self.run.task.label == "skill_dependent" else 0.7
            if chance() < self.habits.uses_skill * eagerness:
                self.use_skill(scenario.skill)
            if length and chance() < 0.12:
                self.use_skill(GENERAL_SKILL)
        if length:
            self.step("I should see the failure before I change anything.", [self.test(False)])
            if may_delegate and chance() < 0.2:
                self.delegate()
            effort = (
                length * self.habits.steps * (0.6 if scenario.skill in self.run.skills else 1.2)
            )
            for _ in range(round(effort * min(self.random.lognormvariate(0, 0.7), 6))):
                self.look_around()
            thought = f"The symptom is that {scenario.symptom}, so `{scenario.function}` is next."
            self.step(thought, [self.read_source()])
        thought = f"`{scenario.wrong}` explains it. {scenario.rule}. One line has to change."
        self.step(thought, [self.edit()], "I found the cause and am fixing it.")
        if length:
            self.step("Now the whole suite, not only the test that failed.", [self.test(True)])
        summary = f"Fixed `{scenario.function}`: it now uses `{scenario.right}`. All tests pass."
        self.step("", [], summary)

    def step(self, reasoning: str, calls: list[Call], message: str = "") -> None:
        random, steps = self.random, self.run.steps
        if random.random() > self.habits.reasons:
            reasoning = ""
        if calls and random.random() > self.habits.narrates:
            message = ""
        for call in calls:
            call.call_id = f"{'toolu' if self.is_claude else 'call'}_{random.getrandbits(32):08x}"
        at = (steps[-1].at if steps else self.run.started_at) + timedelta(
            seconds=random.randrange(4, 40)
        )
        output = 30 + len(reasoning + message) // 3 + 45 * len(calls)
        cached = steps[-1].input_tokens if steps else 0
        steps.append(Step(reasoning, message, calls, at, self.context, cached, output))
        self.context += output + sum(len(call.output) // 3 for call in calls)

    def shell(self, command: str, output: str, is_error: bool = False) -> Call:
        if self.is_claude:
            return Call("Bash", {"command": command}, "Exit code 1\n" * is_error + output, is_error)
        output = f"Process exited with code {int(is_error)}\nOutput:\n{output}"
        return Call("exec_command", {"cmd": command}, output, is_error)

    def read(self, path: str, text: str) -> Call:
        if self.is_claude:
            return Call("Read", {"file_path": path}, text)
        return self.shell(f"sed -n '1,120p' {path}", text)

    def use_skill(self, name: str) -> None:
        folder = f"/root/.{'claude' if self.is_claude else 'codex'}/skills/{name}"
        text = skills_of(self.run.task)[name]
        if self.is_claude and self.random.random() < 0.8:
            body = f"Base directory for this skill: {folder}\n\n{text.split('---')[2].strip()}"
            call = Call("Skill", {"skill": name}, f"Launching skill: {name}", skill_body=body)
        else:
            call = self.read(f"{folder}/SKILL.md", text)
        self.run.skills.append(name)
        self.step(f"The {name} skill fits this task.", [call], f"I'll start with the {name} skill.")

    def read_source(self) -> Call:
        source = (
            f"import logging\n\nlog = logging.getLogger(__name__)\n\n\n"
            f"def {self.scenario.function}(request):\n    settings = load_settings()\n"
            f"    {self.scenario.wrong}\n    return finish(request, settings)\n"
        )
        return self.read(self.path, source)

    def test(self, passes: bool) -> Call:
        count, seconds = 6 + len(self.scenario.symptom) % 17, self.random.randrange(20, 900) / 100
        if passes:
            return self.shell("pytest -q", f"{'.' * count}\n{count} passed in {seconds}s")
        test = f"tests/test_{self.scenario.module}.py::test_{self.scenario.function}"
        report = f"FAILED {test} - {self.scenario.failure}\n1 failed, {count - 1} passed"
        return self.shell("pytest -q", f"{report} in {seconds}s", True)

    def edit(self) -> Call:
        wrong, right = self.scenario.wrong, self.scenario.right
        if self.is_claude:
            arguments = {"file_path": self.path, "old_string": wrong, "new_string": right}
            return Call("Edit", arguments, f"The file {self.path} has been updated.")
        patch = (
            f"*** Begin Patch\n*** Update File: {self.path}\n@@\n-    {wrong}\n+    {right}\n"
            "*** End Patch"
        )
        return Call("apply_patch", {"input": patch}, f"Success. Updated:\nM {self.path}")

    def look_around(self) -> None:
        count = 2 if self.random.random() < self.habits.calls_two_tools else 1
        probes = [self.probe() for _ in range(count)]
        thought = " ".join(dict.fromkeys(reason for reason, _ in probes))
        self.step(thought, [call for _, call in probes], "Let me check one more thing.")

    def probe(self) -> tuple[str, Call]:
        random, project, function = self.random, self.run.task.project, self.scenario.function
        module, line = self.scenario.module, self.random.randrange(8, 240)
        if random.random() < self.habits.errs:
            command, output = random.choice(
                [
                    (f"python -m {module}", f"python: No module named {module}"),
                    ("cat config/local.toml", "cat: config/local.toml: No such file or directory"),
                    ("make lint", "make: *** No rule to make target 'lint'.  Stop."),
                ]
            )
            return "There may be a quicker way to reproduce it.", self.shell(command, output, True)
        callers = (
            f"{project}/api.py:{line}: {function}(request)\n{project}/jobs.py:31: {function}(job)"
        )
        plan = [{"step": "Reproduce", "status": "completed"}, {"step": "Fix", "status": "pending"}]
        if self.is_claude:
            search = Call("Grep", {"pattern": function, "path": "/app"}, callers)
            planning = Call("TodoWrite", {"todos": plan}, "Todos have been modified.")
        else:
            search = self.shell(f"rg -n {function}", callers)
            planning = Call("update_plan", {"plan": plan}, "Plan updated")
        log = f"{random.getrandbits(28):07x} Speed up {module}\n{line:07x} Add {function}"
        test = f"def test_{function}(sample):\n    assert {function}(sample) == sample.expected\n"
        return random.choice(
            [
                (f"Who else calls `{function}`? A fix must not break any of them.", search),
                ("I have enough to write down a plan.", planning),
                (
                    "If this worked once, the history will show which change broke it.",
                    self.shell(f"git log --oneline -2 -- {self.path}", log),
                ),
                (
                    f"The run ends in `{self.scenario.failure}`. The test says what is expected.",
                    self.read(f"/app/tests/test_{module}.py", test),
                ),
                (
                    "The cause could be a setting rather than the code, so I'll rule that out.",
                    self.read(
                        "/app/settings.toml", f"[{module}]\nbatch_size = {line}\nretries = 3"
                    ),
                ),
                (
                    "I want to know what else is in the package.",
                    self.shell(f"ls {project}", f"__init__.py\napi.py\njobs.py\n{module}.py"),
                ),
            ]
        )

    def delegate(self) -> None:
        run, function = self.run, self.scenario.function
        prompt = f"List every caller of `{function}` under /app and say what each expects of it."
        child = Run(
            run.session_id, run.task, run.variant, run.harness, run.model, prompt, run.steps[-1].at
        )
        agent = _Agent(self.random, child)
        for _ in range(self.random.randrange(1, 4)):
            agent.look_around()
        answer = f"`{function}` has two callers, api.py and jobs.py. Both use only its result."
        agent.step("", [], answer)
        arguments = {"description": "Find callers", "subagent_type": "Explore", "prompt": prompt}
        call = Call("Agent", arguments, answer, subagent=child)
        self.step("A subagent can map the callers.", [call])
