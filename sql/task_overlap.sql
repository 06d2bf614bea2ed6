-- Pairs of collections that share task ids or prompts.
with

keys as (
    select collection, 'task_id' as shared_by, task_id as key
    from runs
    where task_id is not null
    union
    select collection, 'prompt', md5(prompt)
    from trajectories
    where trajectory_id = root_id and prompt is not null
),

sized as (select *, count(*) over (partition by collection, shared_by) as total from keys)

select
    a.collection as a,
    b.collection as b,
    shared_by,
    count(*) as shared,
    count(*) / any_value(a.total) as share_of_a,
    count(*) / any_value(b.total) as share_of_b
from sized as a
inner join sized as b using (shared_by, key)
where a.collection < b.collection
group by a.collection, b.collection, shared_by
order by 1, 2, 3
