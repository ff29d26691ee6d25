"""Which of a price sheet's columns is which. Between two that fit alike, the user chooses."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from cabinet.shared.domain.money import PLACES

Role = Literal["sku", "name", "price", "currency"]
NEEDED: tuple[Role, ...] = ("sku", "name", "price")
# For each role, the headings that mean it, in ranks. One of a lower rank is used only for want of
# a higher: a barcode beside a SKU is no second SKU.
HEADINGS: dict[Role, tuple[set[str], ...]] = {
    "sku": (
        {"sku", "variantsku", "internalreference"},
        {"barcode", "ean", "gtin", "upc"},
        {"code"},
    ),
    "name": ({"name", "productname", "itemname"}, {"product", "item", "title"}, {"description"}),
    "price": (
        {"price", "salesprice", "saleprice", "regularprice", "retailprice", "variantprice"},
        {"unitprice"},
    ),
    "currency": ({"currency"},),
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


def currencies_of(sign: str) -> set[str]:
    """Gives the currencies that a sign or a code may mean."""
    return SIGNS.get(sign.upper()) or ({sign.upper()} & PLACES.keys())


def split_heading(heading: str) -> tuple[str, set[str]]:
    """Gives a heading's letters, and the currencies that it names, as "Price (€)" does."""
    words = re.findall(r"[^\W\d_]+|[€£₹¥$]", heading.lower())
    named = [word for word in words if "price" in words and currencies_of(word)]
    letters = "".join(word for word in words if word not in named and word != "in")
    return letters, set().union(*map(currencies_of, named))


def candidates(
    header: Sequence[str],
    chosen: Mapping[Role, str],
    currency: str | None = None,
    empty: Collection[int] = (),
) -> dict[Role, list[int]]:
    """Lists the columns that each role fits best. `chosen` are the user's own headings.

    Of several, those that are `empty` or in another currency drop out.
    """
    headings, found = list(map(split_heading, header)), dict[Role, list[int]]()
    for role, ranks in HEADINGS.items():
        fitting = ([n for n, (x, _) in enumerate(headings) if x in rank] for rank in ranks)
        best = next(filter(None, fitting), [])
        if role in chosen:
            best = [n for n, one in enumerate(header) if one.lower() == chosen[role].lower()]
        best = [n for n in best if currency in (headings[n][1] or [currency])] or best
        found[role] = [n for n in best if n not in empty] or best
    return found
