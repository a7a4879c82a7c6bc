"""Reads the cells of a Bitable row in the form in which they are written."""

from syncline.base.exactjson import Json

_SEGMENT_TYPES = ("text", "url", "mention")


def plain_value(cell: Json) -> Json:
    """Text comes as segments, a link as an object, and a formula's result inside its type."""
    if isinstance(cell, dict) and cell.keys() == {"type", "value"}:
        return plain_value(cell["value"])
    if isinstance(cell, dict) and "link_record_ids" in cell:
        return cell["link_record_ids"] or []
    if isinstance(cell, list) and cell and all(map(_is_segment, cell)):
        return "".join(str(segment["text"]) for segment in cell)
    return cell


def _is_segment(item: Json) -> bool:
    return isinstance(item, dict) and "text" in item and item.get("type") in _SEGMENT_TYPES
