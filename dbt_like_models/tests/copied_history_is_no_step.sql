-- Copied history belongs to no step and no turn.
select trajectory_id, seq
from {{ ref('events') }}
where is_copied and (step is not null or turn is not null)
