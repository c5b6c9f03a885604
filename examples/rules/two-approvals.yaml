id: two-approvals
description: Asks three people by mail, and needs two of them to approve within two days.
input:
  type: object
  required: [title, approvers]
  properties:
    approvers: { type: array, minItems: 3, maxItems: 3, uniqueItems: true }
vars:
  deadline: ${{ now + duration("2d") }}
  ayes: []
  noes: []
steps:
  - for_each:
      in: ${{ event.approvers }}
      as: approver
      concurrency: 3
      steps:
        - id: ask
          action: http.request
          with:
            url: https://mail.example/send
            json:
              to: ${{ approver }}
              subject: Please approve ${{ event.title }}
              text: |
                Approve: ${{ signal_url("vote", {"by": approver, "aye": true}) }}
                Reject: ${{ signal_url("vote", {"by": approver, "aye": false}) }}

  - while:
      if: size(vars.ayes) < 2 && size(vars.noes) < 2
      steps:
        - id: vote
          wait:
            signal: vote
            if: "!(data.by in vars.ayes + vars.noes)"
            until: ${{ vars.deadline }}
        - if: "!steps.vote.received"
          stop: the deadline passed
        - if: steps.vote.data.aye
          set:
            ayes: ${{ vars.ayes + [steps.vote.data.by] }}
        - if: "!steps.vote.data.aye"
          set:
            noes: ${{ vars.noes + [steps.vote.data.by] }}
output:
  approved: ${{ size(vars.ayes) == 2 }}
  by: ${{ vars.ayes }}
