"""One word for the same kind of tool, whatever a harness calls it."""

from functools import lru_cache

_NAMES = {
    "shell": "bash shell shell_command exec_command local_shell bash_command execute_bash",
    "read": "read read_file view_image",
    "edit": "edit write multiedit apply_patch str_replace_editor",
    "search": "grep glob ls",
    "web": "websearch webfetch web_search",
    "plan": "todowrite update_plan",
    "skill": "skill",
    "agent": "task agent spawn_agent",
}
_FAMILY_OF = {name: family for family, names in _NAMES.items() for name in names.split()}


@lru_cache(maxsize=4096)
def tool_family(tool_name: str | None) -> str:
    name = (tool_name or "").lower()
    return "mcp" if name.startswith("mcp__") else _FAMILY_OF.get(name, "other")
