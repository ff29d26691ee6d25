"""Short generated visits, and firmware that posts them."""

from collections.abc import Sequence
from dataclasses import dataclass

from cabinet.client import Client, Json
from cabinet.datasets.simulated import CAMERA, Shop
from cabinet.shared.vision.video import Picture
from cabinet.simulation.visits import shelf_region

LEAD_FRAMES = 5  # before a reach and after it


@dataclass(frozen=True)
class Clip:
    pictures: Sequence[Picture]
    undisturbed: Json  # its order when nothing goes wrong


def basket(order: Json) -> dict[str, int]:
    return {item["sku"]: item["quantity"] for item in order["items"]}


def open_shop(client: Client, cabinets: int) -> tuple[dict[str, str], list[Clip]]:
    """Stocks the cabinets, and returns their keys and short clips of a take that settle."""
    shop = Shop(5, seed=0)
    shop.stock(client, "rehearsal")
    clips = []
    for number in range(6):
        film = shop.visit("one", number).film
        [reach] = film.reaches()
        kept = list(film.pictures())[reach.enters - LEAD_FRAMES : reach.leaves + LEAD_FRAMES + 1]
        pictures = [Picture(n, one.t_ms - kept[0].t_ms, one.data) for n, one in enumerate(kept)]
        clips.append(Clip(pictures, client.play("rehearsal", {CAMERA: pictures})))
    cameras = {CAMERA: {"shelf": shelf_region()}}
    created = (client.put_cabinet(f"c{number}", shop.packs, cameras) for number in range(cabinets))
    keys = {cabinet["id"]: cabinet["api_key"] for cabinet in created}
    return keys, [clip for clip in clips if clip.undisturbed["status"] == "settled"]


def post_clip(firmware: Client, visit_id: str, clip: Clip, resend: bool = True) -> None:
    """Posts the clip in two uploads, so that a fault can fall between them."""
    for half in (clip.pictures[::2], clip.pictures[1::2]):
        firmware.post_frames(visit_id, CAMERA, half)
    counts, locked_ms = {CAMERA: len(clip.pictures)}, clip.pictures[-1].t_ms
    missing = firmware.close_visit(visit_id, counts, locked_ms=locked_ms)["missing"]
    if resend:
        firmware.post_frames(
            visit_id, CAMERA, [clip.pictures[seq] for seq in missing.get(CAMERA, [])]
        )
