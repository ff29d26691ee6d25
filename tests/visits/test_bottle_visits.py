"""Real hands and real bottles, posted as JPEG frames. No model has trained on this video."""

import json
import random
from collections import Counter
from decimal import Decimal

import av
import numpy as np
import pytest
from helpers import basket, codes

from cabinet.local.child import running_system
from cabinet.shared.vision.images import encode_jpeg, image_files
from cabinet.shared.vision.video import Picture

PRICE = Decimal("1.50")
QUALITIES = {f"at JPEG quality {quality}": quality for quality in (70, 85, 95)}
WAYS = [*QUALITIES, "mirrored", "backwards", "15 fps", "shuffled"]
TURNS = {f"cropped and turned by {90 * turns}": turns for turns in (0, 1, 2)}
SHORT = "at JPEG quality 85"  # the other ways are long tests
CROPPED_ROWS = 190  # of 360: the lower two thirds of the standing bottles are then out of view


@pytest.fixture(scope="module")
def recording(data):
    folder = data("bottles-video")
    with av.open(folder / "bottles.mp4") as video:
        frames = [frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)]
        fps = float(video.streams.video[0].average_rate)
    return frames, fps, json.loads((folder / "visits.json").read_text())


@pytest.fixture(scope="module")
def stocked(tmp_path_factory, data, recording):
    frames, _, labels = recording
    others = sorted(data("cartons/train").iterdir())[::3][:10]
    with running_system(tmp_path_factory.mktemp("bottles")) as system:
        client = system.client
        setup = frames[slice(*labels["setup_frames"], 30)]
        client.put_product("water", "Water", str(PRICE), "EUR")
        client.enrol("water", [("setup.jpg", encode_jpeg(frame)) for frame in setup])
        for folder in others:
            client.put_product(folder.name, folder.name, "2.10", "EUR")
            photos = image_files(folder)[:5]
            client.enrol(folder.name, [(photo.name, photo.read_bytes()) for photo in photos])
        yield client, ["water", *(folder.name for folder in others)]


@pytest.mark.parametrize("number", range(8))
@pytest.mark.parametrize(
    "way", [pytest.param(x, marks=[pytest.mark.long] * (x != SHORT)) for x in (*WAYS, *TURNS)]
)
def test_a_real_visit_settles_with_the_right_bill(stocked, recording, way, number):
    (client, skus), (frames, fps, labels) = stocked, recording
    visit, shelf = labels["visits"][number], labels["camera"]["shelf"]
    frames, taken, returned = frames[slice(*visit["frames"])], visit["taken"], visit["returned"]
    if way == "mirrored":
        frames, shelf = [frame[:, ::-1] for frame in frames], [[1 - x, y] for x, y in shelf]
    elif way == "backwards":
        frames, taken, returned = frames[::-1], returned, taken
    elif way == "15 fps":
        frames, fps = frames[::2], fps / 2
    elif way in TURNS:
        frames = [np.rot90(frame[:CROPPED_ROWS], TURNS[way]) for frame in frames]
        shelf = [[x, y * 360 / CROPPED_ROWS] for x, y in shelf]
        for _ in range(TURNS[way]):
            shelf = [[y, 1 - x] for x, y in shelf]
    encoded = (encode_jpeg(frame, QUALITIES.get(way, 90)) for frame in frames)
    pictures = [Picture(n, round(n * 1000 / fps), data) for n, data in enumerate(encoded)]
    if way == "shuffled":
        pictures += pictures[::5]
        random.Random(number).shuffle(pictures)
    client.put_cabinet("bottles", skus, {"top": {"shelf": shelf}})

    order = client.play(
        "bottles", {"top": pictures}, kind="restock" if returned > taken else "sale"
    )

    events = Counter((event["type"], event["sku"]) for event in order["events"])
    # On its side and half out of view, a clear bottle is counted, but not always surely.
    doubts = {"close_call", "unclear_movement"} if TURNS.get(way) == 1 else set()
    assert codes(order) <= doubts
    assert (order["status"] == "settled") == (not codes(order))
    assert events == Counter({("take", "water"): taken, ("return", "water"): returned})
    assert basket(order) == ({"water": taken - returned} if taken > returned else {})
    assert order["total"] == str(PRICE * max(taken - returned, 0))


@pytest.mark.parametrize("number", range(7))
def test_the_first_and_last_frames_alone_give_the_same_bill(stocked, recording, number):
    (client, skus), (frames, _, labels) = stocked, recording
    visit = labels["visits"][number]
    ends = frames[visit["frames"][0]], frames[visit["frames"][1] - 1]
    client.put_cabinet("photos", skus, {"top": labels["camera"] | {"mode": "snapshot"}})
    order = client.play(
        "photos", {"top": [Picture(n, n * 9000, encode_jpeg(end)) for n, end in enumerate(ends)]}
    )
    assert order["total"] == str(PRICE * (visit["taken"] - visit["returned"]))
    assert codes(order) <= {"unexplained_change"}  # a shadow that moved is a change, too
