"""The generate stage, which builds jobs from the mirror, and the commands that change jobs."""
