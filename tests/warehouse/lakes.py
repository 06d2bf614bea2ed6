"""Made-up sources for the warehouse's tests."""

import json
from pathlib import Path
from random import Random

import trajlake

ROOT = Path(__file__).parents[2]
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e\r<b>|"


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def chat(session, calls=(), answer="done", prompt="do it", **labels):
    """`calls` are (tool, arguments, is_error); "lost" for is_error leaves the result out."""
    messages = [{"role": "user", "content": prompt}]
    for number, (tool, arguments, is_error) in enumerate(calls):
        use = {"type": "tool_use", "id": f"c{number}", "name": tool, "input": arguments}
        messages.append({"role": "assistant", "content": [use]})
        if is_error != "lost":
            result = {"type": "tool_result", "tool_use_id": use["id"], "is_error": is_error}
            messages.append({"role": "user", "content": [result | {"content": "out " * number}]})
    if answer:
        messages.append({"role": "assistant", "content": answer})
    known = {name: value for name, value in labels.items() if value is not None}
    return {"session_id": session, "messages": messages, **known}


def write_random_runs(folder):
    random = Random(6)
    tools = [("Bash", {"command": "ls"}), ("Bash", {"command": "make"}), ("Read", {"path": "a"})]
    tools += [("Skill", {"skill": "plugin:PDF"}), ("Skill", {"skill": "xlsx"})]
    for name in ("trial_a", "trial_b"):
        records = [
            chat(
                f"{name}-{number}",
                [
                    (*random.choice(tools), random.choice([True, True, False, False, "lost"]))
                    for _ in range(random.randrange(8))
                ],
                answer=random.choice(["done", "all done now", None]),
                prompt=f"job {random.randrange(200)}",
                harness=random.choice(["codex", "codex", "claude-code", None]),
                model=random.choice(["alpha", "alpha", "beta", None]),
                task_id=random.choice([None, *(f"t{n}" for n in range(14))]),
                variant=random.choice(["with_skill", "no_skill"] * 3 + [None]),
                target_skill=random.choice(["pdf", "XLSX", None]),
                reward=random.choice([0, 0, 1, 1, 1, None]),
            )
            for number in range(220)
        ]
        write_lines(folder / f"{name}.jsonl", records)


def claude_log(session, model, steps, agent=None):
    """A Claude Code session file: a prompt, then responses of 100 tokens in and 10 out."""
    common = {"sessionId": session, "version": "2.0.0", "isSidechain": bool(agent)}
    common |= {"agentId": agent} if agent else {}
    name = f"{session}-{agent}"
    records = [{"type": "user", "message": {"role": "user", "content": f"ask {name}"}}]
    for step in range(steps):
        message = {
            "id": f"msg-{name}-{step}",
            "role": "assistant",
            "model": model,
            "stop_reason": "end_turn",
            "content": [{"type": "text", "text": "yes"}],
            "usage": {"input_tokens": 100, "output_tokens": 10},
        }
        records.append({"type": "assistant", "message": message})
    return [
        record | common | {"uuid": f"{name}-{n}", "parentUuid": f"{name}-{n - 1}" if n else None}
        for n, record in enumerate(records)
    ]


def build_small_lake(folder):
    """Few enough runs to work their figures out by hand."""
    logs, ls = folder / "logs", ("Bash", {"command": "ls"})
    write_lines(logs / "main.jsonl", claude_log("main", "big", 2))
    write_lines(logs / "main/subagents/agent-a.jsonl", claude_log("main", "little", 3, "a"))
    write_lines(logs / "gone/subagents/agent-b.jsonl", claude_log("gone", "little", 1, "b"))
    labels = {"harness": "codex", "model": "alpha", "task_id": "t"}
    tries = [
        chat("one", [], **labels, reward=1),
        chat("two", [(*ls, False)], **labels, reward=0),
        chat("four", [(*ls, True)] * 3, **labels, reward=0),
        chat("ten", [(*ls, False)] * 9, **labels, reward=1),
    ]
    write_lines(logs / "tries.jsonl", tries)
    write_lines(logs / "tries_again.jsonl", tries[:1])
    long_output = "\n".join(f"line {number}" for number in range(100))
    odd = chat("odd", [(*ls, False)], "=1+1", f"it's 100% Ünïcode {HOSTILE}", success=True)
    odd["messages"][2]["content"][0]["content"] = long_output
    write_lines(logs / "odd.jsonl", [odd])
    trajlake.run(logs, folder / "lake", direct=True, workers=1)
    return folder / "lake"
