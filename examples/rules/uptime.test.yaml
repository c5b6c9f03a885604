rule: uptime
enabled: true
now: "2027-03-01T09:00:30Z"
mocks:
  http.request: { output: {} }
tests:
  - name: a healthy site makes no noise
    script:
      - advance: 1h
      - expect: { executions: 60, output: { status: up, alerted: false } }

  - name: an outage gets one alert, and so does its end
    mocks:
      probe: [&down { error: { kind: connect } }, *down, *down, *down, &up { output: {} }]
    script:
      - advance: 4m
      - expect:
          calls:
            - step: probe
            - step: probe
            - { step: alert, with: { json: { text: The shop is down. } } }
            - step: probe
            - step: probe
            - step: probe
            - { step: alert, at: "2027-03-01T09:03:00Z", with: { json: { text: The shop is up. } } }
            - step: probe

  - name: one lost request is no outage
    mocks:
      probe: [*down, *up]
    script:
      - advance: 1m
      - expect: { output: { status: up, alerted: false } }

  - name: an alert that failed is sent by the next check
    mocks:
      probe: *down
      alert: [{ error: { kind: http, response: { status: 400 } } }, { output: {} }]
    script:
      - advance: 3m
      - expect:
          executions:
            - { state: FAILED, error: { step: alert } }
            - output: { status: down, alerted: true }
            - output: { status: down, alerted: false }
