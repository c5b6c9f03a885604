# Store a token as GITHUB_TOKEN, and put your repository in `vars.issues`. Taking the label off spares an issue.
id: stale-issues
description: Each morning, marks issues that have been quiet for 60 days, and closes marked ones after 7 more.
enabled: false # Remove this once the URLs are your own.
triggers:
  - schedule: { cron: "0 6 * * *", timezone: Europe/Berlin }
concurrency: { limit: 1, on_limit: skip }
vars:
  issues: https://github.example/api/v3/repos/shop/site/issues
steps:
  # The hundred quietest. Each one that is marked moves to the end, so the next morning sees further.
  - id: open
    action: http.request
    with:
      url: ${{ vars.issues }}
      query: { state: open, sort: updated, direction: asc, per_page: 100 }
      headers: &headers
        authorization: Bearer ${{ secrets.GITHUB_TOKEN }}
    output: >-
      ${{ result.body.filter(i, !has(i.pull_request) && !i.labels.exists(l, l.name == "pinned")).map(i, {
        "number": i.number,
        "is_marked": i.labels.exists(l, l.name == "stale"),
        "quiet": trigger.time - timestamp(i.updated_at)
      }) }}

  - for_each:
      in: ${{ steps.open }}
      as: issue
      steps:
        - id: mark
          if: '!issue.is_marked && issue.quiet >= duration("60d")'
          action: http.request
          with:
            url: ${{ vars.issues }}/${{ issue.number }}/labels
            headers: *headers
            json: { labels: [stale] }
          idempotent: true
        - id: close
          if: issue.is_marked && issue.quiet >= duration("7d")
          action: http.request
          with:
            method: PATCH
            url: ${{ vars.issues }}/${{ issue.number }}
            headers: *headers
            json: { state: closed, state_reason: not_planned }
          idempotent: true
