"""The console's pages and the export, over a database of many generated orders."""

import json
import random
import time
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import typer
from sqlalchemy import insert, select

from cabinet.client import Client
from cabinet.local.child import running_system
from cabinet.shared.storage.database import Database
from cabinet.shared.storage.tables import Basis, LineRow, VisitRow
from cabinet.simulation.visits import shelf_region

CABINETS, SKUS, BATCH = 200, 300, 10_000
REVIEW_SHARE = 0.02


def _fill(client: Client, database: Database, orders: int) -> str:
    """Varies one real order, and returns the id of a copy in the middle."""
    for number in range(CABINETS):
        client.put_cabinet(f"c{number}", [], {"top": {"shelf": shelf_region()}})
    real, rng, ids = client.play("c0", {}), random.Random(0), list[str]()
    with database.write() as session:
        row = session.scalars(select(VisitRow)).one()
        fixed = {
            "setup_id": row.setup_id,
            "opening": row.opening,
            "revision": 1,
        }
        fixed |= {"deciding": True, "sealed": True, "basis": Basis.ALL_FOOTAGE, "footage": "erased"}
        for start in range(0, orders, BATCH):
            visits, lines = [], []
            for number in range(start, start + BATCH):
                visit_id, at = (
                    str(uuid.UUID(int=rng.getrandbits(128))),
                    row.opened_at - 30 * (orders - number),
                )
                sku, cabinet = f"sku{rng.randrange(SKUS)}", f"c{rng.randrange(CABINETS)}"
                status = "needs_review" if rng.random() < REVIEW_SHARE else "settled"
                item = {
                    "sku": sku,
                    "name": sku,
                    "quantity": 1,
                    "unit_price": "1.50",
                    "confidence": 1,
                }
                shown = {"cabinet_id": cabinet, "status": status, "reference": f"pay_{number}"}
                order = real | shown | {"visit_id": visit_id, "items": [item], "reasons": []}
                review_by = at if status == "needs_review" else None
                visits.append(
                    fixed
                    | shown
                    | {"id": visit_id, "opened_at": at, "order": order, "review_by": review_by}
                )
                lines.append({"visit_id": visit_id, "sku": sku, "opened_at": at})
            session.execute(insert(VisitRow), visits, execution_options={"render_nulls": True})
            session.execute(insert(LineRow), lines)
            ids.append(visit_id)
    return ids[len(ids) // 2]


def main(orders: int = 1_000_000) -> None:
    with TemporaryDirectory() as folder, running_system(Path(folder)) as system:
        client, server = system.client, psutil.Process(system.process.pid)
        middle = _fill(client, Database(f"sqlite:///{folder}/data/cabinet.db"), orders)
        searches = [
            middle[:8],
            "pay_1234",
            "c17",
            "sku42",
            "sku42&status=needs_review",
            "sku42&cabinet_id=c17",
            "sku42&status=pending",
            "nothing",
        ]
        pages = [
            *(
                f"orders?{query}"
                for query in (
                    "",
                    f"cursor={middle}",
                    "status=needs_review",
                    "cabinet_id=c17&status=settled",
                )
            ),
            *(f"orders?q={text}" for text in searches),
            "reviews?limit=100",
            "cabinets",
        ]
        slowest = {
            page: round(
                max(
                    1000 * client.http.get(f"/v1/{page}").raise_for_status().elapsed.total_seconds()
                    for _ in range(5)
                )
            )
            for page in pages
        }
        before, peak, rows, started = server.memory_info().rss, 0, -1, time.monotonic()
        with client.http.stream("GET", "/v1/exports/orders.csv") as export:
            for chunk in export.iter_bytes():
                rows, peak = rows + chunk.count(b"\n"), max(peak, server.memory_info().rss)
        growth = {
            "rows": rows,
            "seconds": round(time.monotonic() - started),
            "megabytes_more": round((peak - before) / 1e6),
        }
    print(json.dumps({"slowest_of_five_ms": slowest, "export": growth}, indent=2))


if __name__ == "__main__":
    typer.run(main)
