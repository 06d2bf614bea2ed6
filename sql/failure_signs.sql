-- Trajectories that repeat calls, keep failing or stop short.
-- param at_least: the repeats, or errors in a row, that are a sign (default: 3)
-- A sign is no verdict: some harnesses end every run with a call that submits the work.
with

calls as (
    select
        trajectory_id, is_error, result_seq,
        count(*) over (partition by trajectory_id, tool_name, md5_number(arguments)) as repeats,
        -- Errors in a row have the same number of other calls before them.
        count(*) filter (is_error is not true)
            over (partition by trajectory_id order by seq) as streak
    from tool_calls
),

streaks as (
    select
        trajectory_id,
        max(repeats) as repeats,
        count(*) filter (is_error) as errors,
        count(*) - count(result_seq) as unanswered
    from calls
    group by trajectory_id, streak
),

endings as (
    select trajectory_id, arg_max(kind, seq) as last_kind
    from events
    where not is_copied and kind not in ('system', 'context', 'other')
    group by all
),

signs as (
    select
        trajectory_id,
        coalesce(max(repeats), 0) as most_identical_calls,
        coalesce(max(errors), 0) as most_errors_in_a_row,
        coalesce(sum(unanswered), 0)::bigint as calls_with_no_result,
        any_value(last_kind) is distinct from 'message' as ends_with_no_answer
    from trajectories
    left join streaks using (trajectory_id)
    left join endings using (trajectory_id)
    group by trajectory_id
),

threshold as (
    select case
        when regexp_full_match(given, '[1-9][0-9]*') then given::bigint
        else error('at_least must be a whole number of 1 or more')
    end as at_least
    from (select coalesce(getvariable('at_least')::varchar, '3') as given)
)

select
    trajectory_id, harness, model, is_subagent, success,
    signs.* exclude (trajectory_id),
    (most_identical_calls >= at_least)::bigint + (most_errors_in_a_row >= at_least)::bigint
        + (calls_with_no_result > 0)::bigint + ends_with_no_answer::bigint as n_signs
from trajectories
inner join signs using (trajectory_id)
cross join threshold
where n_signs > 0
order by n_signs desc, most_errors_in_a_row desc, most_identical_calls desc, trajectory_id
