"""From an empty system to a bill, on generated footage."""

from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.table import Table

from cabinet.datasets.simulated import CAMERA, Shop, Visit
from cabinet.local.child import running_system
from cabinet.shared.domain.contract import Camera, Order
from cabinet.shared.domain.findings import Track
from cabinet.shared.vision.clips import annotated, write_video
from cabinet.simulation.scripts import Script, Trip

PRODUCTS = 5


def stage_visit(shop: Shop) -> Visit:
    """Films from overhead a shopper who takes two products, and swaps the second for a third."""
    first, second, third = list(shop.packs)[1:4]
    trips = [Trip(takes=(first,)), Trip(takes=(second,), act="read"), Trip((second,), (third,))]
    return shop.visit(Script(trips), height=720, mount="overhead", fps=25)


def demo(video: Path, seed: int) -> bool:
    """Says whether the bill came out settled and right."""
    console, shop = Console(highlight=False), Shop(PRODUCTS, seed)
    visit = stage_visit(shop)
    script, (first, second, third) = visit.script, (trip.takes[0] for trip in visit.script.trips)
    console.print("The products and the footage are generated. The models and services are real.")
    with TemporaryDirectory() as folder, running_system(Path(folder)) as system:
        client = system.client
        console.print(f"Enrolling {PRODUCTS} products from five photos each...")
        shop.stock(client, "demo")
        client.put_cabinet("demo", shop.packs, visit.cameras)
        console.print(f"A shopper takes {first} and {second}, then swaps {second} for {third}...")
        pictures = list(visit.film.pictures())
        order = Order.model_validate(client.play("demo", {CAMERA: pictures}))
        seen = client.call("GET", "orders", order.visit_id, "tracks")["tracks"]
    billed = {item.sku: item.quantity for item in order.items}
    table = Table("Product", "Price", "Billed", "Truth", title=f"Order: {order.status}")
    for sku in sorted(billed.keys() | script.net.keys()):
        table.add_row(
            sku, str(shop.prices[sku]), str(billed.get(sku, 0)), str(script.net.get(sku, 0))
        )
    owed = sum(shop.prices[sku] * units for sku, units in script.net.items())
    table.add_section()
    table.add_row(f"Total, {order.currency}", "", str(order.total), str(owed))
    console.print(table)
    for reason in order.reasons:
        console.print(f"Review: {reason.message}")
    camera, tracks = (
        Camera.model_validate(visit.cameras[CAMERA]),
        list(map(Track.model_validate, seen)),
    )
    write_video(
        video, ((one.t_ms, annotated(one, camera, tracks, "Generated footage")) for one in pictures)
    )
    console.print(f"Annotated video: {video}")
    return order.status == "settled" and billed == script.net
