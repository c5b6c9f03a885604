rule: triage
tests:
  - name: a bug report goes to the bugs queue, once for each delivery
    script:
      - send: &bug
          headers: { X-GitHub-Event: issues, X-GitHub-Delivery: d-1 }
          webhook:
            repository: { full_name: shop/web }
            issue: { labels: [{ name: bug }, { name: ui }] }
      - send: *bug
      - expect:
          executions: 1
          output: { kind: issues, repository: shop/web, queue: bugs, findings: [labelled bug, labelled ui] }

  - name: a job's failed steps are named
    script:
      - send:
          headers: { X-GitHub-Event: workflow_job }
          webhook:
            sender: { type: Bot }
            workflow_job:
              steps: [{ name: build, conclusion: success }, { name: test, conclusion: failure }]
      - expect: { output: { queue: builds, from_bot: true, findings: [test did not succeed] } }

  - name: anything else goes to the other queue
    script:
      - send: { headers: { X-GitHub-Event: ping }, webhook: {} }
      - expect: { output: { kind: ping, queue: other, repository: none, findings: [] } }
