"""Eight ways to write a run as one record. All are guesses: no real record was at hand."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from data.runs import Call, Run, Step, skills_of

Record = dict[str, Any]

_ENVIRONMENT = "<environment_context>\n  <cwd>/app</cwd>\n</environment_context>"


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def openai_chat(run: Run) -> Record:
    messages: list[Record] = [{"role": role, "content": text} for role, text in _opening(run)]
    for step in run.steps:
        message: Record = {"role": "assistant", "content": step.message or None}
        if step.reasoning:
            message["reasoning_content"] = step.reasoning
        if step.calls:
            message["tool_calls"] = [
                {"id": call.call_id, "type": "function", "function": _function(call)}
                for call in step.calls
            ]
        messages.append(message)
        for call in step.calls:
            messages.append({"role": "tool", "tool_call_id": call.call_id, "content": call.output})
        messages += [{"role": "user", "content": body} for body in _skill_bodies(step)]
    metadata = {"variant": run.variant, "target_skill": run.task.scenario.skill, "reward": 1.0}
    return {"task_id": run.task.task_id, "metadata": metadata, "messages": messages}


def anthropic_blocks(run: Run) -> Record:
    messages: list[Record] = [{"role": "user", "content": run.prompt}]
    for step in run.steps:
        messages.append({"role": "assistant", "content": _blocks(step)})
        if step.calls:
            bodies = [{"type": "text", "text": body} for body in _skill_bodies(step)]
            messages.append({"role": "user", "content": [*map(_result_block, step.calls), *bodies]})
    return {
        "task_name": f"{run.task.task_id}__{run.variant}",
        "system": _system(run),
        "messages": messages,
    }


def claude_records(run: Run) -> Record:
    lines = list(_claude_lines(run, None))
    return {"task_id": run.task.task_id, "variant": "withskill", "trajectory": lines}


def atif(run: Run) -> Record:
    trajectory = _atif_document(run)
    return {
        "task": {"task_id": run.task.task_id, "template_id": run.task.template_id},
        "variant": run.variant,
        "verifier_result": {"rewards": {"reward": 1.0}},
        "trajectory": trajectory,
    }


def codex_records(run: Run) -> Record:
    def line(at: datetime, kind: str, payload: Record) -> Record:
        return {"timestamp": _time(at), "type": kind, "payload": payload}

    start = run.started_at
    header = {"id": run.session_id, "cwd": "/app", "originator": "codex_exec"}
    lines = [line(start, "session_meta", header), line(start, "turn_context", {"model": run.model})]
    lines += [line(start, "response_item", item) for item in _opening_items(run)]
    total = {"input_tokens": 0, "cached_input_tokens": 0, "output_tokens": 0}
    for step in run.steps:
        lines += [line(step.at, "response_item", item) for item in _response_items(step)]
        lines += [line(_done(step), "response_item", _output_item(call)) for call in step.calls]
        counts = (step.input_tokens, step.cached_tokens, step.output_tokens)
        last = dict(zip(total, counts, strict=True))
        total = {name: total[name] + last[name] for name in total}
        info = {"total_token_usage": total, "last_token_usage": last}
        lines.append(line(_done(step), "event_msg", {"type": "token_count", "info": info}))
    return {"task_id": run.task.task_id, "variant": run.variant, "events": lines}


def responses_items(run: Run) -> Record:
    items = _opening_items(run)
    for step in run.steps:
        items += [*_response_items(step), *map(_output_item, step.calls)]
    metadata = {"task_name": run.task.task_id, "variant": run.variant}
    return {"metadata": metadata, "reward": 1, "items": items}


def swift_roles(run: Run) -> Record:
    """No task id: only the prompt says which task this is."""
    messages = [{"role": role, "content": text} for role, text in _opening(run)]
    messages[-1]["content"] = f"Complete this task.\n\n{run.prompt}\nDo not ask for confirmation."
    for step in run.steps:
        if text := _thought(step) + step.message:
            messages.append({"role": "assistant", "content": text})
        messages += [{"role": "tool_call", "content": _named(call)} for call in step.calls]
        messages += [{"role": "tool_response", "content": call.output} for call in step.calls]
    return {"variant": run.variant, "messages": messages}


def sharegpt(run: Run) -> Record:
    turns = [("human" if role == "user" else role, text) for role, text in _opening(run)]
    for step in run.steps:
        calls = "".join(f"\n<tool_call>\n{_named(call)}\n</tool_call>" for call in step.calls)
        turns.append(("gpt", (_thought(step) + step.message + calls).strip()))
        turns += [("observation", call.output) for call in step.calls]
    return {
        "environment_id": run.task.task_id,
        "variant": "w/ Skills" if run.variant == "with_skill" else "w/o Skills",
        "conversations": [{"from": speaker, "value": text} for speaker, text in turns],
    }


def _system(run: Run) -> str:
    text = "You are a coding agent working in a sandbox."
    if run.variant == "no_skill":
        return text
    home = "claude" if run.harness == "claude-code" else "codex"
    listed = (f"- {name}: /root/.{home}/skills/{name}/SKILL.md" for name in skills_of(run.task))
    return "\n".join([text, "Available skills:", *listed])


def _opening(run: Run) -> list[tuple[str, str]]:
    notes = [("user", _ENVIRONMENT)] if run.harness == "codex" else []
    return [("system", _system(run)), *notes, ("user", run.prompt)]


def _time(at: datetime) -> str:
    return at.strftime("%Y-%m-%dT%H:%M:%SZ")


def _done(step: Step) -> datetime:
    return step.at + timedelta(seconds=1 + step.output_tokens % 3)


def _thought(step: Step) -> str:
    return f"<think>{step.reasoning}</think>" if step.reasoning else ""


def _named(call: Call) -> str:
    return compact({"name": call.name, "arguments": call.arguments})


def _function(call: Call) -> Record:
    return {"name": call.name, "arguments": compact(call.arguments)}


def _skill_bodies(step: Step) -> list[str]:
    return [call.skill_body for call in step.calls if call.skill_body]


def _blocks(step: Step) -> list[Record]:
    blocks: list[Record] = []
    if step.reasoning:
        blocks.append({"type": "thinking", "thinking": step.reasoning})
    if step.message:
        blocks.append({"type": "text", "text": step.message})
    return blocks + [
        {"type": "tool_use", "id": call.call_id, "name": call.name, "input": call.arguments}
        for call in step.calls
    ]


def _result_block(call: Call) -> Record:
    block = {"type": "tool_result", "tool_use_id": call.call_id, "content": call.output}
    return {**block, "is_error": call.is_error}


def _claude_lines(run: Run, agent_id: str | None) -> Iterator[Record]:
    uuids: list[str] = []

    def line(at: datetime, role: str, message: Record, **more: Any) -> Record:
        parent = uuids[-1] if uuids else None
        uuids.append(f"{agent_id or run.session_id[:8]}-{len(uuids)}")
        sidechain = {"isSidechain": True, "agentId": agent_id} if agent_id else {}
        ids = {"uuid": uuids[-1], "parentUuid": parent, "sessionId": run.session_id, **sidechain}
        message = {"role": role, **message}
        return {"type": role, **ids, "timestamp": _time(at), "message": message, **more}

    yield line(run.started_at, "user", {"content": run.prompt})
    for step in run.steps:
        usage = {
            "input_tokens": step.input_tokens - step.cached_tokens,
            "cache_read_input_tokens": step.cached_tokens,
            "output_tokens": step.output_tokens,
        }
        response = {"id": f"msg_{uuids[-1]}", "model": run.model, "content": _blocks(step)}
        yield line(step.at, "assistant", {**response, "usage": usage})
        for call in step.calls:
            link = {}
            if call.subagent:
                link = {"toolUseResult": {"agentId": call.call_id[-8:]}}
                yield from _claude_lines(call.subagent, call.call_id[-8:])
            yield line(_done(step), "user", {"content": [_result_block(call)]}, **link)
            if call.skill_body:
                yield line(_done(step), "user", {"content": call.skill_body}, isMeta=True)


def _atif_document(run: Run) -> Record:
    steps: list[Record] = [
        {"timestamp": _time(run.started_at), "source": "user", "message": run.prompt}
    ]
    subagents = []
    for step in run.steps:
        entry: Record = {"timestamp": _time(step.at), "source": "agent", "message": step.message}
        if step.reasoning:
            entry["reasoning_content"] = step.reasoning
        for call in step.calls:
            entry.setdefault("tool_calls", []).append(
                {
                    "tool_call_id": call.call_id,
                    "function_name": call.name,
                    "arguments": call.arguments,
                }
            )
            result: Record = {"source_call_id": call.call_id, "content": call.output}
            if call.subagent:
                name = {"trajectory_id": f"agent-{call.call_id[-8:]}"}
                subagents.append(_atif_document(call.subagent) | name)
                result["subagent_trajectory_ref"] = [name]
            entry.setdefault("observation", {"results": []})["results"].append(result)
        entry["metrics"] = {
            "prompt_tokens": step.input_tokens,
            "cached_tokens": step.cached_tokens,
            "completion_tokens": step.output_tokens,
        }
        steps += [entry, *({"source": "user", "message": body} for body in _skill_bodies(step))]
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": run.session_id,
        "agent": {"name": run.harness, "version": "2.1.0", "model_name": run.model},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        **({"subagent_trajectories": subagents} if subagents else {}),
    }


def _message_item(role: str, text: str) -> Record:
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def _opening_items(run: Run) -> list[Record]:
    return [
        _message_item(role.replace("system", "developer"), text) for role, text in _opening(run)
    ]


def _response_items(step: Step) -> Iterator[Record]:
    if step.reasoning:
        yield {"type": "reasoning", "summary": [{"type": "summary_text", "text": step.reasoning}]}
    if step.message:
        yield _message_item("assistant", step.message)
    for call in step.calls:
        yield {"type": "function_call", "call_id": call.call_id, **_function(call)}


def _output_item(call: Call) -> Record:
    return {"type": "function_call_output", "call_id": call.call_id, "output": call.output}
