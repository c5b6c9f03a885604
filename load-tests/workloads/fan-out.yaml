description: Scale test. Squares numbers, all at once.
steps:
  - id: squares
    for_each:
      in: ${{ lists.range(event.passes) }}
      concurrency: 10000
      steps:
        - set: { square: "${{ item * item }}" }
      output: ${{ vars.square }}
output: ${{ steps.squares }}
