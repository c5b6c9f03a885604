description: Scale test. Passes an event on to the sink.
triggers:
  - event: EVENT_TYPE
steps:
  - action: http.request
    idempotent: true
    with: { url: "SINK_URL", json: "${{ event }}" }
