"""Finding names in a list, though someone has typed them again."""

import re

import numpy as np
import pandas as pd

from geosoc.core.arrays import Index, Texts
from geosoc.io.tables.cells import label_key

_NUMBERED = re.compile(r"([^\W\d_]*)[\W_]*(\d{1,9})")


def positions(known: "list[str] | np.ndarray", names: np.ndarray) -> Index:
    """Each name's position among the ``known``, or -1. Case and leading zeros may differ."""
    exact = {name: at for at, name in enumerate(known) if name}
    loose = {label_key(name): at for name, at in exact.items()}
    return np.array([exact.get(name, loose.get(label_key(name), -1)) for name in names], np.intp)


def retyped_positions(known: Texts, names: Texts) -> Index:
    """Like :func:`positions`, for ids that may have been retyped: S001 as S1, s-01 or 1."""
    found = positions(known, names)
    ours, theirs = (
        [_NUMBERED.fullmatch(label_key(name)) for name in each] for each in (known, names)
    )
    keys = pd.Series([one and (one[1], int(one[2])) for one in ours]).dropna()
    keys = pd.concat([keys, keys[[bool(start) for start, _ in keys]].map(lambda key: ("", key[1]))])
    table = {key: at for at, key in keys[~keys.duplicated(keep=False)].items()}
    loose = np.array([table.get(one and (one[1], int(one[2])), -1) for one in theirs], np.intp)
    return np.where(found < 0, loose, found)
