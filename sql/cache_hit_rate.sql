-- The share of prompt tokens read from the cache.
-- Only trajectories that report both figures count; a subagent's count under its root.
with reported as (
    select root_id, input_tokens, cache_read_tokens
    from trajectories
    where input_tokens is not null and cache_read_tokens is not null
)

select
    harness, model,
    count(distinct trajectory_id) as trajectories,
    count(distinct root_id) as trajectories_with_usage,
    sum(reported.input_tokens)::bigint as input_tokens,
    sum(reported.cache_read_tokens)::bigint as cache_read_tokens,
    sum(reported.cache_read_tokens) / nullif(sum(reported.input_tokens), 0) as hit_rate
from runs
left join reported on root_id = trajectory_id
group by harness, model
order by harness, model
