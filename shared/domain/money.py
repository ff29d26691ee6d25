"""Amounts of money: decimals, never floats, written with their currency's own number of places."""

from decimal import Decimal
from typing import Annotated

from iso4217 import Currency
from pydantic import AfterValidator, Field

PLACES = {
    currency.code: currency.exponent for currency in Currency if currency.exponent is not None
}
PRICE_LIMIT = 10**9


def _known_currency(code: str) -> str:
    if code.upper() not in PLACES:
        raise ValueError(f'"{code}" is not an ISO 4217 currency code, such as EUR')
    return code.upper()


Amount = Annotated[Decimal, Field(ge=0, lt=10**12, decimal_places=4, examples=["1.50"])]
Total = Annotated[Decimal, Field(ge=0, examples=["1.50"])]
CurrencyCode = Annotated[str, AfterValidator(_known_currency), Field(examples=["EUR"])]


def plausible(price: Decimal) -> Decimal:
    """Checks a price that is being set. Those already stored are read as they are."""
    if price >= PRICE_LIMIT:
        raise ValueError(f"{price} is not under the limit of {PRICE_LIMIT:,}; is it a barcode?")
    return price


NewPrice = Annotated[Amount, AfterValidator(plausible)]


def exact(amount: Decimal, currency: str | None) -> Decimal:
    """Writes the amount with its currency's places. Raises ValueError rather than round."""
    places = PLACES[currency] if currency else 2
    written = abs(amount).quantize(Decimal(10) ** -places)
    if written != amount:
        raise ValueError(f"{amount} has more decimals than {currency}, which has {places}")
    return written
