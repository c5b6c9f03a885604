id: order-saga
description: Reserves stock, takes payment and ships. If a step fails, those before it are taken back.
object: ${{ event.order }}
input: { type: object, required: [order, items, total] }
vars:
  order: ${{ url.encode(execution.object) }}
steps:
  - id: reserve
    action: http.request
    with:
      method: PUT
      url: https://stock.example/reservations/${{ vars.order }}
      json: ${{ event.items }}
    undo:
      - id: release
        action: http.request
        with:
          method: DELETE
          url: https://stock.example/reservations/${{ vars.order }}
          accept: [404]

  - id: charge
    action: http.request
    with:
      url: https://pay.example/orders/${{ vars.order }}/charge
      headers:
        authorization: Bearer ${{ secrets.PAY_KEY }}
      json:
        amount: ${{ event.total }}
    idempotent: true
    # It also runs if no answer came, so it goes by the order and not by what the answer said.
    undo:
      - id: refund
        action: http.request
        with:
          method: DELETE
          url: https://pay.example/orders/${{ vars.order }}/charge
          headers:
            authorization: Bearer ${{ secrets.PAY_KEY }}
          accept: [404]

  - id: ship
    action: http.request
    with:
      url: https://ship.example/parcels
      json: ${{ event }}
output:
  tracking: ${{ steps.ship.body.tracking }}
