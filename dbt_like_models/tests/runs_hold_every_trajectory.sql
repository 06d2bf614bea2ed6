-- Rolling subagents into their roots loses nothing and counts nothing twice.
with

rolled_up as (
    select sum(n_subagents + 1) as trajectories, sum(logged_tokens) as logged_tokens
    from {{ ref('runs') }}
),

stated as (select sum(1), sum(logged_tokens) from {{ ref('trajectories') }})

select * from rolled_up except select * from stated
