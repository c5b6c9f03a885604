id: round-robin
description: Gives each new ticket to the next agent of its team.
object: ${{ event.ticket }}
input:
  type: object
  required: [ticket, team]
  properties:
    team: { enum: [billing, support] }
vars:
  teams:
    billing: [billing-1, billing-2]
    support: [support-1, support-2, support-3]
steps:
  - set:
      agents: ${{ vars.teams[event.team] }}
  # The read and the write are one step, so two tickets that come together get different turns.
  - id: agent
    state:
      key: ${{ event.team }}
      default: 0
      set: ${{ current + 1 }}
    output: ${{ vars.agents[result.before % size(vars.agents)] }}
  - id: assign
    action: http.request
    with:
      method: PUT
      url: https://desk.example/tickets/${{ url.encode(execution.object) }}/assignee
      json: ${{ steps.agent }}
output: ${{ steps.agent }}
