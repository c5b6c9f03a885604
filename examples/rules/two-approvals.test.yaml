rule: two-approvals
now: "2027-03-01T09:00:00Z"
mocks:
  ask: { output: {} }
tests:
  - name: each approver gets links of their own
    script:
      - send: &request { run: { title: the budget, approvers: [legal, finance, security] } }
      - expect:
          calls:
            - with: { json: { to: legal, text: { contains: 'vote?data={"by":"legal","aye":true}' } } }
            - with: { json: { to: finance, text: { contains: 'vote?data={"by":"finance","aye":false}' } } }
            - with: { json: { to: security } }
          waiting: [{ signal: vote, until: "2027-03-03T09:00:00Z" }]

  - name: two ayes outweigh one no
    script:
      - send: *request
      - signal: { name: vote, data: { by: legal, aye: true } }
      - signal: { name: vote, data: { by: finance, aye: false } }
      - expect: { state: PROCESSING }
      - signal: { name: vote, data: { by: security, aye: true } }
      - expect: { state: COMPLETED, output: { approved: true, by: [legal, security] } }

  - name: two noes settle it without the third vote
    script:
      - send: *request
      - signal: { name: vote, data: { by: legal, aye: false } }
      - signal: { name: vote, data: { by: finance, aye: false } }
      - expect: { state: COMPLETED, output: { approved: false }, reason: null }

  - name: a second vote by one approver does not count, and no vote moves the deadline
    script:
      - send: *request
      - advance: 1d
      - signal: { name: vote, data: { by: legal, aye: true } }
      - signal: { name: vote, data: { by: legal, aye: true } }
      - advance: 1d
      - expect: { state: COMPLETED, output: { approved: false, by: [legal] }, reason: the deadline passed }
