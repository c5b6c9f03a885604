description: Load test. Ten steps in a row, and a report of their result.
triggers:
  - webhook: { verify: token, secret: LOAD_TEST_TOKEN }
steps:
  - set: { total: "${{ event.order.price }}" }
  - set: { total: "${{ vars.total + event.order.quantity }}" }
  - set: { total: "${{ vars.total + event.order.quantity }}" }
  - set: { total: "${{ vars.total + event.order.quantity }}" }
  - set: { total: "${{ vars.total + event.order.quantity }}" }
  - set: { total: "${{ vars.total + event.order.quantity }}" }
  - set: { total: "${{ vars.total + event.order.quantity }}" }
  - set: { total: "${{ vars.total + event.order.quantity }}" }
  - set: { total: "${{ vars.total + event.order.quantity }}" }
  - set: { total: "${{ vars.total + event.order.quantity }}" }
  - action: http.request
    idempotent: true
    with:
      url: SINK_URL
      json:
        run: ${{ event.run }}
        number: ${{ event.number }}
        total: ${{ vars.total }}
