# A deployment for a Prefect work pool whose workers have trajlake installed:
#   prefect work-pool create trajlake --type process
#   prefect deploy --name nightly
#   prefect worker start --pool trajlake
# Set the two paths first. They must mean the same on every worker.
name: trajlake

pull: []

deployments:
  - name: nightly
    entrypoint: trajlake.flows.schedule.scheduled_ingest
    parameters:
      sources: [/data/agent-logs]
      lake: /data/lake
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: trajlake
