description: Scale test. Keeps its only slot, so that further runs queue.
concurrency: { limit: 1 }
steps:
  - sleep: 1d
