import numpy as np

from logloss.backends.interface import POWER_OF_U, Array


def weighted_form(moments: Array, fields: int) -> Array:
    """The first `fields` moments in the layout that has weights, whichever layout they are in."""
    return np.take(moments, POWER_OF_U[:fields], axis=-1) if moments.shape[-1] in (2, 4) else moments[..., :fields]


def weighted_columns(moments: Array) -> list[Array]:
    """As `weighted_form`, with an array for each field."""
    columns = list(np.ascontiguousarray(moments.T))
    return (
        [columns[power] for power in POWER_OF_U[: 10 if len(columns) == 4 else 3]]
        if len(columns) in (2, 4)
        else columns
    )
