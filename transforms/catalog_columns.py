"""The stored columns of the catalog tables."""

from trajlake.transforms.columns import SEGMENT, Column, text

_SOURCE = text("source_path", "The archive or folder that it came from.")
_CATEGORY = (text("category", "Its category."), text("subcategory", "Its subcategory."))

CATALOG_TABLES: dict[str, tuple[Column, ...]] = {
    "tasks": (
        text("task_id", "The task, the same for both variants."),
        text("variant", "with_skill or no_skill."),
        text("task_label", "skill_dependent or verifier_passed."),
        text("template_id", "The template that it was built from."),
        *_CATEGORY,
        text("target_skill", "The skill that it was built around."),
        text("difficulty", "As its task.toml says."),
        text("instruction", "The text of instruction.md."),
        _SOURCE,
        SEGMENT,
    ),
    "skills": (
        text("name", "The skill's name. Names repeat across categories."),
        *_CATEGORY,
        text("description", "From its front matter."),
        text("license", "From its front matter."),
        _SOURCE,
        SEGMENT,
    ),
    "templates": (text("template_id", "The template's id."), *_CATEGORY, _SOURCE, SEGMENT),
    "notices": (
        text("path", "The licence or notice file, inside its archive or folder."),
        text("text", "Its text."),
        _SOURCE,
        SEGMENT,
    ),
}
