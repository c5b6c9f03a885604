rule: subtask-sync
now: "2027-03-01T09:00:00Z"
mocks:
  parent: { output: { body: { status: doing, subtasks: [{ status: done }, { status: todo }] } } }
  update: { output: {} }
tests:
  - name: a burst of edits makes one update, ten seconds after the last
    mocks:
      parent: { output: { body: { status: doing, subtasks: [{ status: done }, { status: done }] } } }
    script:
      - send: &edit { event: task.updated, data: { key: WEB-2, parent: WEB-1 } }
      - advance: 6s
      - send: { event: task.updated, data: { key: WEB-3, parent: WEB-1 } }
      - expect: { state: QUEUED, waiting: [{ for: debounce }], calls: [] }
      - advance: 1m
      - expect:
          executions: [{ state: SKIPPED }, { state: COMPLETED, output: done }]
          calls:
            - { step: parent, at: "2027-03-01T09:00:16Z" }
            - { step: update, with: { url: https://tracker.example/tasks/WEB-1, json: { status: done } } }
            - { action: stepmill.emit, with: { type: parent.finished, data: { key: WEB-1 } } }

  - name: each parent has a burst of its own, and one that is right is left alone
    script:
      - send: *edit
      - send: { event: task.updated, data: { key: APP-2, parent: APP-1 } }
      - advance: 10s
      - expect:
          executions: [{ object: WEB-1, output: doing }, { object: APP-1, output: doing }]
          calls: [{ step: parent }, { step: parent }]

  - name: edits that never pause are synced after a minute
    script:
      - send: *edit
      - &pause { advance: 9s }
      - send: *edit
      - *pause
      - send: *edit
      - *pause
      - send: *edit
      - *pause
      - send: *edit
      - *pause
      - send: *edit
      - *pause
      - send: *edit
      - *pause
      - expect: { calls: [{ step: parent, at: "2027-03-01T09:01:00Z" }] }

  - name: a task with no parent starts nothing
    script:
      - send: { event: task.updated, data: { key: WEB-1, parent: null } }
      - expect: { executions: 0 }
