# Store a token as ALERT_HOOK, and point the monitor at /hooks/default/on-call?token=TOKEN.
id: on-call
description: Pages one level after another, round and round, until someone acknowledges.
object: ${{ event.alert }}
triggers:
  - webhook: { verify: token, secret: ALERT_HOOK }
    id: ${{ event.alert }}
timeout: 2h
vars:
  levels: [primary, secondary, manager]
steps:
  - while:
      until: steps.ack.received
      steps:
        - set:
            level: ${{ vars.levels[index % size(vars.levels)] }}
        - try:
            - id: page
              action: http.request
              with:
                url: https://pager.example/pages
                json:
                  to: ${{ vars.level }}
                  text: ${{ event.summary }}
                  acknowledge: ${{ signal_url("ack", vars.level) }}
          # One pager that does not work must not end the escalation.
          catch: []
        - id: ack
          wait: { signal: ack, timeout: 10m }
output:
  acknowledged_by: ${{ steps.ack.data }}
