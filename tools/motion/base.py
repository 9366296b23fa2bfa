"""What every part of a plan or a spec has in common: no unknown field, no NaN, and units that follow the clock."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Pair = tuple[float, float]
Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""
Channel = Annotated[int, Field(ge=0, le=255)]
Colour = tuple[Channel, Channel, Channel]
View = Literal["top", "side", "ground"]
M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class TimePower:
    """Marks a field by the power of seconds in its unit. For a dictionary, each key has its own."""

    power: int | dict[str, int]

    def __hash__(self) -> int:
        return hash(str(self.power))


TIME = TimePower(1)
RATE = TimePower(-1)
ACCELERATION = TimePower(-2)
Seconds = Annotated[float, TIME]
OptionalSeconds = Annotated[float | None, TIME]


def is_none(value: object) -> bool:
    """For `exclude_if`: a field that earlier releases lack is not written unless it is set."""
    return value is None


class Model(BaseModel):
    def replace(self, **changes: Any) -> Self:
        """A shallow copy with other values in some fields. They are not validated."""
        return self.model_copy(update=changes)


class Part(Model):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def time_scaled(model: M, factor: float, digits: int = 6) -> M:
    """The same motion taking `factor` times as long: its times, speeds and accelerations all change together."""
    if factor == 1:
        return model
    if own_way := getattr(model, "time_scaled", None):
        return own_way(factor)
    changes = {}
    for name, field in type(model).model_fields.items():
        power = next((mark.power for mark in field.metadata if isinstance(mark, TimePower)), 0)
        changes[name] = _scaled(getattr(model, name), factor, power, digits)
    return model.model_copy(update=changes)


def _scaled(value: Any, factor: float, power: int | dict[str, int], digits: int) -> Any:
    if isinstance(value, BaseModel):
        return time_scaled(value, factor, digits)
    if isinstance(value, dict):
        powers = power if isinstance(power, dict) else {}
        return {key: _scaled(item, factor, powers.get(key, 0), digits) for key, item in value.items()}
    # A named tuple has no marks, and so holds no time.
    if hasattr(value, "_fields"):
        return value
    if isinstance(value, list | tuple):
        return type(value)(_scaled(item, factor, power, digits) for item in value)
    if isinstance(power, int) and power and value is not None:
        return round(value * factor**power, digits)
    return value
