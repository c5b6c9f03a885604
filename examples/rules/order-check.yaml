id: order-check
description: Adds up an order and, at the same time, picks how to ship it.
vars: { total: 0, shipping: none }
steps:
  - condition: size(event.items) > 0
  - parallel:
      price:
        - for_each:
            in: ${{ event.items }}
            steps:
              - set:
                  total: ${{ vars.total + item.price * item.quantity }}
      delivery:
        - set:
            shipping: "${{ event.country == 'DE' ? 'domestic' : 'international' }}"
output:
  total: ${{ vars.total }}
  shipping: ${{ vars.shipping }}
  needs_review: ${{ vars.total > 100 }}
