-- A subagent has its parent's root, and any other trajectory is its own.
select child.trajectory_id, child.root_id
from {{ ref('trajectories') }} as child
left join {{ ref('trajectories') }} as parent on parent.trajectory_id = child.parent_id
where child.root_id is distinct from coalesce(parent.root_id, child.trajectory_id)
