select
    trajectory_id, session_id, parent_id, root_id, forked_from_id, is_subagent,
    collection, format, harness, harness_version, model, model_raw,
    task_id, task_match, template_id, task_label, variant,
    category, subcategory, target_skill, skills_invoked,
    -- A plugin's skill is logged as plugin:name, and a record may give a title: Invoice Audit.
    case when target_skill is not null then list_contains(
        [replace(lower(string_split(skill, ':')[-1]), ' ', '-') for skill in skills_invoked],
        replace(lower(string_split(target_skill, ':')[-1]), ' ', '-')
    ) end as target_skill_invoked,
    reward, success, harness_error, prompt, final_output, tool_definitions,
    n_events, n_turns, n_steps, n_tool_calls, n_tool_errors, logged_tokens,
    input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, reasoning_tokens, cost_usd,
    started_at, ended_at, ingested_at, source_path, source_offset, content_hash, extra
from {{ ref('stg_trajectories') }}
