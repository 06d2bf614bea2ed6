-- Tool use and error rates by harness and family.
-- Where some results do not say whether they failed, the rate is a lower bound.
select
    runs.harness, tool_family,
    count(*) as calls,
    count(*) / sum(count(*)) over (partition by runs.harness) as share,
    count(distinct runs.trajectory_id) as trajectories,
    count(is_error) as calls_with_status,
    sum(is_error::integer)::bigint as errors,
    errors / count(result_seq) as error_rate
from tool_calls
inner join trajectories as agents using (trajectory_id)
inner join runs on runs.trajectory_id = agents.root_id
group by runs.harness, tool_family
order by runs.harness, calls desc, tool_family
