"""Finding out what a source does, by reading only. None always means that the data cannot tell."""
