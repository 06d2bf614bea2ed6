with

calls as (
    select root_id as trajectory_id, tool_family, tool_name, result_seq, is_error, duration_ms
    from {{ ref('tool_calls') }}
    inner join {{ ref('trajectories') }} using (trajectory_id)
)

select
    {{ var('by', 'harness, tool_family, tool_name') }},
    count(*) as calls,
    count(distinct trajectory_id) as trajectories,
    count(*) - count(result_seq) as unanswered,
    count(is_error) as calls_with_status,
    case when calls_with_status > 0 then count(*) filter (is_error) end as errors,
    -- Some logs mark failures alone, so a rate among calls with a status would be near 100%.
    errors / count(result_seq) as error_rate,
    quantile_cont(duration_ms, 0.5) as median_duration_ms
from calls
inner join {{ ref('runs') }} using (trajectory_id)
group by all
order by calls desc, {{ var('by', 'harness, tool_family, tool_name') }}
