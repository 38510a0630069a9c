"""Read columns in memory as they stand, where SQL would only copy them."""

from collections.abc import Sequence

import pyarrow as pa

from logloss.sources.files.source import TEXT, Source
from logloss.sources.tables.query import Field, precision_of
from logloss.sources.tables.table import EVERY_ROW, Table, index_in

_SMALL_CHUNK = 2**15  # rows; fewer are not worth a call each
_TIDY = "^[!-~]([ -~]*[!-~])?$"  # text that neither trimming nor Unicode normalisation changes


def read_directly(table: Table, source: Source, fields: Sequence[Field]) -> pa.Table | None:
    """What `select` would give, or None if any cell needs reading."""
    if source.arrow is None or table.na or table.condition != EVERY_ROW:
        return None
    columns = []
    for field in fields:
        given, shared_type = source.arrow[index_in(source, field.name)], table.shared_type(field.name)
        if given.null_count or field.kind == "id":
            return None
        column = _numbers(given, field, shared_type) if field.is_number else _keys(given, field, shared_type)
        if column is None:
            return None
        columns.append(column)
    ready = pa.table(columns, names=[field.name for field in fields])
    return ready.combine_chunks() if len(ready) < _SMALL_CHUNK * max(c.num_chunks for c in columns) else ready


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def _numbers(column: pa.ChunkedArray, field: Field, shared_type: str) -> pa.ChunkedArray | None:
    import pyarrow.compute as pc

    precision = pa.float32() if precision_of(shared_type) == "FLOAT" else pa.float64()
    if field.kind == "numeric truth" and pa.types.is_integer(column.type) and not field.list_width:
        return column
    if not field.list_width:
        return column.cast(precision, safe=False) if _is_number(column.type) else None
    is_list = pa.types.is_list(column.type) or pa.types.is_large_list(column.type)
    if not (is_list or pa.types.is_fixed_size_list(column.type)) or not pa.types.is_floating(column.type.value_type):
        return None
    lengths = pc.min_max(pc.list_value_length(column)).as_py()
    if set(lengths.values()) != {field.list_width} or pc.list_flatten(column).null_count:
        return None
    return column.cast(pa.list_(precision, field.list_width))


def _keys(column: pa.ChunkedArray, field: Field, shared_type: str) -> pa.ChunkedArray | None:
    import pyarrow.compute as pc

    if _is_number(column.type):
        has_nan = pa.types.is_floating(column.type) and pc.any(pc.is_nan(column)).as_py()
        if has_nan or shared_type == TEXT:
            return None
        shared = {"BIGINT": pa.int64(), "DOUBLE": pa.float64()}.get(shared_type, column.type)
        return column.cast(shared, safe=False)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not (pa.types.is_string(kind) or pa.types.is_large_string(kind)) or column.nbytes >= 2**30:
        return None
    texts = column.cast(pa.string())
    return texts if field.kind == "label" or is_tidy(texts.unique()) else None


def is_tidy(texts: pa.Array) -> bool:
    """Whether these keys need no reading."""
    import pyarrow.compute as pc

    return bool(pc.all(pc.match_substring_regex(texts, _TIDY), min_count=0).as_py())
