id: uptime
description: Checks a site each minute, and tells the chat only when it goes down or comes back.
enabled: false # Remove this once the URLs are your own.
triggers:
  # A check of a minute that has passed would say nothing new.
  - schedule: { cron: "* * * * *", catch_up: none }
# Two checks at a time could both see the change.
concurrency: { limit: 1, on_limit: skip }
vars: { status: up }
steps:
  - try:
      - id: probe
        action: http.request
        with: { url: https://shop.example/health }
        timeout: 10s
        retry: { attempts: 2, backoff: 5s }
    catch:
      - set: { status: down }

  - id: told
    state: { key: status, default: up }
  - condition: steps.told.before != vars.status
  - id: alert
    action: http.request
    with:
      url: https://chat.example/hook
      json:
        text: The shop is ${{ vars.status }}.
  # Only now, so that the next check repeats an alert that failed.
  - state: { key: status, set: "${{ vars.status }}" }
output:
  status: ${{ vars.status }}
  alerted: ${{ has(steps.alert) }}
