id: loan
description: Decides on a loan with two workers, one in Python and one in Node.
input: { type: object, required: [amount, income, debts] }
vars:
  credit: http://127.0.0.1:8101 # examples/workers/credit.py
  appraiser: http://127.0.0.1:8102 # examples/workers/appraiser.mjs
steps:
  - graph:
      - id: score
        action: http.request
        with:
          url: ${{ vars.credit }}/score
          json: ${{ event }}
        idempotent: true
        output: ${{ result.body.score }}

      - id: appraisal
        if: has(event.square_metres)
        action: http.request
        with:
          url: ${{ vars.appraiser }}/appraisals
          json:
            square_metres: ${{ event.square_metres }}
            callback: ${{ callback.url }}
        callback: { timeout: 1h, heartbeat: 30s }
        retry: { attempts: 3 }
        output: ${{ result.body.value }}

      - id: secured
        needs: [score, appraisal]
        if: steps.score >= 600 && steps.appraisal >= event.amount
        set: { rate: 0.04 }

      - id: unsecured
        needs: [score]
        if: steps.score >= 700 && !has(event.square_metres)
        set: { rate: 0.09 }

      - id: offer
        needs_any: [secured, unsecured]
        action: http.request
        with:
          url: ${{ vars.credit }}/offer
          json:
            amount: ${{ event.amount }}
            rate: ${{ vars.rate }}
        idempotent: true
        output: ${{ result.body }}
output:
  score: ${{ steps.score }}
  offer: ${{ steps.?offer }}
