rule: order-saga
secrets: { PAY_KEY: test-key }
mocks:
  http.request: { output: {} }
  ship: { output: { body: { tracking: T-1 } } }
tests:
  - name: a good order is reserved, charged and shipped
    script:
      - send: &order { run: { order: A-17, items: [kettle], total: 45 } }
      - expect:
          state: COMPLETED
          object: A-17
          output: { tracking: T-1 }
          calls:
            - { step: reserve, with: { url: https://stock.example/reservations/A-17 } }
            - { step: charge, with: { headers: { authorization: Bearer test-key }, json: { amount: 45 } } }
            - { step: ship }

  - name: a declined card releases the stock, and has nothing to refund
    mocks:
      charge: { error: { kind: http, response: { status: 402 } } }
    script:
      - send: *order
      - expect:
          state: FAILED
          error: { step: charge, response: { status: 402 } }
          calls: [{ step: reserve }, { step: charge }, { step: release }]

  - name: a refused parcel takes everything back, newest first
    mocks:
      ship: { error: { kind: http, response: { status: 422 } } }
    script:
      - send: *order
      - expect:
          state: FAILED
          calls: [{ step: reserve }, { step: charge }, { step: ship }, { step: refund }, { step: release }]

  - name: a busy payment service is asked again
    mocks:
      charge:
        - error: { kind: http, response: { status: 503, headers: { retry-after: 30 } } }
        - output: {}
    script:
      - send: *order
      - advance: 29s
      - expect: { waiting: [{ step: charge, for: retry }] }
      - advance: 1s
      - expect: { state: COMPLETED }

  - name: a charge whose answer never came is refunded after a kill
    mocks:
      charge: { error: { kind: timeout } }
    script:
      - send: *order
      - kill
      - expect:
          state: KILLED
          calls: [{ step: reserve }, { step: charge }, { step: refund }, { step: release }]

  - name: an order without a total is refused
    script:
      - send: { run: { order: A-17, items: [kettle] } }
      - expect: { refused: total, executions: 0 }
