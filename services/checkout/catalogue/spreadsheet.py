"""A catalogue as spreadsheets save it. What could be read two ways is refused, never guessed."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import ValidationError

from cabinet.services.checkout.catalogue.cells import (
    Rows,
    SkuReader,
    decoded,
    heading_rows,
    rows_under,
)
from cabinet.services.checkout.catalogue.columns import (
    NEEDED,
    Role,
    candidates,
    currencies_of,
    split_heading,
)
from cabinet.shared.domain.contract import Product
from cabinet.shared.domain.money import PLACES, plausible
from cabinet.shared.errors import InputError, explain

PRICE = re.compile(
    r"(?P<before>[^\d\s.,(-]*)\s*(?P<number>[\d.,][\d.,'\s]*?)\s*(?P<after>[^\d\s.,-]*)"
)


@dataclass
class Sheet:
    """What was read. With a `fault`, only the headings are known."""

    headings: list[str]
    columns: dict[Role, str] = field(default_factory=dict)
    products: dict[str, Product] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # rows that may not say what was meant
    fault: str | None = None


def read_sheet(
    data: bytes,
    encoding: str = "utf-8",
    currency: str | None = None,
    known: Collection[str] = (),
    chosen: Mapping[Role, str] | None = None,
) -> Sheet:
    """`known` are the SKUs in the catalogue already, and `chosen` the user's choice of columns."""
    text, chosen = decoded(data, encoding), chosen or {}
    delimiter, start, header = _header(text, chosen)
    sheet = Sheet(list(filter(None, header)))
    try:
        rows = rows_under(text, delimiter, start, header)
        columns = _columns(sheet, header, rows, chosen, currency)
        _read_products(sheet, rows, columns, currency, known, delimiter)
    except InputError as error:
        sheet.products, sheet.fault = {}, f"{error}. Nothing was imported"
    return sheet


def _columns(
    sheet: Sheet, header: list[str], rows: Rows, chosen: Mapping[Role, str], currency: str | None
) -> dict[Role, int]:
    empty = [n for n in range(len(header)) if not any(cells[n] for _, cells in rows)]
    found = candidates(header, chosen, currency, empty)
    columns = {role: places[0] for role, places in found.items() if len(places) == 1}
    sheet.columns = {role: header[place] for role, place in columns.items()}
    for role, places in found.items():
        if len(places) > 1:
            names = " or ".join(f'"{header[place]}"' for place in places)
            raise InputError(f"the {role} could be in {names}; choose its column")
        if not places and (role in NEEDED or role in chosen):
            raise InputError(
                f'no row has the heading "{chosen.get(role, role)}"; choose the {role}\'s column'
            )
    return columns


def _read_products(
    sheet: Sheet,
    rows: Rows,
    columns: Mapping[Role, int],
    currency: str | None,
    known: Collection[str],
    delimiter: str,
) -> None:
    read_sku = SkuReader(known)
    heading = sheet.columns["price"]
    meant, after = split_heading(heading)[1], columns["price"] + 1
    currency = currency or (next(iter(meant)) if len(meant) == 1 else None)
    for line, record in rows:
        cells = {role: record[place] for role, place in columns.items()}
        try:
            sku = read_sku(cells["sku"])
            price, money = _price(cells["price"], cells.get("currency", "").upper(), currency)
            if meant and money not in meant:
                raise ValueError(f'the column "{heading}" is not in {money}')
            product = Product.model_validate(
                {"name": cells["name"], "price": price, "currency": money}
            )
            plausible(product.price)
            if sheet.products.setdefault(sku, product) != product:
                raise ValueError(f'"{sku}" is in an earlier row too, with another name or price')
        except ValueError as error:
            cause = explain(error.errors()) if isinstance(error, ValidationError) else error
            raise InputError(f"row {line}: {cause}") from error
        if delimiter == "," and after not in columns.values() and PLACES[money]:
            both = ",".join(record[after - 1 : after + 1]) if record[after:] else ""
            if re.fullmatch(r"[^\d.,]*\d+,\d\d?\D?", both):
                sheet.doubts.append(f"row {line}: the price reads as {price}, but may be {both}")
        if mended := _unscrambled(product.name):
            sheet.doubts.append(
                f'row {line}: "{product.name}" may be "{mended}" in the wrong encoding'
            )
    if not sheet.products:
        raise InputError("the file has headings but no products")


def _unscrambled(text: str) -> str | None:
    """Gives what a text would be, if it were UTF-8 that had been read as Windows-1252."""
    with suppress(UnicodeError):
        return None if text.isascii() else text.encode("windows-1252").decode()
    return None


def _header(text: str, chosen: Mapping[Role, str]) -> tuple[str, int, list[str]]:
    """Finds the delimiter and the row that give the most known headings, or else the most cells."""
    tried = []
    for delimiter, line, record in heading_rows(text):
        found = candidates(record, chosen)
        known = sum(bool(found[role]) for role in NEEDED)
        if known == len(NEEDED):
            return delimiter, line, record
        tried.append((known, sum(map(bool, record)), -line, delimiter, record))
    _, cells, line, delimiter, record = max(tried, default=(0, 0, 0, "", []))
    if cells < len(NEEDED):
        raise InputError(
            'no row has the headings "sku", "name" and "price" (and, if you like, "currency")'
        )
    return delimiter, -line, record


def _price(cell: str, stated: str, default: str | None) -> tuple[str, str]:
    """Parses a price into a plain decimal and its currency."""
    parts = PRICE.fullmatch(cell)
    if not parts:
        raise ValueError(f'the price "{cell}" is not an amount such as 1.50')
    sign = (parts["before"] + parts["after"]).upper()
    meant = currencies_of(sign)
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
