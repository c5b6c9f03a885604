id: subtask-sync
description: Keeps a parent's status in step with its sub-tasks, with one update for a burst of edits.
object: ${{ event.parent }}
triggers:
  - event: task.updated
    if: event.?parent.hasValue()
# Both count for each object, which is the parent.
debounce: { period: 10s, max_wait: 1m }
concurrency: { limit: 1 }
vars:
  parent: https://tracker.example/tasks/${{ url.encode(execution.object) }}
steps:
  # Only the last event of a burst gets here, so the tracker is asked for the whole picture.
  - id: parent
    action: http.request
    with:
      url: ${{ vars.parent }}
    output: ${{ result.body }}
  - set:
      status: >-
        ${{ steps.parent.subtasks.all(t, t.status == "todo") ? "todo"
          : steps.parent.subtasks.all(t, t.status == "done") ? "done" : "doing" }}
  - condition: vars.status != steps.parent.status
  - id: update
    action: http.request
    with:
      method: PATCH
      url: ${{ vars.parent }}
      json: { status: "${{ vars.status }}" }
    idempotent: true
  - id: announce
    if: vars.status == "done"
    action: stepmill.emit
    with:
      type: parent.finished
      data: { key: "${{ execution.object }}" }
output: ${{ vars.status }}
