-- Runs and tasks by task label, beside the catalog.
-- The label says how a task behaved when it was built. It is no run's outcome.
with

ran as (
    select task_label, count(*) as trajectories, count(distinct task_id) as tasks_with_runs
    from runs
    group by all
),

catalog as (
    select
        task_label,
        count(distinct task_id) as catalog_tasks,
        count(distinct (task_id, variant)) as catalog_variants
    from tasks
    group by all
)

select
    coalesce(ran.task_label, catalog.task_label) as task_label,
    coalesce(trajectories, 0) as trajectories,
    coalesce(trajectories, 0) / sum(trajectories) over () as share,
    case when trajectories is null then 0 else nullif(tasks_with_runs, 0) end as tasks_with_runs,
    catalog_tasks,
    catalog_variants
from ran
full join catalog on catalog.task_label is not distinct from ran.task_label
order by 1
