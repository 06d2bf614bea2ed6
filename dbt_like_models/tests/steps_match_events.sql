-- A step's counts are those of its events, and no event names a step that is missing.
with counted as (
    select
        trajectory_id,
        step,
        sum(tokens) as logged_tokens,
        count(*) filter (kind = 'tool_call') as n_tool_calls
    from {{ ref('events') }}
    where step is not null
    group by all
)

select trajectory_id, step, stated.logged_tokens, counted.logged_tokens as tokens_of_events
from {{ ref('steps') }} as stated
full join counted using (trajectory_id, step)
where stated.logged_tokens is distinct from coalesce(counted.logged_tokens, 0)
    or stated.n_tool_calls is distinct from coalesce(counted.n_tool_calls, 0)
