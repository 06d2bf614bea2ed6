-- A trajectory has the steps 1 to n_steps, once each.
select trajectory_id, n_steps, count(step) as steps_found
from {{ ref('trajectories') }}
left join {{ ref('steps') }} using (trajectory_id)
group by trajectory_id, n_steps
having count(step) <> n_steps or count(distinct step) <> n_steps or min(step) <> 1 or max(step) <> n_steps
