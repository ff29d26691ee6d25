"""Changing products and cabinets, and whether a cabinet is fit to sell."""

from collections.abc import Mapping, Set

from sqlalchemy import select
from sqlalchemy.orm import Session

from cabinet.services.checkout.catalogue.health import NOT_SELLING, faults_of
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Product, Value
from cabinet.shared.errors import NotFoundError, UnavailableError
from cabinet.shared.messaging.backlog import pipeline_faults
from cabinet.shared.storage.catalogue import (
    CATALOGUE,
    CabinetConfig,
    as_product,
    current_setup,
    find_cabinet,
    keep_past_prices,
)
from cabinet.shared.storage.database import upsert
from cabinet.shared.storage.tables import IS_ENROLLED, CabinetRow, PhotoRow, ProductRow
from cabinet.shared.web.auth import key_hash, new_key


class Readiness(Value):
    may_sell: bool
    reasons: list[str]  # why not
    warnings: list[str]  # what would make some visits reviews


def find_product(session: Session, sku: str, lock: bool = False) -> Product:
    row = session.get(ProductRow, sku, with_for_update=lock)
    if row is None:
        raise NotFoundError(f'there is no product "{sku}"')
    return as_product(row)


def put_products(session: Session, products: Mapping[str, Product]) -> None:
    prices = {sku: (str(one.price), one.currency) for sku, one in products.items()}
    # A whole catalogue has more SKUs than a query may name.
    known = select(ProductRow).where(
        ProductRow.sku >= min(products), ProductRow.sku <= max(products)
    )
    rows = (row for row in session.scalars(known).all() if row.sku in prices)
    keep_past_prices(
        session, CATALOGUE, [x for x in rows if (x.price, x.currency) != prices[x.sku]]
    )
    statement = upsert(session, ProductRow)
    replaced = {name: statement.excluded[name] for name in Product.model_fields}
    session.execute(
        statement.on_conflict_do_update(index_elements=["sku"], set_=replaced),
        [
            product.model_dump(mode="json") | {"sku": sku}
            for sku, product in sorted(products.items())
        ],
    )


def put_cabinet(session: Session, cabinet_id: str, config: CabinetConfig) -> str | None:
    """Creates or updates the cabinet. Returns its key, if this call created it."""
    key, body = new_key(), config.model_dump(mode="json", include=set(CabinetConfig.model_fields))
    row = upsert(session, CabinetRow).values(id=cabinet_id, config=body, key_hash=key_hash(key))
    kept = row.on_conflict_do_update(index_elements=["id"], set_={"config": row.excluded.config})
    return key if session.scalar(kept.returning(CabinetRow.key_hash)) == key_hash(key) else None


def replace_key(session: Session, cabinet_id: str) -> str:
    key = new_key()
    find_cabinet(session, cabinet_id, lock=True).key_hash = key_hash(key)
    return key


def system_faults(context: Context) -> list[str]:
    """Lists what keeps every cabinet from selling."""
    faults = pipeline_faults(context.bus, context.settings.max_backlog_seconds)
    try:
        context.files.check()
    except UnavailableError as outage:
        faults.append(str(outage))
    return faults


def cabinet_faults(cabinet: CabinetRow, sellable: Set[str]) -> list[str]:
    """Lists what keeps one cabinet from selling. `sellable` SKUs have a price and photos."""
    faults = [cause for fault, cause in faults_of(cabinet).items() if fault in NOT_SELLING]
    if sellable.isdisjoint(cabinet.config["skus"]):
        faults.append("no product in its range has both a price and photos")
    return faults


def readiness(session: Session, context: Context, cabinet_id: str) -> Readiness:
    cabinet = find_cabinet(session, cabinet_id)
    setup = current_setup(session, cabinet)
    enrolled = set(
        session.scalars(
            select(PhotoRow.sku).where(PhotoRow.sku.in_(setup.skus), IS_ENROLLED).distinct()
        )
    )
    warnings = [f'"{sku}" has no price' for sku in setup.skus if sku not in setup.products]
    warnings += [f'"{sku}" has no photos' for sku in setup.skus if sku not in enrolled]
    reasons = system_faults(context) + cabinet_faults(cabinet, enrolled & setup.products.keys())
    return Readiness(may_sell=not reasons, reasons=reasons, warnings=warnings)
