"""The notes under a figure or table. A paper prints only those that change how its numbers are read."""

MARKS = "*†‡§¶°"  # a table's cell may end in these, and a note says what each means


class Detail(str):
    """A note on provenance. LaTeX keeps it as a comment, and every other format shows it."""


def printed(notes: list[str]) -> list[str]:
    return [note for note in notes if not isinstance(note, Detail)]
