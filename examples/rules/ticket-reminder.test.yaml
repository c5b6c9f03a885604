rule: ticket-reminder
now: "2027-03-01T09:00:00Z"
mocks:
  http.request: { output: {} }
tests:
  - name: silence gets one reminder, and then the ticket is closed
    script:
      - send: &waiting { webhook: { type: awaiting_customer, ticket: SUP-1 } }
      - advance: 30d
      - expect:
          output: { outcome: closed }
          calls:
            - { step: remind, at: "2027-03-04T09:00:00Z", with: { url: https://desk.example/tickets/SUP-1/comments } }
            - { step: close, at: "2027-03-08T09:00:00Z" }

  - name: an early reply spares the reminder
    script:
      - send: *waiting
      - advance: 2d
      - send: &reply { webhook: { type: customer_replied, ticket: SUP-1 } }
      - advance: 30d
      - expect: { output: { outcome: replied }, calls: [], executions: 1 }

  - name: a reply after the reminder keeps the ticket open
    script:
      - send: *waiting
      - advance: 6d
      - send: *reply
      - advance: 30d
      - expect: { output: { outcome: replied }, calls: [{ step: remind }] }

  - name: a reply to another ticket changes nothing
    script:
      - send: *waiting
      - send: { webhook: { type: customer_replied, ticket: SUP-2 } }
      - expect: { state: PROCESSING, object: SUP-1 }

  - name: other events start nothing
    script:
      - send: { webhook: { type: tagged, ticket: SUP-1 } }
      - send: *reply
      - expect: { executions: 0 }
