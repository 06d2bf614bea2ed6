-- Which family of tool follows which.
-- Calls follow each other within one agent's trajectory, in the order logged.
with pairs as (
    select
        tool_family,
        lead(tool_family, 1, '(end)') over (partition by trajectory_id order by seq) as next_family
    from tool_calls
)

select
    tool_family, next_family,
    count(*) as times,
    count(*) / sum(count(*)) over (partition by tool_family) as share
from pairs
group by tool_family, next_family
order by tool_family, times desc, next_family
