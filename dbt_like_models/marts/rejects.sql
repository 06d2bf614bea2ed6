select source_path, line, source_offset, reason, raw from {{ source('lake', 'rejects') }}
