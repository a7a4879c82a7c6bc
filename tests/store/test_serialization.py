from dataclasses import dataclass

import pytest

from syncline.store.serialization import Serializer


@dataclass
class Sample:
    change_counter: int = 0
    added_later: str = "default"


def test_a_renamed_field_keeps_its_stored_key():
    serializer = Serializer(Sample, change_counter="rounds")
    assert serializer.dump(Sample(3, "x")) == {"rounds": 3, "added_later": "x"}
    assert serializer.load({"rounds": 3, "retired": 1}) == Sample(3, "default")


def test_a_rename_that_forgets_the_stored_key_is_refused():
    with pytest.raises(TypeError, match="Sample has no field rounds"):
        Serializer(Sample, rounds="rounds")
