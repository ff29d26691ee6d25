"""From an empty system to bills, on generated footage."""

from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.table import Table

from cabinet.client import Client
from cabinet.datasets.simulated import CAMERA, Shop, Visit
from cabinet.local.child import running_system
from cabinet.shared.domain.contract import Camera, Order
from cabinet.shared.domain.findings import Track
from cabinet.shared.vision.clips import annotated, write_video
from cabinet.shared.vision.video import Picture
from cabinet.simulation.scripts import Script, Trip

PRODUCTS = 5


def stage_visit(shop: Shop) -> Visit:
    """Films from overhead a shopper who takes two products, and swaps the second for a third."""
    first, second, third = list(shop.packs)[1:4]
    trips = [Trip(takes=(first,)), Trip(takes=(second,), act="read"), Trip((second,), (third,))]
    return _filmed(shop, trips, 0)


def _filmed(shop: Shop, trips: list[Trip], shopper: int) -> Visit:
    return shop.visit(Script(trips), shopper, height=720, mount="overhead", fps=25)


def demo(video: Path, seed: int) -> bool:
    """Bills three shoppers. Says whether most of their orders settled, and none wrongly."""
    console, shop = Console(highlight=False), Shop(PRODUCTS, seed)
    first, second, third = list(shop.packs)[1:4]
    takes = [Trip(takes=(first,)), Trip(takes=(second,))]
    visits = {
        f"takes {first}": _filmed(shop, takes[:1], 1),
        f"takes {first} and {second}": _filmed(shop, takes, 2),
        f"takes {first} and {second}, then swaps {second} for {third}": stage_visit(shop),
    }
    console.print("The products and the footage are generated. The models and services are real.")
    with TemporaryDirectory() as folder, running_system(Path(folder)) as system:
        client, settled = system.client, list[bool]()
        console.print(f"Enrolling {PRODUCTS} products from five photos each...")
        shop.stock(client, "demo")
        for story, visit in visits.items():
            console.print(f"\nA shopper {story}...")
            client.put_cabinet("demo", shop.packs, visit.cameras)
            pictures = list(visit.film.pictures())
            order = Order.model_validate(client.play("demo", {CAMERA: pictures}))
            right = _print_bill(console, shop, order, visit.basket)
            settled += [right] * (order.status == "settled")
        _annotate(client, order, Camera.model_validate(visit.cameras[CAMERA]), pictures, video)
    console.print(f"\n{len(settled)} of {len(visits)} settled with no person.")
    console.print(f"Annotated video of the last: {video}")
    return all(settled) and len(settled) > len(visits) / 2


def _print_bill(console: Console, shop: Shop, order: Order, truth: dict[str, int]) -> bool:
    """Prints an order beside the truth, and says whether they agree."""
    billed = order.basket
    table = Table("Product", "Price", "Billed", "Truth", title=f"Order: {order.status}")
    for sku in sorted(billed.keys() | truth.keys()):
        table.add_row(sku, str(shop.prices[sku]), str(billed.get(sku, 0)), str(truth.get(sku, 0)))
    owed = sum(shop.prices[sku] * units for sku, units in truth.items())
    table.add_section()
    table.add_row(f"Total, {order.currency}", "", str(order.total), str(owed))
    console.print(table)
    for reason in order.reasons:
        console.print(f"Review: {reason.message}")
    return billed == truth


def _annotate(
    client: Client, order: Order, camera: Camera, pictures: list[Picture], video: Path
) -> None:
    seen = client.call("GET", "orders", order.visit_id, "tracks")["tracks"]
    tracks = list(map(Track.model_validate, seen))
    write_video(
        video, ((one.t_ms, annotated(one, camera, tracks, "Generated footage")) for one in pictures)
    )
