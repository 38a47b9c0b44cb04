"""What a dataset.toml may say. Known formats are described in the same terms, so one reader serves them all."""

import tomllib
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from hakg.data.reading.folders import File, read_text
from hakg.support.errors import HakgError

FILE_NAME = "dataset.toml"
BLANK = "?"  # what a printed draft leaves to be filled in
SECTIONS = ("interactions", "triples", "links", "attributes", "names", "negatives")

Word = Annotated[str, Field(min_length=1)]
Place = Word | Annotated[int, Field(ge=1)]  # a column's name, or its position from 1
OptionalPlace = Place | Annotated[bool, Field(le=0)] | None  # False: there is no such column. None: look for it by name


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Entry(Strict):
    """One file, and how its text is laid out."""

    REQUIRED: ClassVar[tuple[str, ...]] = ()
    OPTIONAL: ClassVar[tuple[str, ...]] = ()

    file: Word
    separator: Annotated[str, Field(pattern=r'^[^"\r\n\x00]+$')] | None = None
    encoding: str = "utf-8"
    header: bool | list[str] | None = None  # a list names the columns of a file that has no header
    quotes: bool | None = None  # None: they are quotes, unless they seem to swallow rows
    numbers: bool = False  # rows of numbers between any separators, with no header

    @property
    def required(self) -> tuple[str, ...]:
        return self.REQUIRED

    @property
    def places(self) -> dict[str, Any]:
        """The columns that are stated, by their role."""
        return {role: place for role in self.REQUIRED + self.OPTIONAL if (place := getattr(self, role)) is not None}

    @property
    def headless(self) -> bool:
        return self.numbers or self.header not in (None, True)


class Interactions(Entry):
    REQUIRED, OPTIONAL = ("user", "item"), ("timestamp", "rating", "label")

    part: Literal["train", "validation", "test"] | None = None
    lists: bool = False  # each line is a user's number, then their items' numbers
    user: Place | None = None
    item: Place | None = None
    timestamp: OptionalPlace = None
    rating: OptionalPlace = None
    label: OptionalPlace = None


class Graph(Entry):
    REQUIRED, OPTIONAL = ("head", "relation", "tail"), ("head_type", "tail_type")

    shared_ids: bool = False  # an item's id means that item at either end, as in KGAT's files
    head: Place | None = None
    relation: Place | None = None
    tail: Place | None = None
    head_type: OptionalPlace = None
    tail_type: OptionalPlace = None


class Keyed(Entry):
    """A table with a row for each item, or for each user if `user` is stated."""

    REQUIRED: ClassVar[tuple[str, ...]] = ("item", "user")

    item: Place | None = None
    user: Place | None = None

    @property
    def key(self) -> str:
        return "item" if self.user is None else "user"

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.key, *self.REQUIRED[2:], *self.places]))

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if self.item is not None and self.user is not None:
            raise ValueError("state item or user, not both")
        return self


class Links(Keyed):
    REQUIRED = (*Keyed.REQUIRED, "entity")

    entity: Place | None = None


class Attributes(Keyed):
    relations: dict[Word, Place] = {}  # each relation's column
    flags: dict[Word, list[Word]] = {}  # each relation's columns of 0 and 1, which are named after its attributes
    split: Word | None = None  # between the values in one cell
    missing: list[str] = []  # values that stand for none

    @property
    def places(self) -> dict[str, Any]:
        flags = {f"{name} flag": name for names in self.flags.values() for name in names}
        return super().places | self.relations | flags

    @model_validator(mode="after")
    def _has_relations(self) -> Self:
        names = {name.lower() for name in (*self.relations, *self.flags)}
        if not names or names & {"user", "item"}:
            raise ValueError('state relations, such as relations = { genre = "genres" }, and call none user or item')
        return self


class Names(Keyed):
    REQUIRED = (*Keyed.REQUIRED, "name")

    attribute: Place | None = None
    name: Place | None = None
    remap_list: bool = False  # KGAT's lists: each line is an original id, which becomes the name, and then its number

    @property
    def key(self) -> str:
        return super().key if self.attribute is None else "attribute"

    @property
    def places(self) -> dict[str, Any]:
        return super().places | ({} if self.attribute is None else {"attribute": self.attribute})


class Layout(Strict):
    title: str = ""
    item_type: Word = "item"  # what the triples' type columns call items
    user_type: Word = "user"
    ignore: list[str] = []
    types: dict[str, Annotated[list[str], Field(min_length=2, max_length=2)]] = {}  # of each relation's head and tail
    interactions: list[Interactions] = []
    triples: list[Graph] = []
    links: list[Links] = []
    attributes: list[Attributes] = []
    names: list[Names] = []
    negatives: Annotated[list[Entry], Field(max_length=1)] = []

    @property
    def files(self) -> list[str]:
        return [entry.file for section in SECTIONS for entry in getattr(self, section)]

    @field_validator(*SECTIONS, mode="before")
    @classmethod
    def _one_or_many(cls, entries: Any) -> Any:
        return [entries] if isinstance(entries, dict) else entries

    @model_validator(mode="after")
    def _whole_split(self) -> Self:
        parts = {entry.part for entry in self.interactions}
        if parts - {None} and (None in parts or not {"train", "test"} <= parts):
            raise ValueError("a split needs a part for every file of interactions, with train and test among them")
        return self


def read_layout(path: File, present: Sequence[str]) -> Layout:
    """A file's name stands for one of those present in any letter case, as it does on Windows and macOS."""
    layout, spelt = _parsed(path), {name.lower(): name for name in present}
    for entry in (entry for section in SECTIONS for entry in getattr(layout, section) if entry.file not in present):
        entry.file = spelt.get(entry.file.lower(), entry.file)
    return layout


def _parsed(path: File) -> Layout:
    text = read_text(path)
    for number, line in enumerate(text.split("\n"), 1):
        if f'= "{BLANK}"' in line.partition("#")[0]:
            raise HakgError(f'{path}, line {number}: fill in the "{BLANK}" in `{line.strip()}`.')
    try:
        return Layout.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HakgError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = [f"#{step + 1}" if isinstance(step, int) else step for step in first["loc"][:3]]
        cause = "there is no such key" if first["type"] == "extra_forbidden" else first["msg"]
        if first["type"].endswith("_type") and str(first["loc"][-1]) == "constrained-str":
            cause = "a column is given by its name, or by its position from 1"
        raise HakgError(f"{', '.join([str(path), *where])}: {cause.removeprefix('Value error, ')}.") from None
