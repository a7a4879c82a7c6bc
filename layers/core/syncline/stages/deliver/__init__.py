"""From jobs to a target: deliver, and the hook work that follows."""
