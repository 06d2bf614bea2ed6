select
    {{ var('by', 'category, subcategory') }},
    count(*) as trajectories,
    count(*) / sum(count(*)) over () as share,
    nullif(count(distinct task_id), 0) as tasks,
    sum(logged_tokens)::bigint as logged_tokens,
    avg(logged_tokens) as mean_tokens,
    avg(n_steps) as mean_steps,
    avg(n_tool_calls) as mean_tool_calls,
    avg(target_skill_invoked::integer) as target_skill_rate,
    count(*) filter (success) as successes,
    count(*) filter (not success) as failures,
    -- A release of successes alone is a selected sample, from which no rate can be read.
    case when failures > 0 then successes / (successes + failures) end as success_rate,
    case when failures = 0 and successes > 0 then 'only successes' end as success_note
from {{ ref('runs') }}
group by {{ var('by', 'category, subcategory') }}
order by all
