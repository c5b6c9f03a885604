rule: on-call
mocks:
  page: { output: {} }
tests:
  - name: an acknowledgement ends the paging
    script:
      - send: &alert { webhook: { alert: A-1, summary: The disk is full } }
      - advance: 9m
      - signal: { name: ack, data: primary }
      - advance: 1h
      - expect:
          output: { acknowledged_by: primary }
          calls:
            - with: { json: { to: primary, acknowledge: 'https://stepmill.test/signals/ack?data="primary"' } }

  - name: silence climbs the levels and starts over, and an earlier page can still be answered
    script:
      - send: *alert
      - advance: 30m
      - signal: { name: ack, data: secondary }
      - expect:
          output: { acknowledged_by: secondary }
          calls:
            - with: { json: { to: primary } }
            - with: { json: { to: secondary } }
            - with: { json: { to: manager } }
            - with: { json: { to: primary } }

  - name: a page that fails does not stop the next
    mocks:
      page: [{ error: { kind: http, response: { status: 404 } } }, { output: {} }]
    script:
      - send: *alert
      - advance: 10m
      - expect: { state: PROCESSING, calls: [{ pass: [0] }, { pass: [1] }] }

  - name: an alert that is sent twice pages once
    script:
      - send: *alert
      - send: *alert
      - expect: { executions: 1, calls: [{ step: page }] }

  - name: it gives up after two hours
    script:
      - send: *alert
      - advance: 2h
      - expect: { state: FAILED, error: { kind: timeout } }
