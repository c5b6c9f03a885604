# Store the webhook's secret as GITHUB_HOOK, and point GitHub at /hooks/default/triage.
id: triage
description: Picks a queue for any GitHub delivery, and notes what stands out in it.
triggers:
  - webhook: { verify: github, secret: GITHUB_HOOK }
vars: { queue: other, findings: [] }
steps:
  - parallel:
      inspect:
        - switch:
            - if: has(event.issue) || has(event.pull_request)
              steps:
                - set:
                    queue: review
                    ticket: "${{ has(event.issue) ? event.issue : event.pull_request }}"
                - for_each:
                    in: ${{ vars.ticket.?labels.orValue([]) }}
                    as: label
                    steps:
                      - set:
                          findings: ${{ vars.findings + ["labelled " + label.name] }}
                      - if: label.name == "bug"
                        set: { queue: bugs }
            - if: has(event.workflow_job)
              steps:
                - id: failures
                  for_each:
                    in: ${{ event.workflow_job.steps }}
                    as: job_step
                    concurrency: 4
                    steps:
                      - condition: job_step.?conclusion.orValue("") != "success"
                    output: ${{ job_step.name }} did not succeed
                - set:
                    queue: builds
                    findings: ${{ steps.failures.filter(failure, failure != null) }}
      identify:
        - set:
            kind: ${{ trigger.headers["x-github-event"] }}
            repository: ${{ event.?repository.?full_name.orValue("none") }}
            from_bot: ${{ event.?sender.?type.orValue("") == "Bot" }}
output:
  kind: ${{ vars.kind }}
  repository: ${{ vars.repository }}
  from_bot: ${{ vars.from_bot }}
  queue: ${{ vars.queue }}
  findings: ${{ vars.findings }}
