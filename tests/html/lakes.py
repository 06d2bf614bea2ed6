"""Small made-up lakes."""

import json

import trajlake

MARKUP = [
    "</script><script>window.ran=1</script>",
    "\"'><img src=x onerror=window.ran=1>",
    '<a href="planted.html">a</a><b>&lt;<br>%{y}',
    "<!--<script></pre></title><svg onload=window.ran=1>",
]


def chat(prompt, calls=(), reasoning=None, answer="Done.", blocks=(), **fields):
    """A record with a step for each call: its name, arguments, output and whether it failed."""
    messages = [{"role": "user", "content": prompt}]
    for number, (name, arguments, output, is_error) in enumerate(calls):
        use = {"type": "tool_use", "id": f"c{number}", "name": name, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": output}
        messages.append({"role": "assistant", "content": [use]})
        messages.append({"role": "user", "content": [result | {"is_error": is_error}]})
    thinking = [{"type": "thinking", "thinking": reasoning}] if reasoning else []
    content = [*thinking, {"type": "text", "text": answer}, *blocks]
    return {"messages": [*messages, {"role": "assistant", "content": content}], **fields}


def lake_of(folder, records, name="runs.jsonl", trailer=""):
    source = folder / name
    source.write_text("".join(json.dumps(record) + "\n" for record in records) + trailer)
    trajlake.run(source, folder / "lake", direct=True, workers=1)
    return folder / "lake"


def ids_in(lake, where="true"):
    query = f"SELECT trajectory_id FROM trajectories WHERE {where} ORDER BY source_offset, 1"
    return [found for (found,) in trajlake.connect(lake).execute(query).fetchall()]
