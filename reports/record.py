"""What every part of the evidence is made of."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, WithJsonSchema

Double = Annotated[float, WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]})]
"""JSON has no missing or infinite numbers, so those are written as text."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings", use_attribute_docstrings=True)
