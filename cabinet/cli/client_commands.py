"""Commands that call a running system, at CABINET_URL with CABINET_OPERATOR_KEY."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cabinet.client import Client, RefusedError
from cabinet.shared.errors import InputError

app = typer.Typer()


@app.command()
def upload_shapes(
    name: str, model: Annotated[Path, Argument(exists=True, help="From `cabinet train shape`.")]
) -> None:
    """Have the system serve a shape set, at /v1/shapes/NAME."""
    files = [("files", (file, (model / file).read_bytes())) for file in ("model.onnx", "card.json")]
    answer = Client.from_environment().call("PUT", "shapes", name, files=files)
    print(f'"{name}" knows {len(answer["classes"])} classes')


def _polygon(corners: str) -> list[list[str]]:
    return [corner.split(",") for corner in corners.split()]


@app.command()
def register(
    cabinet: str,
    skus: Annotated[list[str] | None, Argument(help="What it sells; as before if none.")] = None,
    shelf: Annotated[
        list[str] | None,
        Option(help='Corners in fractions of the frame: "0,0.8 1,0.8 1,1 0,1". One a camera.'),
    ] = None,
    camera: Annotated[list[str] | None, Option(show_default="top")] = None,
    ignore: Annotated[
        list[str] | None,
        Option(help='Corners, after "CAMERA=" if there are several. "" clears them.'),
    ] = None,
    remove: Annotated[list[str] | None, Option(help="A camera to remove.")] = None,
) -> None:
    """Create a cabinet, or change its range and cameras. What is not named stays as it is."""
    client, names, shelves = Client.from_environment(), camera or ["top"], shelf or []
    if shelves and len(shelves) != len(names):
        raise InputError("give one --shelf for each --camera, in the same order")
    try:
        known = client.call("GET", "cabinets", cabinet)
    except RefusedError as error:
        if error.status != 404:
            raise
        known = {"skus": [], "cameras": {}}
    cameras, ignored = known["cameras"], defaultdict[str, list[list[list[str]]]](list)
    for name, corners in zip(names, shelves, strict=False):
        cameras[name] = cameras.get(name, {}) | {"shelf": _polygon(corners)}
    for name, _, corners in (one.rpartition("=") for one in ignore or ()):
        if not name and names[1:]:
            raise InputError('say whose each --ignore is, as in "top=0,0 0.2,0 0.2,0.2"')
        ignored[name or names[0]] += filter(None, [_polygon(corners)])
    if unknown := [x for x in (*ignored, *(remove or ()), *(camera or ())) if x not in cameras]:
        raise InputError(f'there is no camera "{unknown[0]}"; --camera and --shelf make one')
    for name, regions in ignored.items():
        cameras[name]["ignore"] = regions
    kept = {name: one for name, one in cameras.items() if name not in (remove or ())}
    if not kept:
        raise InputError("a cabinet needs a camera; give --shelf")
    answer = client.put_cabinet(cabinet, skus or known["skus"], kept)
    print(json.dumps(answer, indent=2, ensure_ascii=False))


@app.command()
def replay(
    source: Annotated[Path, Argument(exists=True, help="A video, or a folder of frames.")],
    cabinet: Annotated[str, Option(help="The cabinet that it was filmed in.")],
    camera: Annotated[str | None, Option(help="Needed if the cabinet has several.")] = None,
    kind: Annotated[str, Option(help="sale, restock or tray")] = "sale",
    fps: Annotated[float, Option(min=1, help="For frames that carry no times.")] = 25,
    annotate: Annotated[Path | None, Option(help="Write an MP4 with what was seen.")] = None,
    test: Annotated[
        bool, Option("--test", help="Decide it, but charge and count nothing.")
    ] = False,
) -> None:
    """Post a recording as firmware would, and print the order."""
    from itertools import chain

    from cabinet.shared.domain.contract import Camera
    from cabinet.shared.domain.findings import Track
    from cabinet.shared.training.recordings import read_recording
    from cabinet.shared.vision.clips import annotated, write_video

    client = Client.from_environment()
    cameras = client.call("GET", "cabinets", cabinet)["cameras"]
    name = camera or (next(iter(cameras)) if len(cameras) == 1 else None)
    if name is None or name not in cameras:
        raise InputError(f"give --camera, one of: {', '.join(cameras)}")
    if annotate and annotate.resolve() == source.resolve():
        raise InputError("--annotate would overwrite the recording; give another file")
    pictures = read_recording(source, fps)
    first = next(pictures)  # a file that is no video must not leave a visit open
    order = client.play(cabinet, {name: chain([first], pictures)}, kind=kind, test=test)
    print(json.dumps(order, indent=2, ensure_ascii=False))
    if annotate:
        seen = client.call("GET", "orders", order["visit_id"], "tracks")["tracks"]
        tracks = [Track.model_validate(track) for track in seen if track["camera"] == name]
        view = Camera.model_validate(cameras[name])
        write_video(
            annotate, ((p.t_ms, annotated(p, view, tracks)) for p in read_recording(source, fps))
        )


@app.command()
def compare(
    baskets: Annotated[
        Path, Argument(exists=True, dir_okay=False, help="visit or reference, sku, quantity")
    ],
    encoding: Annotated[str, Option(help="Such as windows-1252 or utf-16.")] = "utf-8",
) -> None:
    """Compare true baskets, from a CSV file, with what the system decided."""
    client = Client.from_environment()
    compared = client.call(
        "POST", "truths.csv", params={"encoding": encoding}, content=baskets.read_bytes()
    )
    for visit, cause in compared["left_out"].items():
        print(f"left out: {visit}: {cause}", file=sys.stderr)
    print("{agreed} agree, and {disagreed} do not".format_map(compared))
    report = client.call("GET", "accuracy")
    for way in ("undercharged", "overcharged"):
        for currency, amount in report[way].items():
            print(f"In all that has been checked, {amount} {currency} was {way}")
