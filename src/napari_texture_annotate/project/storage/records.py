"""The building blocks of the schema: records that declare each stored field, and arrays.

A record is checked twice. `check` sees the shapes of its arrays before any is unpacked, so that a
false one costs nothing; `check_values` then sees what was loaded.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from ...errors import InputError

Unpack = Callable[[str, tuple[int, ...], np.dtype], NDArray]
"""Gives the array of a name, if it has this shape and type."""

LARGEST = 1e18
"""The greatest magnitude of a learned number, whose square a single float can still hold."""
_REAL_TYPES = {
    code
    for each in map(np.dtype, "?" + np.typecodes["AllInteger"] + np.typecodes["Float"])
    for code in (each.name, each.str, each.newbyteorder().str)
}
RECORDS: dict[type, type[Record]] = {}
"""By class of value: the record that stores it."""


class FieldError(InputError):
    """A stored field is wrong. `place` is the way to it, from the outermost field."""

    def __init__(self, problem: str, place: Iterable[object] = ()) -> None:
        self.problem, self.place = problem, tuple(place)
        path = ".".join(map(str, self.place))
        super().__init__(f"the field {path!r} {problem}" if path else f"it {problem}")


def require(condition: object, problem: str, *place: object) -> None:
    if not condition:
        raise FieldError(problem, place)


def require_among(names: Iterable[Any], known: Collection[Any], what: str, *place: object) -> None:
    for name in names:
        require(name in known, f"names the unknown {what} {name!r}", *place)


def require_distinct(names: Iterable[Any], *place: object) -> None:
    seen = set()
    for name in names:
        require(name not in seen, f"has {name!r} twice", *place)
        seen.add(name)


def require_range(values: NDArray, least: float, most: float, *place: object) -> None:
    inside = not values.size or (least <= values.min() and values.max() <= most)
    require(inside, f"must have values from {least:g} to {most:g}", *place)


def require_constants(stored: Mapping[str, float], own: Mapping[str, float]) -> None:
    """Refuse what was learned under other constants, rather than give other answers with it."""
    for name in sorted(stored.keys() | own.keys()):
        then, now = stored.get(name, "missing"), own.get(name, "none")
        require(then == now, f"is {then}, where this release has {now}", "constants", name)


def _not_blank(name: str) -> str:
    require(name.strip(), "is blank")
    return name


def _real_type(code: str) -> str:
    require(code in _REAL_TYPES, "is no type of real numbers")
    return code


TypeCode = Annotated[str, AfterValidator(_real_type)]
Name = Annotated[str, AfterValidator(_not_blank)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Positive = Annotated[float, Field(ge=1 / LARGEST, le=LARGEST)]
NotNegative = Annotated[float, Field(ge=0, le=LARGEST)]
Share = Annotated[float, Field(ge=0, le=1)]
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
PixelSize = tuple[Positive, Positive]


class Record(BaseModel):
    """Declares how one class of value is stored.

    The fields' names are the format's, and never change. A value's attribute of another name is
    listed in `attributes`. A field that is added within a version needs a default.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    holds: ClassVar[type] = dict
    attributes: ClassVar[Mapping[str, str]] = {}
    """By field: the attribute that it stands for."""
    fixed: ClassVar[Mapping[str, Any]] = {}
    """By field that stands for no attribute: what is written to it."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "holds" in vars(cls):
            RECORDS[cls.holds] = cls

    @classmethod
    def fields_of(cls, value: Any) -> dict[str, Any]:
        """Return what is to be written for a value."""
        return {**cls.fixed, **{name: getattr(value, own) for name, own in cls.pairs()}}

    @classmethod
    @cache
    def pairs(cls) -> list[tuple[str, str]]:
        """Return each field that stands for an attribute, with that attribute."""
        names = (name for name in cls.model_fields if name not in cls.fixed)
        return [(name, cls.attributes.get(name, name)) for name in names]

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Check parsed JSON, and name the first field that is missing, unknown or wrong."""
        try:
            return cls.model_validate(data)
        except ValidationError as errors:
            error = errors.errors(include_input=False)[0]
            if isinstance(cause := error.get("ctx", {}).get("error"), FieldError):
                raise FieldError(cause.problem, (*error["loc"], *cause.place)) from None
            plain = {"missing": "is missing", "extra_forbidden": "is unknown"}
            problem = plain.get(error["type"], f"is wrong ({error['msg']})")
            raise FieldError(problem, error["loc"]) from None

    def load(self, unpack: Unpack) -> Any:
        """Unpack the arrays, and return the value."""
        fields = {own: _loaded(getattr(self, name), name, unpack) for name, own in self.pairs()}
        value = self.assemble(**fields)
        self.check_values(value)
        return value

    def assemble(self, **attributes: Any) -> Any:
        return self.holds(**attributes)

    def check(self) -> None:
        """Refuse fields that do not fit each other."""

    def check_values(self, value: Any) -> None:
        """Refuse a loaded value whose arrays hold what they cannot."""

    def expect(self, **shapes: tuple[int | None, ...]) -> None:
        """Refuse array fields of other shapes. None stands for any length but 0."""
        for name, shape in shapes.items():
            getattr(self, name).expect_shape(shape, name)

    @model_validator(mode="after")
    def _checked(self) -> Self:
        self.check()
        return self


class Array(Record):
    """Stands for an entry of the zip file."""

    types: ClassVar[tuple[str, ...]] = ()
    """The allowed types, if not all are."""

    name: str = Field(alias="$array")
    shape: tuple[Count, ...]
    dtype: TypeCode

    @property
    def rows(self) -> int:
        return self.shape[0] if self.shape else 0

    @property
    def columns(self) -> int:
        return self.shape[-1] if self.shape else 0

    def check(self) -> None:
        if self.types and np.dtype(self.dtype) not in self.types:
            raise FieldError(f"must hold {' or '.join(self.types)}")

    def expect_shape(self, shape: tuple[int | None, ...], *place: object) -> None:
        pairs = zip(self.shape, shape, strict=False)
        fits = all(own > 0 if wanted is None else own == wanted for own, wanted in pairs)
        if not fits or len(self.shape) != len(shape):
            wanted = str(shape).replace("None", "any")
            raise FieldError(f"has shape {self.shape}, where {wanted} is needed", place)

    def load(self, unpack: Unpack) -> NDArray:
        array = unpack(self.name, self.shape, np.dtype(self.dtype))
        self.check_values(array)
        return array


class Booleans(Array):
    types = ("bool",)


class Integers(Array):
    types = ("int32", "int64")


class Hashes(Array):
    types = ("uint64",)


class Floats(Array):
    types: ClassVar[tuple[str, ...]] = ("float32", "float64")

    def check_values(self, value: NDArray) -> None:
        require_range(value, -LARGEST, LARGEST)


class Singles(Floats):
    """For compiled kernels, which take no other floats."""

    types = ("float32",)


def by_name(values: Iterable[Any]) -> dict[str, Any]:
    return {value.name: value for value in values}


def stored_fields(value: Any) -> dict[str, Any]:
    """Return what is to be written for a value of any class that has a record."""
    return RECORDS[type(value)].fields_of(value)


def _loaded(field: Any, name: object, unpack: Unpack) -> Any:
    """Load the records in a field, and say in which field a refusal arose."""
    if field is None or isinstance(field, str | int | float):
        return field
    try:
        if isinstance(field, dict):
            return {key: _loaded(each, key, unpack) for key, each in field.items()}
        if isinstance(field, tuple | frozenset):
            return type(field)(_loaded(each, at, unpack) for at, each in enumerate(field))
        return field.load(unpack)
    except FieldError as error:
        raise FieldError(error.problem, (name, *error.place)) from None
    except InputError as error:
        raise FieldError(f"is wrong ({str(error).rstrip('.')})", [name]) from None
