-- Logged tokens by kind of event.
select
    kind,
    count(*) as events,
    sum(tokens)::bigint as logged_tokens,
    sum(tokens) / nullif(sum(sum(tokens)) over (), 0) as share
from events
where not is_copied
group by kind
order by logged_tokens desc, kind
