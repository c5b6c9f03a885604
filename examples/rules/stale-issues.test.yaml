rule: stale-issues
enabled: true
now: "2027-03-27T00:00:00Z"
mocks:
  open: { output: { body: [] } }
  http.request: { output: {} }
tests:
  - name: it runs at six in Berlin, also when the clocks go forward
    script:
      - advance: 4h
      - expect: { executions: 0 }
      - advance: 2d
      - expect:
          calls:
            - { step: open, at: "2027-03-27T05:00:00Z" }
            - { step: open, at: "2027-03-28T04:00:00Z" }
            - { step: open, at: "2027-03-29T04:00:00Z" }

  - name: a quiet issue is marked, a marked one is closed, and the rest are left alone
    mocks:
      open:
        output:
          body:
            - { number: 1, updated_at: "2026-01-01T00:00:00Z", labels: [{ name: pinned }] }
            - { number: 2, updated_at: "2026-01-01T00:00:00Z", labels: [], pull_request: {} }
            - { number: 3, updated_at: "2027-01-26T05:00:00Z", labels: [{ name: bug }] }
            - { number: 4, updated_at: "2027-01-26T05:00:01Z", labels: [] }
            - { number: 5, updated_at: "2027-03-19T00:00:00Z", labels: [{ name: stale }] }
            - { number: 6, updated_at: "2027-03-25T00:00:00Z", labels: [{ name: stale }] }
    script:
      - advance: 1d
      - expect:
          state: COMPLETED
          calls:
            - step: open
            - { step: mark, with: { url: { contains: /3/labels }, json: { labels: [stale] } } }
            - { step: close, with: { url: { contains: /issues/5 }, json: { state: closed } } }

  - name: a failed morning does not stop the next
    mocks:
      open: [{ error: { kind: http, response: { status: 401 } } }, { output: { body: [] } }]
    script:
      - advance: 2d
      - expect: { executions: [{ state: FAILED }, { state: COMPLETED }] }
