rule: loan
# `appraisal` has no mock, so it waits for the script's `callback`.
mocks:
  score: { output: { body: { score: 720 } } }
  offer: { output: { body: { monthly: 950 } } }
tests:
  - name: a house is appraised while the worker sends heartbeats
    script:
      - send: &mortgage { run: { amount: 200000, income: 60000, debts: 12000, square_metres: 80 } }
      - advance: 25s
      - callback: { step: appraisal, heartbeat: true }
      - advance: 25s
      - callback: { step: appraisal, output: { value: 240000 } }
      - expect:
          output: { score: 720, offer: { monthly: 950 } }
          calls:
            - { step: score }
            - { step: appraisal, with: { json: { callback: https://stepmill.test/callbacks/appraisal } } }
            - { step: offer, with: { json: { rate: 0.04 } } }

  - name: without a house, a good score gets a higher rate
    script:
      - send: { run: { amount: 5000, income: 60000, debts: 12000 } }
      - expect:
          state: COMPLETED
          calls: [{ step: score }, { step: offer, with: { json: { rate: 0.09 } } }]

  - name: a house that is worth too little gets no offer
    script:
      - send: *mortgage
      - callback: { step: appraisal, output: { value: 150000 } }
      - expect: { state: COMPLETED, output: { offer: null } }

  - name: a worker that falls silent is asked three times
    script:
      - send: *mortgage
      - advance: 5m
      - expect:
          state: FAILED
          error: { step: appraisal, kind: timeout }
          calls: [{ step: score }, { attempt: 1 }, { attempt: 2 }, { attempt: 3 }]

  - name: a worker's error fails the loan
    script:
      - send: *mortgage
      - callback: { step: appraisal, error: { message: no such house } }
      - expect: { state: FAILED, error: { kind: worker, message: no such house } }

  - name: a kill turns the worker away, and a resume asks again for the appraisal only
    script:
      - send: *mortgage
      - kill
      - callback: { step: appraisal, heartbeat: true }
      - expect: { state: KILLED, refused: waits for no callback }
      - resume
      - callback: { step: appraisal, output: { value: 240000 } }
      - expect:
          state: COMPLETED
          calls: [{ step: score }, { step: appraisal }, { step: appraisal }, { step: offer }]
