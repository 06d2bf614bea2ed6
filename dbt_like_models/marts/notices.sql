-- An archive and its unpacked folder give the same rows, which count once.
select * exclude (source_path, segment), min(source_path) as source_path
from {{ source('lake', 'notices') }}
group by all
