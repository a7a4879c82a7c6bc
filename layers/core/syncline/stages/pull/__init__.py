"""From a source into its mirror: pull, backfill and reconcile."""
