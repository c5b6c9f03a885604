rule: round-robin
mocks:
  assign: { output: {} }
tests:
  - name: each team takes turns of its own
    script:
      - send: { run: { ticket: 1, team: billing } }
      - send: { run: { ticket: 2, team: billing } }
      - send: { run: { ticket: 3, team: support } }
      - send: { run: { ticket: 4, team: billing } }
      - expect:
          calls:
            - with: { json: billing-1, url: https://desk.example/tickets/1/assignee }
            - with: { json: billing-2 }
            - with: { json: support-1 }
            - with: { json: billing-1 }

  - name: a resumed assignment keeps its agent, and takes no second turn
    mocks:
      assign: [{ error: { kind: http, response: { status: 403 } } }, { output: {} }]
    script:
      - send: { run: { ticket: 1, team: support } }
      - expect: { state: FAILED, error: { step: assign } }
      - resume
      - expect: { state: COMPLETED, output: support-1 }
      - send: { run: { ticket: 2, team: support } }
      - expect: { output: support-2 }

  - name: an unknown team is refused
    script:
      - send: { run: { ticket: 1, team: sales } }
      - expect: { refused: team }
