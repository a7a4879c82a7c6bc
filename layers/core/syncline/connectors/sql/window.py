"""Writes a window of time as a condition on a table's time columns."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any

import sqlalchemy as sa

from syncline.base.times import EPOCH
from syncline.connectors.sql.columns import NUMBERS, Column, Kind
from syncline.connectors.sql.table import Table, bound

_DAY = 86400  # Earlier times, such as 0, 0000-00-00 and 1900-01-01, stand for "no time".
_CLOCK_CHANGE = 3 * 3600
_LAST_SECOND = 10**10  # A larger epoch number is in milliseconds or microseconds.
_UNITS = (1, 1000, 1_000_000)


@dataclass(frozen=True)
class Window:
    table: Table
    start: int
    end: int
    is_open: bool  # it also takes all later rows, which a fast clock may have stamped
    floor: int  # the strategy's `start`
    other_zone: tzinfo | None  # in which a column with no zone may really be written

    def has_no_time(self, column: Column) -> sa.ColumnElement[bool]:
        sql = self.table[column]
        return sql.is_(None) | (sql < bound(self._value(column, _DAY, self.table.zones.stored)))

    def holds(self, column: Column) -> sa.ColumnElement[bool]:
        """The rows with a time in the window. Both ends are included."""
        sql, start, zone = self.table[column], max(self.start, _DAY), self.table.zones.stored
        if column.kind in NUMBERS:
            ends = (start, _LAST_SECOND if self.is_open else self.end + 1)
            # Typed, since PostgreSQL would give them the column's type, which may be too small.
            ranges = ([sa.literal(at * unit, sa.BigInteger()) for at in ends] for unit in _UNITS)
            return sa.or_(*(sql.between(low, high) for low, high in ranges))

        def between(low: Any, zone: tzinfo) -> sa.ColumnElement[bool]:
            return (sql >= bound(low)) & (sql < bound(self._highest(column, self.end, zone)))

        low = self._lowest(column, start, zone)
        condition = sql >= bound(low) if self.is_open else between(low, zone)
        if self.other_zone and column.kind is not Kind.INSTANT and self.start > self.floor:
            floor = self._lowest(column, max(self.floor, _DAY), zone)
            other_low = max(self._lowest(column, start, self.other_zone), floor)
            if other_low < low:
                condition |= between(other_low, self.other_zone)
        return condition

    def _lowest(self, column: Column, at: int, zone: tzinfo) -> Any:
        """Where clocks go back, a later row can have an earlier local time."""
        offset = min(_offset(at, zone), _offset(at + _CLOCK_CHANGE, zone))
        return self._value(column, at, timezone(offset))

    def _highest(self, column: Column, at: int, zone: tzinfo) -> Any:
        """The first value that is after the second `at`."""
        offset = max(_offset(at, zone), _offset(at - _CLOCK_CHANGE, zone))
        return self._value(column, at + (_DAY if column.kind is Kind.DATE else 1), timezone(offset))

    def _value(self, column: Column, at: int, zone: tzinfo) -> Any:
        if column.kind in NUMBERS:
            return at
        moment = EPOCH + timedelta(seconds=at)
        if column.kind is Kind.INSTANT:
            return moment.astimezone(self.table.zones.session)
        local = moment.astimezone(zone).replace(tzinfo=None)
        return local.date() if column.kind is Kind.DATE else local


def _offset(at: int, zone: tzinfo) -> timedelta:
    return datetime.fromtimestamp(at, zone).utcoffset() or timedelta()
