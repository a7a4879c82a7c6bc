"""From the mirror to jobs: generate, and what an operator does to jobs."""
