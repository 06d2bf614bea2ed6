-- Each collection's runs, tasks, lengths and outcomes.
select
    collection, harness, model,
    count(*) as trajectories,
    nullif(count(distinct task_id), 0) as tasks,
    avg(n_steps) as mean_steps,
    avg(n_tool_calls) as mean_tool_calls,
    avg(logged_tokens) as mean_tokens,
    avg(target_skill_invoked::integer) as target_skill_rate,
    count(*) filter (success) as successes,
    count(*) filter (not success) as failures,
    case when failures > 0 then successes / (successes + failures) end as success_rate,
    case when failures = 0 and successes > 0 then 'only successes' end as success_note
from runs
group by all
order by all
