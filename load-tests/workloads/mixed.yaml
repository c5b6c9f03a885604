description: Load test. Prices an order in two branches, joins them, and reports the total.
triggers:
  - webhook: { verify: token, secret: LOAD_TEST_TOKEN }
steps:
  - condition: event.order.status == "paid"
  - set:
      goods: ${{ event.order.quantity * event.order.price }}
  - set:
      note: "${{ event.order.customer.name }} ordered ${{ event.order.quantity }}"
  - parallel:
      shipping:
        - set:
            shipping: "${{ event.order.quantity > 5 ? 0 : 7 }}"
      discount:
        - set:
            discount: "${{ event.order.customer.tier == 'gold' ? event.order.quantity : 0 }}"
  - set:
      total: ${{ vars.goods + vars.shipping - vars.discount }}
  - action: http.request
    idempotent: true
    with:
      url: SINK_URL
      json:
        run: ${{ event.run }}
        number: ${{ event.number }}
        total: ${{ vars.total }}
