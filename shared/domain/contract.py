"""The values of the public API that more than one service needs."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from cabinet.shared.domain.money import Amount, CurrencyCode, Total, exact

MAX_CAMERAS = 16
MAX_RANGE = 10_000  # SKUs in one cabinet


class Value(BaseModel):
    """Immutable, and tolerant of fields that a newer version of a service has added."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Body(Value):
    """Sent by a user, so a field that we do not know is a typing mistake."""

    model_config = ConfigDict(extra="forbid")


def _printable(text: str) -> str:
    if any(ord(letter) < 32 or 0xD800 <= ord(letter) < 0xE000 for letter in text):
        raise ValueError("must not hold control characters")
    return text


def _sku(text: str) -> str:
    if "/" in text or text != text.strip() or not text.strip("."):
        raise ValueError('must not hold "/", be only dots, or start or end with a space')
    return text


def _has_area(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    pairs = zip(points, points[1:] + points[:1], strict=True)
    if abs(sum(x1 * y2 - x2 * y1 for (x1, y1), (x2, y2) in pairs)) < 1e-6:
        raise ValueError("the polygon encloses nothing; list its corners in order round its edge")
    return points


def _fraction(value: float) -> float:
    if not -10 <= value <= 10:
        raise ValueError(f"{value} is far outside the frame; give fractions of it, not pixels")
    return value


Identifier = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:@+=-]*$", max_length=128)]
Text = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]
Sku = Annotated[
    str, Field(min_length=1, max_length=100), AfterValidator(_printable), AfterValidator(_sku)
]
Fraction = Annotated[float, AfterValidator(_fraction)]
Polygon = Annotated[
    list[tuple[Fraction, Fraction]], Field(min_length=3, max_length=100), AfterValidator(_has_area)
]
Kind = Literal["sale", "restock", "tray"]
Direction = Literal["take", "return"]
Behavior = Literal["purchase", "no_purchase", "drink", "tear"]
Status = Literal["pending", "settled", "needs_review"]


class Camera(Body):
    shelf: Polygon
    ignore: list[Polygon] = Field(default=[], max_length=50)
    mode: Literal["video", "snapshot"] = "video"
    name: Text | None = Field(None, exclude_if=lambda name: name is None)  # for people


class Product(Body):
    name: Text
    price: Amount
    currency: CurrencyCode

    @model_validator(mode="after")
    def _price_fits_currency(self) -> Self:
        object.__setattr__(self, "price", exact(self.price, self.currency))
        return self


class Setup(Value):
    """A cabinet's regions, range and prices at the moment that a visit opened."""

    cameras: dict[str, Camera]
    skus: list[str]
    products: dict[str, Product]  # those of `skus` that have a price
    candidate: str | None = None  # whose models decide the visit


class Opening(Body):
    visit_id: Identifier
    cabinet_id: Identifier
    kind: Kind = "sale"
    opened_at: AwareDatetime | None = None
    reference: Text | None = None
    authorized_amount: Amount | None = None
    capture_by: AwareDatetime | None = None
    test: bool = False  # decided as usual, but voided: no charge, stock, review or webhook


class ReasonCode(StrEnum):
    NOT_CLOSED = "not_closed"
    FRAMES_MISSING = "frames_missing"
    CAMERA_SILENT = "camera_silent"
    CAMERA_BLINDED = "camera_blinded"
    CAMERA_FROZEN = "camera_frozen"
    FOOTAGE_GAP = "footage_gap"
    FOOTAGE_REFUSED = "footage_refused"
    UNCLEAR_MOVEMENT = "unclear_movement"
    UNSEEN_ITEM = "unseen_item"
    UNEXPLAINED_CHANGE = "unexplained_change"
    CAMERAS_DISAGREE = "cameras_disagree"
    UNKNOWN_PRODUCT = "unknown_product"
    CLOSE_CALL = "close_call"
    OUT_OF_RANGE = "out_of_range"
    UNPRICED_PRODUCT = "unpriced_product"
    MIXED_CURRENCIES = "mixed_currencies"
    SURPLUS_RETURN = "surplus_return"
    SHAPE_CHANGED = "shape_changed"
    SUSPECT_RETURN = "suspect_return"
    OVER_HOLD = "over_hold"
    STAGE_FAILED = "stage_failed"
    STAGE_SILENT = "stage_silent"


ANOMALIES = {ReasonCode.SURPLUS_RETURN, ReasonCode.SHAPE_CHANGED, ReasonCode.SUSPECT_RETURN}


class Reason(Value):
    code: ReasonCode
    message: str
    reach: int | None = None  # the one to look at, as its place in the order's list


class Item(Value):
    sku: str
    name: str
    quantity: int
    unit_price: Amount | None  # None where the product has no price; the order is then a review
    confidence: float


class Units(Value):
    sku: str
    quantity: int


class Event(Value):
    type: Direction
    sku: str | None
    camera: str
    t_ms: int


class Reach(Value):
    """One arm's stay in the cabinet. A product that has no name is None."""

    camera: str
    enters_ms: int
    leaves_ms: int
    brought: list[str | None]
    took: list[str | None]
    confidence: float  # that both of those are right


class Order(Value):
    visit_id: str
    cabinet_id: str
    kind: Kind
    revision: int = 0
    status: Status = "pending"
    reasons: list[Reason] = []
    items: list[Item] = []
    put_in: list[Units] = []  # what the cabinet holds more of than before; never credited
    total: Total
    currency: str | None
    confidence: float | None = None  # that the items are exactly what left the cabinet
    behavior: Behavior | None = None
    events: list[Event] = []
    reaches: list[Reach] = []
    voided: bool = False
    test: bool = False
    shadow: bool = False  # its cabinet was on trial, so it must not be charged
    models: dict[str, str] = {}  # the fingerprint of each that decided it
    opened_at: AwareDatetime
    reference: str | None = None
    authorized_amount: Amount | None = None
    capture_by: AwareDatetime | None = None

    @property
    def basket(self) -> dict[str, int]:
        """Gives the units that left the cabinet, by SKU."""
        return {item.sku: item.quantity for item in self.items}
