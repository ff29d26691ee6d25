"""A catalogue as spreadsheets save it. What could be read two ways is refused, never guessed."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from pydantic import TypeAdapter, ValidationError

from cabinet.shared.domain.contract import Product, Sku
from cabinet.shared.domain.money import PLACES, plausible
from cabinet.shared.errors import InputError, explain

DELIMITERS = ",;\t|"
HEADER_WITHIN = 30  # rows from the top; title rows come before it
# For each field, the headings that mean it, best first.
HEADINGS = {
    "sku": ("sku", "barcode", "ean", "gtin", "upc", "code"),
    "name": ("name", "productname", "product", "description"),
    "price": ("price", "unitprice"),
    "currency": ("currency",),
}
SIGNS = {
    "€": {"EUR"},
    "£": {"GBP"},
    "₹": {"INR"},
    "ZŁ": {"PLN"},
    "¥": {"JPY", "CNY"},
    "KR": {"SEK", "NOK", "DKK", "ISK"},
    "$": {"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP"},
}
PRICE = re.compile(
    r"(?P<before>[^\d\s.,(-]*)\s*(?P<number>[\d.,][\d.,'\s]*?)\s*(?P<after>[^\d\s.,-]*)"
)
SKU = TypeAdapter[str](Sku)


def read_catalogue(
    data: bytes, encoding: str = "utf-8", currency: str | None = None, known: Collection[str] = ()
) -> dict[str, Product]:
    """`known` are the SKUs in the catalogue already."""
    padded = {sku.lstrip("0"): sku for sku in known if sku.isdigit() and sku.startswith("0")}
    for sku in known:
        padded.pop(sku, None)
    products: dict[str, Product] = {}
    for line, cells in _rows(_decoded(data, encoding)):
        try:
            sku = _sku(cells["sku"], padded)
            price, money = _price(cells["price"], cells.get("currency", "").upper(), currency)
            product = Product.model_validate(
                {"name": cells["name"], "price": price, "currency": money}
            )
            plausible(product.price)
            if products.setdefault(sku, product) != product:
                raise ValueError(f'"{sku}" is in an earlier row too, with another name or price')
        except ValueError as error:
            cause = explain(error.errors()) if isinstance(error, ValidationError) else error
            raise InputError(f"row {line}: {cause}. Nothing was imported") from error
    if not products:
        raise InputError("the file has headings but no products")
    return products


def _decoded(data: bytes, encoding: str) -> str:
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


def _columns(record: list[str]) -> dict[str, int]:
    headings = [re.sub(r"[^a-z]", "", cell.lower()) for cell in record]
    best = {
        field: next((h for h in names if h in headings), None) for field, names in HEADINGS.items()
    }
    return {field: headings.index(heading) for field, heading in best.items() if heading}


def _header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter is the one that yields a row of headings."""
    for delimiter in DELIMITERS:
        with suppress(InputError):
            for line, record in islice(_records(text, delimiter), HEADER_WITHIN):
                if _columns(record).keys() >= {"sku", "name", "price"}:
                    return delimiter, line, record
    raise InputError(
        'no row has the headings "sku", "name" and "price" (and, if you like, "currency")'
    )


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    delimiter, start, header = _header(text)
    columns, folded = _columns(header), [cell.lower() for cell in header]
    width = max(index for index, cell in enumerate(header) if cell) + 1
    for index in columns.values():
        if folded.count(folded[index]) > 1:
            raise InputError(f'row {start} has the heading "{header[index]}" twice')
    for line, record in islice(_records(text, delimiter), start, None):
        if not any(record) or record == header:
            continue
        if any(record[width:]):
            raise InputError(
                f'row {line} has more cells than headings; put quotes round any "{delimiter}"'
            )
        padded = record + [""] * width
        yield line, {field: padded[index] for field, index in columns.items()}


def _sku(cell: str, padded: dict[str, str]) -> str:
    # The two ways that people stop a spreadsheet from eating a barcode's zeros.
    sku = re.sub(r"""^="(.*)"$|^'(\d+)$""", r"\1\2", cell)
    if not sku:
        raise ValueError("it has no SKU")
    if re.fullmatch(r"\d+([.,]\d+)?E\+\d+|\d{6,}[.,]0+|\d{1,3}([, ]\d{3}){2,}", sku, re.IGNORECASE):
        raise ValueError(f'the SKU "{sku}" was turned into a number; format that column as text')
    if sku in padded:
        raise ValueError(f'the SKU "{sku}" looks like "{padded[sku]}" with its zeros lost')
    return SKU.validate_python(sku)


def _price(cell: str, stated: str, default: str | None) -> tuple[str, str]:
    """Parses a price into a plain decimal and its currency."""
    parts = PRICE.fullmatch(cell)
    if not parts:
        raise ValueError(f'the price "{cell}" is not an amount such as 1.50')
    sign = (parts["before"] + parts["after"]).upper()
    meant = SIGNS.get(sign) or ({sign} if sign in PLACES else set())
    currency = stated or (next(iter(meant)) if len(meant) == 1 else default)
    if not currency:
        raise ValueError('it has no currency; add a "currency" column, or name one for the file')
    if sign and currency not in meant:
        raise ValueError(f'the price "{cell}" is not in {currency}')
    number = re.sub(r"(?<=\d)[\s'](?=\d{3}(\D|$))", "", parts["number"])
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number):
        plain = re.sub("[.,]", "", number)
        if PLACES.get(currency) != 3 or "," in number:
            raise ValueError(
                f'the price "{cell}" could be {plain} or {plain[:-3]} and a fraction; '
                "write it with no thousands mark"
            )
    for group, point in (",.", ".,"):
        if re.fullmatch(rf"(\d*|\d{{1,3}}(\{group}\d{{3}})+(?=\{point}))(\{point}\d+)?", number):
            return number.replace(group, "").replace(point, "."), currency
    raise ValueError(f'the price "{cell}" is not an amount such as 1.50')
