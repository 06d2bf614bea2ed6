-- A result's call_seq is a call, which no other result answers.
select results.trajectory_id, results.call_seq, count(*) as results_found
from {{ ref('events') }} as results
left join {{ ref('events') }} as calls
    on calls.trajectory_id = results.trajectory_id
    and calls.seq = results.call_seq
    and calls.kind = 'tool_call'
where results.call_seq is not null
group by all
having count(*) > 1 or count(calls.seq) = 0
