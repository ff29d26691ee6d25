"""The rows and cells of a CSV file, however a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from pydantic import TypeAdapter

from cabinet.shared.domain.contract import Sku
from cabinet.shared.errors import InputError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 30  # rows from the top; title rows come before it
AS_NUMBER = re.compile(r"\d+([.,]\d+)?E\+\d+|\d{6,}[.,]0+|\d{1,3}([, ]\d{3}){2,}", re.IGNORECASE)
SKU = TypeAdapter[str](Sku)
Rows = list[tuple[int, list[str]]]  # each one's number in the file, and its cells


def decoded(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f'"{encoding}" is not an encoding; try windows-1252 or utf-16') from error
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        raise InputError(
            f'row {line} is not {encoding} text; save the file as "CSV UTF-8", or name its encoding'
        ) from error


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    number = 0
    try:
        for number, record in enumerate(reader, 1):
            yield number, [" ".join(cell.split()) for cell in record]
    except csv.Error as error:
        raise InputError(f"row {number + 1} has a quotation mark out of place") from error


def heading_rows(text: str) -> Iterator[tuple[str, int, list[str]]]:
    """Yields each row that could hold the headings, by each delimiter, with its number."""
    for delimiter in DELIMITERS:
        with suppress(InputError):
            for line, record in islice(_records(text, delimiter), HEADER_WITHIN):
                yield delimiter, line, record


def rows_under(text: str, delimiter: str, start: int, header: Sequence[str]) -> Rows:
    width, rows = max(index for index, cell in enumerate(header) if cell) + 1, Rows()
    for line, record in islice(_records(text, delimiter), start, None):
        if any(record[width:]):
            raise InputError(
                f'row {line} has more cells than headings; put quotes round any "{delimiter}"'
            )
        if any(record) and record != header:
            rows.append((line, record + [""] * (len(header) - len(record))))
    return rows


class SkuReader:
    """Reads a cell as a SKU, refusing one that a spreadsheet has spoilt."""

    def __init__(self, known: Collection[str]) -> None:
        self._padded = {sku.lstrip("0"): sku for sku in known if sku.isdigit() and sku[0] == "0"}
        for sku in known:
            self._padded.pop(sku, None)

    def __call__(self, cell: str) -> str:
        # The two ways that people stop a spreadsheet from eating a barcode's zeros.
        sku = re.sub(r"""^="(.*)"$|^'(\d+)$""", r"\1\2", cell)
        if not sku:
            raise ValueError("it has no SKU")
        if AS_NUMBER.fullmatch(sku):
            raise ValueError(
                f'the SKU "{sku}" was turned into a number; format that column as text'
            )
        if sku in self._padded:
            raise ValueError(
                f'the SKU "{sku}" looks like "{self._padded[sku]}" with its zeros lost'
            )
        return SKU.validate_python(sku)
