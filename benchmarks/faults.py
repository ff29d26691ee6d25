"""Posts visits to separate processes while breaking them, then audits every order."""

import json
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import typer

from benchmarks.breakage import CLAIM_SECONDS, faults, recover
from benchmarks.deployment import Deployment, Shape, deployed
from benchmarks.processes import wait_until
from benchmarks.receiver import Receiver, receiving
from benchmarks.traffic import Clip, basket, open_shop, post_clip
from cabinet.client import Client, Json
from cabinet.shared.messaging.streams import DEAD_LETTERS

CABINETS = 4
FAULT_CODES = {"frames_missing", "stage_silent", "stage_failed", "not_closed"}
SETTINGS = {
    "CABINET_CLAIM_SECONDS": str(CLAIM_SECONDS),
    "CABINET_LATE_FRAMES_SECONDS": "5",
    "CABINET_DECISION_SECONDS": "25",
}
IN_FLIGHT = 2  # visits that a cabinet leaves undecided before it waits for the oldest


def fault_run(deployment: Deployment, visits: int, only: Sequence[str] = ()) -> Json:
    """Posts at least `visits`, and for as long as there are faults left. `only` names some."""
    client, posted, done = deployment.client(), dict[str, Clip](), Event()
    keys, clips = open_shop(client, CABINETS)

    def sell(cabinet: str) -> None:
        firmware, ours = deployment.client(keys[cabinet]), list[str]()
        for number in count():
            if done.is_set():
                return
            ours.append(firmware.open_visit(cabinet))
            posted[ours[-1]] = clip = clips[number % len(clips)]
            post_clip(firmware, ours[-1], clip, resend=number % 2 == 0)
            firmware.order(ours[max(len(ours) - IN_FLIGHT, 0)], wait=3)

    with receiving() as receiver, ThreadPoolExecutor(CABINETS) as pool:
        client.call("PUT", "webhooks", "payments", json={"url": receiver.url})
        sellers = [pool.submit(sell, cabinet) for cabinet in keys]
        planned = {name: x for name, x in faults(deployment).items() if name in only or not only}

        def sell_up_to(total: float) -> None:
            while len(posted) < total and not any(seller.done() for seller in sellers):
                time.sleep(0.05)

        try:
            for step, (name, fault) in enumerate(planned.items(), 1):
                sell_up_to(max(step * visits / (len(planned) + 1), len(posted) + 2))
                print(f"{len(posted)} visits: {name}", file=sys.stderr)
                fault(deployment)
                recover(deployment)
            sell_up_to(visits)
        finally:
            done.set()
        for seller in sellers:
            seller.result()
        figures = _audit(client, posted, list(keys), receiver)
    return figures | {
        "faults": list(planned),
        "dead_letters": deployment.redis().xlen(DEAD_LETTERS),
    }


def _changes(client: Client) -> list[Json]:
    changes: list[Json] = []
    while page := client.call("GET", "changes", params={"after": len(changes), "limit": 500})[
        "changes"
    ]:
        changes += page
    return [change["order"] for change in changes if change["order"]["cabinet_id"] != "rehearsal"]


def _audit(
    client: Client, posted: Mapping[str, Clip], cabinets: Sequence[str], receiver: Receiver
) -> Json:
    for visit_id in posted:
        client.order(visit_id)
    wait_until(
        lambda: client.call("POST", "cabinets", cabinets[0], "heartbeat")["may_sell"], "calm"
    )
    waiting = "GET", "webhooks", "payments", "deliveries"
    wait_until(
        lambda: not client.call(*waiting, params={"status": "waiting"})["deliveries"], "webhooks"
    )
    orders, changes = {visit_id: client.order(visit_id) for visit_id in posted}, _changes(client)
    settled = [order for order in orders.values() if order["status"] == "settled"]
    reviews = [order for order in orders.values() if order["status"] != "settled"]
    codes = [{reason["code"] for reason in order["reasons"]} & FAULT_CODES for order in reviews]
    sold = Counter[tuple[str, str]]()
    for order in settled:
        sold.update({(order["cabinet_id"], sku): units for sku, units in basket(order).items()})
    stock = {
        (c, slot["sku"]): slot["quantity"]
        for c in cabinets
        for slot in client.call("GET", "cabinets", c, "stock")["stock"]
    }
    revisions = Counter((order["visit_id"], order["revision"]) for order in changes)
    expected = Counter(
        (one, n + 1) for one, order in orders.items() for n in range(order["revision"])
    )
    heard = {(event["data"]["visit_id"], event["data"]["revision"]) for event in receiver.events()}
    settlements = Counter(order["visit_id"] for order in changes if order["status"] == "settled")
    return {
        "visits": len(posted),
        "settled": len(settled),
        "reviews": Counter(" + ".join(sorted(found)) for found in codes),
        "violations": {
            "wrong bills": sum(
                basket(o) != basket(posted[o["visit_id"]].undisturbed) for o in settled
            ),
            "pending, or reviews that name no fault": sum(not found for found in codes),
            "settled twice": sum(times > 1 for times in settlements.values()),
            "revisions lost or doubled": ((revisions - expected) + (expected - revisions)).total(),
            "stock figures off": sum(quantity != -sold[slot] for slot, quantity in stock.items()),
            "webhooks lost": len(revisions.keys() - heard),
        },
    }


def main(
    visits: int = 1000, replicas: int = 1, redis_cluster: bool = False, s3: bool = False
) -> None:
    with deployed(Shape(replicas, redis_cluster, s3, SETTINGS)) as deployment:
        figures = fault_run(deployment, visits)
    print(json.dumps(figures, indent=2))
    raise typer.Exit(any(figures["violations"].values()))


if __name__ == "__main__":
    typer.run(main)
