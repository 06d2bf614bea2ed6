"""Tells what a harness injected in the user's name from what the user asked."""

from trajlake.transforms.model import Kind

_INJECTED_OPENINGS = (
    # Claude Code
    "<local-command-stdout>",
    "<local-command-stderr>",
    "<local-command-caveat>",
    "<system-reminder>",
    "<task-notification>",
    "<ide_opened_file>",
    "<ide_selection>",
    "[Request interrupted by user",
    "Base directory for this skill",
    "This session is being continued from a previous conversation",
    # Codex
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<recommended_plugins>",
    "<skill>",
)


def user_kind(text: str) -> Kind:
    """`context` or `prompt`, for one block of user text in any dialect."""
    return "context" if text[:200].lstrip().startswith(_INJECTED_OPENINGS) else "prompt"
