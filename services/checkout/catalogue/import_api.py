"""Importing a price sheet, after a look at what it would change."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy import select

from cabinet.services.checkout.catalogue.columns import HEADINGS, Role
from cabinet.services.checkout.catalogue.editing import put_products
from cabinet.services.checkout.catalogue.spreadsheet import read_sheet
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Body, Identifier, Product, Text, Value
from cabinet.shared.domain.money import CurrencyCode
from cabinet.shared.errors import MOST_FAULTS_LISTED, InputError
from cabinet.shared.storage.tables import ProductRow
from cabinet.shared.web.auth import OPERATOR_ONLY
from cabinet.shared.web.uploads import MEGABYTE, documented_body, raise_limit

CATALOGUE_LIMIT = 10 * MEGABYTE  # about 100,000 products


class Options(Body):
    encoding: Identifier = "utf-8"
    currency: CurrencyCode | None = Field(None, description="For rows that name none.")
    preview: bool = Field(False, description="Change nothing.")
    despite_doubts: bool = False
    sku_column: Text | None = None
    name_column: Text | None = None
    price_column: Text | None = None
    currency_column: Text | None = None


class Line(Product):
    sku: str
    change: Literal["new", "changed", "same"]


class Imported(Value):
    imported: int
    columns: dict[Role, str]
    ignored: list[str]  # the other headings
    products: list[Line]
    doubts: list[str]
    fault: str | None  # why it cannot be imported; only a preview has one


def routes(context: Context) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["catalogue"], dependencies=[OPERATOR_ONLY])

    def import_rows(data: bytes, options: Options) -> Imported:
        with context.database.read() as session:
            rows = session.execute(select(*ProductRow.__table__.columns))
            known = {row.sku: (row.name, row.price, row.currency) for row in rows}
        chosen = {role: one for role in HEADINGS if (one := getattr(options, f"{role}_column"))}
        sheet = read_sheet(data, options.encoding, options.currency, known, chosen)
        changed = {
            sku: one
            for sku, one in sheet.products.items()
            if known.get(sku) != (one.name, str(one.price), one.currency)
        }
        if not options.preview:
            if sheet.fault:
                raise InputError(sheet.fault)
            if sheet.doubts and not options.despite_doubts:
                raise InputError(
                    f"{'; '.join(sheet.doubts[:MOST_FAULTS_LISTED])}. Nothing was imported; mend "
                    "the file, or import it despite these doubts"
                )
            if changed:
                with context.database.write() as session:
                    put_products(session, changed)
        return Imported(
            imported=0 if options.preview else len(sheet.products),
            columns=sheet.columns,
            ignored=[one for one in sheet.headings if one not in sheet.columns.values()],
            products=[
                Line.model_construct(
                    sku=sku,
                    change="same" if sku not in changed else "changed" if sku in known else "new",
                    **dict(one),
                )
                for sku, one in sheet.products.items()
            ],
            doubts=sheet.doubts,
            fault=sheet.fault,
        )

    @router.post("/catalogue", openapi_extra=documented_body("text/csv"))
    async def import_catalogue(request: Request, options: Annotated[Options, Query()]) -> Imported:
        """Adds or updates every product in a CSV file, or none."""
        raise_limit(request, CATALOGUE_LIMIT)
        return await run_in_threadpool(import_rows, await request.body(), options)

    return router
