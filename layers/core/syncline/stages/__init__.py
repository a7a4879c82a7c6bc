"""The stages pull, generate and deliver, which join connectors, hooks and the store."""
