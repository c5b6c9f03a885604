# Store a token as DESK_HOOK, and point the help desk at /hooks/default/ticket-reminder?token=TOKEN.
id: ticket-reminder
description: Reminds a silent customer after 3 days, and closes the ticket after 7.
object: ${{ event.ticket }}
triggers:
  - webhook: { verify: token, secret: DESK_HOOK }
    if: event.type == "awaiting_customer"
  - webhook: { verify: token, secret: DESK_HOOK }
    if: event.type == "customer_replied"
    signal: reply
vars:
  ticket: https://desk.example/tickets/${{ url.encode(execution.object) }}
steps:
  - id: first
    race:
      replied:
        - wait: { signal: reply }
      closed:
        - sleep: 3d
        - id: remind
          action: http.request
          with:
            url: ${{ vars.ticket }}/comments
            json: { text: Do you still need help? We will close this ticket in 4 days. }
        - sleep: 4d

  - id: close
    if: steps.first.winner == "closed"
    action: http.request
    with:
      method: PATCH
      url: ${{ vars.ticket }}
      json: { status: closed }
    idempotent: true
output:
  outcome: ${{ steps.first.winner }}
