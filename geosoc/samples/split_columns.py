"""One quantity in two columns, as when sheets with different headers were put under each other."""

from collections.abc import Sequence

import numpy as np

from geosoc.core.arrays import Float64
from geosoc.core.errors import counted
from geosoc.core.questions import Answer, Question, answer
from geosoc.samples.columns import Column

#: Fewer blanks than this share of the rows, or than this number, are not asked about.
_LEAST_SHARE, _FEWEST_ROWS = 0.02, 3


def split_question(name: str, is_blank: np.ndarray, columns: Sequence[Column]) -> Question | None:
    """The question if an unused column has numbers just where the column ``name`` is blank."""
    blanks = int(is_blank.sum())
    if blanks < max(_FEWEST_ROWS, _LEAST_SHARE * len(is_blank)) or blanks == len(is_blank):
        return None
    for column in columns:
        numbers: Float64 | None = column.numbers
        if numbers is None or len(column.labels) < _FEWEST_ROWS:
            continue
        filling, beside = (int(np.isfinite(numbers[rows]).sum()) for rows in (is_blank, ~is_blank))
        if filling > blanks / 2 and beside < min(filling, np.sum(~is_blank)) / 10:
            text = (
                f"In {column.table.name}, {column.title} has numbers in {counted(filling, 'row')} "
                f"where '{name}' is blank, and hardly anywhere else. The two may be one quantity."
            )
            choices = (
                Answer("They are. Move all the values into one column, in one unit."),
                answer(f"'{column.name}' is something else.", ignore_column=column.name),
            )
            return Question("split-column", text, choices, filling / len(is_blank))
    return None
