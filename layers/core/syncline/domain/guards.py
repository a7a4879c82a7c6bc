"""Decides when a change is so large that a person should check it first."""

MASS_UPDATE_FLOOR = 100


def too_many_deletes(deletes: int, records: int) -> bool:
    """Whether this is all of a mirror, or more than a fifth of it and over 10 records."""
    return deletes > 0 and (deletes >= records or (deletes > 10 and deletes * 5 > records))


def too_many_updates(updates: int, delivered: int) -> bool:
    """Whether this is more than a fifth of the delivered documents, and over 100."""
    return updates > MASS_UPDATE_FLOOR and updates * 5 > delivered
