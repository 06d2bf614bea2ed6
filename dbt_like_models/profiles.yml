# dbt reads the lake through its warehouse.duckdb, and builds in a database of its own.
trajlake:
  target: local
  outputs:
    local:
      type: duckdb
      path: dbt.duckdb
      attach:
        - path: "{{ env_var('TRAJLAKE_LAKE', 'lake') }}/warehouse.duckdb"
          alias: lake
          read_only: true
      settings:
        TimeZone: UTC
