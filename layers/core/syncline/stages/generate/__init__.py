"""The generate stage, which builds jobs from the mirror."""
