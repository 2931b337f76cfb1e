# The nightly run for teams with a Prefect server and work pools. See docs/team.md.
#   KT_WORKSPACE=/srv/tracing KT_WORK_POOL=training prefect deploy --all
name: ktflow

# The worker's environment has ktflow installed, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $KT_WORKSPACE }}"

deployments:
  - name: nightly
    entrypoint: ktflow.flows.pipeline.retrain
    parameters:
      workspace: "{{ $KT_WORKSPACE }}"
    schedules:
      - cron: "0 3 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: "{{ $KT_WORK_POOL }}"
      job_variables:
        env:
          PYTHONSAFEPATH: "1"  # keeps Python files in the workspace from being imported
