"""Jobs and their state machine. Everything here is pure: no clock, table or network."""
