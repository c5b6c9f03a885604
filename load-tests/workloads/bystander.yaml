description: Scale test. Runs beside another rule's queue.
steps:
  - set: { next: "${{ event + 1 }}" }
output: ${{ vars.next }}
