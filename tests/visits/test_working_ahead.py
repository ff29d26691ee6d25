"""What is worked out while the door is open is not worked out again when it shuts."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

from helpers import basket, eventually
from pydantic import TypeAdapter

from cabinet.datasets.simulated import CAMERA
from cabinet.shared.messaging.memo import Memo
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.simulation.camera import stamp_clock

NUMBER = TypeAdapter(int)


def runs(client, model):
    lines = client.http.get("/metrics").text.splitlines()
    counter = f'cabinet_model_seconds_count{{model="{model}"}}'
    return sum(float(one.split()[-1]) for one in lines if one.startswith(counter))


def lingering(pictures, frames):
    """Keeps the door open for longer, with a clock that shows the camera to be live."""
    last = pictures[-1]
    for number in range(1, frames + 1):
        image = decode(last.data)
        stamp_clock(image, number)
        yield replace(
            last, seq=last.seq + number, t_ms=last.t_ms + 40 * number, data=encode_jpeg(image)
        )


def test_a_take_is_named_before_the_door_shuts_and_only_then_billed(client, one_take):
    sku, pictures = one_take
    visit_id, before = client.open_visit("shop"), runs(client, "recognition")

    count = client.post_frames(visit_id, CAMERA, [*pictures, *lingering(pictures, 50)])

    eventually(lambda: runs(client, "recognition") > before)
    assert client.order(visit_id, wait=1)["status"] == "pending"
    ahead = runs(client, "detection"), runs(client, "recognition")
    client.close_visit(visit_id, {CAMERA: count})
    assert basket(client.order(visit_id)) == {sku: 1}
    assert (runs(client, "detection"), runs(client, "recognition")) == ahead


def test_a_result_is_kept_for_its_own_inputs_and_visit(bus):
    assert Memo(bus, "a").get("x", NUMBER, lambda: 1) == 1
    assert Memo(bus, "a").get("x", NUMBER, lambda: 2) == 1
    assert Memo(bus, "a").get("y", NUMBER, lambda: 3) == 3
    assert Memo(bus, "b").get("x", NUMBER, lambda: 4, lasts=lambda _: False) == 4
    assert Memo(bus, "b").get("x", NUMBER, lambda: 5) == 5


def test_work_that_a_stuck_worker_claimed_is_done_by_another(bus):
    claimed, freed = Event(), Event()

    def stuck():
        claimed.set()
        return int(freed.wait())

    with ThreadPoolExecutor() as pool:
        pool.submit(Memo(bus, "a").get, "x", NUMBER, stuck)
        claimed.wait()
        result = Memo(bus, "a").get("x", NUMBER, lambda: 2)
        freed.set()
    assert result == 2
