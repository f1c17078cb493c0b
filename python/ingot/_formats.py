"""Python values to the server's formats, and its Arrow streams back."""

import http.client
import io
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from ingot.errors import IncompleteResultError

ARROW, NDJSON = "application/vnd.apache.arrow.stream", "application/x-ndjson"


def to_json(document: Any) -> bytes:
    return json.dumps(document, default=_as_json_value, allow_nan=False).encode()


def _as_json_value(value: Any) -> Any:
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NaT or value is pandas.NA):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        # `tolist` would turn nanoseconds into a bare number.
        if value.dtype.kind == "M":
            return list(value) if value.ndim else None if numpy.isnat(value) else str(value)
        if value.dtype.kind != "m":
            return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON; an Arrow table can hold more types")


def encode_rows(rows: Any) -> tuple[bytes, str]:
    """An upload's body and content type."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(rows, pandas.DataFrame):
        # A named index, as groupby leaves one, is data. A bare one only numbers the rows.
        named_levels = [name for name in rows.index.names if name is not None and name not in rows.columns]
        rows = pa.Table.from_pandas(rows.reset_index(named_levels) if named_levels else rows, preserve_index=False)
    if hasattr(rows, "__arrow_c_stream__"):
        return _to_ipc(pa.RecordBatchReader.from_stream(rows)), ARROW
    if isinstance(rows, Mapping | str | bytes) or not isinstance(rows, Iterable):
        raise TypeError(f"rows must be Arrow data, a DataFrame or an iterable of dicts, not a {type(rows).__name__}")
    return b"".join(map(_to_line, rows)), NDJSON


def _to_line(row: Any) -> bytes:
    if not isinstance(row, Mapping):
        raise TypeError(f"each row must be a dict, not a {type(row).__name__}")
    return to_json(row) + b"\n"


def _to_ipc(reader: pa.RecordBatchReader) -> bytes:
    body = io.BytesIO()
    with pa.ipc.new_stream(body, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
    return body.getvalue()


def read_batches(response: http.client.HTTPResponse) -> Iterator[pa.RecordBatch]:
    """At least one batch, for its schema, if the script had a result. Ends only if the whole script succeeded."""
    try:
        if response.length != 0:
            reader = pa.ipc.open_stream(response)
            is_empty = True
            for batch in reader:
                is_empty = False
                yield batch
            if is_empty:
                yield pa.RecordBatch.from_pylist([], reader.schema)
        # A statement after the SELECT can still fail, and only HTTP's last chunk says that none did.
        response.read()
    except (OSError, http.client.HTTPException, pa.ArrowInvalid) as error:
        raise IncompleteResultError(
            "the result broke off: the query failed midway, or the connection was lost; `ingot logs TID` has the cause"
        ) from error
