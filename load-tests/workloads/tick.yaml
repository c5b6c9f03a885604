description: Scale test. Fires on one second of the year.
triggers:
  - schedule: { cron: "CRON" }
steps:
  - set: { due: "${{ trigger.time }}" }
