description: Scale test. Adds up numbers, one pass at a time.
vars: { total: 0 }
steps:
  - for_each:
      in: ${{ lists.range(event.passes) }}
      steps:
        - set: { total: "${{ vars.total + item }}" }
output: ${{ vars.total }}
