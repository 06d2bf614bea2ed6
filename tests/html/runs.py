"""A lake of made-up runs for transcripts, small enough to count by hand."""

import trajlake
from tests import support
from tests.html.lakes import MARKUP, chat

LONG_OUTPUT = "".join(f"line {number}\n" for number in range(200)) + "The Last Line"


def claude_log(prompt, calls, agent=None, minute=0):
    """A step for each call, and one for the answer."""
    name, lines = agent or "main", []
    for number, message in enumerate(chat(prompt, calls)["messages"]):
        for block in message["content"] if number else ():
            block |= {key: name + block[key] for key in ("id", "tool_use_id") if key in block}
        if message["role"] == "assistant":
            message |= {"id": f"msg_{name}{number}", "model": "claude-demo"}
        lines.append(
            {
                "type": message["role"],
                "message": message,
                "sessionId": "delegating",
                "uuid": f"{name}-{number}",
                "parentUuid": f"{name}-{number - 1}" if number else None,
                "timestamp": f"2026-01-01T00:{minute:02d}:{number:02d}Z",
                "isSidechain": agent is not None,
                **({"agentId": agent} if agent else {}),
            }
        )
    return lines


def write_delegating_run(folder):
    """The main agent has no error. One subagent has 2 in 3 calls, and the other 6 in 7."""
    sides = {"left": 2, "right": 6}
    calls = [("Task", {"prompt": f"Look {side}."}, "Seen.", False) for side in sides]
    support.write(folder / "delegating.jsonl", claude_log("Delegate.", calls))
    for side, errors in sides.items():
        calls = [("Read", {"path": f"{n}"}, f"{side} failed {n}", True) for n in range(errors)]
        calls.append(("Read", {"path": "last"}, f"The {side} Needle.\n{LONG_OUTPUT}", False))
        log = claude_log(f"Look {side}.", calls, side, minute=errors)
        support.write(folder / f"delegating/subagents/agent-{side}.jsonl", log)


def report(**statuses):
    tests = [{"name": name, "status": status} for name, status in statuses.items()]
    return {"results": {"tool": {}, "tests": tests}}


def graded_run():
    ctrf = report(**{f"fine_{number}": "passed" for number in range(6)}, **{MARKUP[0]: "failed"})
    ctrf["results"]["tests"][-1]["message"] = MARKUP[1]
    return chat(
        "Graded.",
        [("Bash", {"command": "make"}, LONG_OUTPUT, False)],
        session_id="graded",
        junit_xml="<testsuite><testcase",
        ctrf=ctrf,
        verifier_output=f"{MARKUP[2]} LOG_END",
    )


def shell(command, output="ok"):
    return "Bash", {"command": command}, output, False


def build_runs_lake(folder):
    write_delegating_run(folder / "logs")
    first = [shell("ls"), shell("make", "broken"), shell("cat one.py")]
    second = [shell("ls"), shell("pwd"), shell("make"), shell("cat two.py")]
    records = [chat("Align.", calls, task_id="aligned") for calls in (first, second)]
    records += [support.chat("unmarked", 3), graded_run()]
    support.write(folder / "logs/runs.jsonl", records)
    support.ingest(folder / "logs", folder / "lake")
    notes = support.write(folder / "notes.jsonl", [{"session_id": "graded", "note": MARKUP[3]}])
    trajlake.annotate(notes, folder / "lake")
    return folder / "lake"


def id_of(lake, prompt):
    [(found,)] = support.query(
        lake, f"SELECT trajectory_id FROM trajectories WHERE prompt = '{prompt}'"
    )
    return found
