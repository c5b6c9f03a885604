rule: order-check
tests:
  - name: a large order at home needs a review
    script:
      - send:
          run:
            country: DE
            items: [{ price: 45, quantity: 2 }, { price: 30, quantity: 1 }]
      - expect: { output: { total: 120, shipping: domestic, needs_review: true } }

  - name: a small order abroad does not
    script:
      - send: { run: { country: FR, items: [{ price: 2.5, quantity: 4 }] } }
      - expect: { output: { total: 10, shipping: international, needs_review: false } }

  - name: an empty order is not shipped
    script:
      - send: { run: { items: [] } }
      - expect: { state: COMPLETED, output: { total: 0, shipping: none } }
