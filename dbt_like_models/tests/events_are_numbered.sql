-- A trajectory's events are numbered from 0, with no gap and no repeat.
select trajectory_id, count(*) as events_found, max(seq) as last_seq
from {{ ref('events') }}
group by trajectory_id
having count(distinct seq) <> count(*) or min(seq) <> 0 or max(seq) <> count(*) - 1
