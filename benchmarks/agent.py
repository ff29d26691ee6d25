"""Real visits at 720p, as RTSP, through the agent and a link that fails. It needs mediamtx."""

import json
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import typer

from benchmarks.board import Board, RtspCamera, rtsp_server
from benchmarks.link import Link
from benchmarks.processes import cpu_seconds, wait_until
from benchmarks.traffic import basket
from cabinet.client import Client, Json
from cabinet.evaluation.trial import read_shop, stocked_system
from cabinet.shared.training.visits import LabelledVisit
from cabinet.shared.vision.images import decode

HEIGHT, CUT_SECONDS, KILLED_EVERY = 720, 120, 5
RESET_SHARE, STALL_SHARE = 0.02, 0.003


class Site:
    """One cabinet, at which one visit happens again and again."""

    def __init__(
        self, client: Client, skus: list[str], visit: LabelledVisit, rtsp: str, folder: Path
    ) -> None:
        self.name, pictures = visit.folder.name, visit.pictures(visit.camera)
        height, width = decode(pictures[0].data).shape[:2]
        size = round(width * HEIGHT / height / 2) * 2, HEIGHT
        fps = 1000 * (len(pictures) - 1) / pictures[-1].t_ms
        images = [cv2.resize(decode(one.data), size) for one in pictures]
        self.camera = RtspCamera(f"{rtsp}/{self.name}", images, fps)
        self.link, self._client = Link(client.http.base_url.port or 0), client
        regions = {"top": visit.truth.cameras[visit.camera].model_dump()}
        cabinet = client.put_cabinet(self.name, skus, regions)
        self.board = Board(folder / self.name, self.link.url, cabinet, self.camera.url)
        self.truth, self.unlocked = visit.truth.basket, dict[str, bool]()  # whether it was killed

    def shop(self, kill: bool = False) -> str:
        self.camera.rewind()
        time.sleep(1.5)
        while "refused" in (answer := self.board.unlock()):
            time.sleep(2)
        self.unlocked[answer["visit_id"]] = kill
        self.board.door("open")
        self.camera.play()
        if kill:
            time.sleep(self.camera.seconds / 2)
            self.board.restart()
        self.camera.played.wait()
        self.board.door("shut")
        return str(answer["visit_id"])

    def undisturbed(self) -> Json:
        """Plays one visit over a sound link, and measures what it costs the board."""
        self.board.hear("may_sell")
        process, uploaded = self.board.agent.process, self.link.uploaded
        used, started = cpu_seconds(process.pid), time.monotonic()
        self.expected = self._client.order(self.shop())
        self.unlocked.clear()
        return {
            "status": self.expected["status"],
            "exact": basket(self.expected) == self.truth,
            "seconds": round(self.camera.seconds, 1),
            "uploaded_mb": round((self.link.uploaded - uploaded) / 1e6, 2),
            "core_share": round(
                (cpu_seconds(process.pid) - used) / (time.monotonic() - started), 3
            ),
            "memory_mb": round(process.memory_info().rss / 1e6),
        }

    def is_drained(self) -> bool:
        records = self.board.folder.glob("spool/*/visit.json")
        return all(json.loads(file.read_bytes())["decided"] for file in records)

    def outcomes(self) -> Counter[str]:
        query = {"cabinet_id": self.name, "limit": 500}
        orders = {
            x["visit_id"]: x for x in self._client.call("GET", "orders", params=query)["orders"]
        }
        del orders[self.expected["visit_id"]]
        counted = Counter({"WITH NO ORDER": len(self.unlocked.keys() - orders.keys())})
        for visit_id, order in orders.items():
            reasons = " + ".join(sorted({one["code"] for one in order["reasons"]}))
            expected = basket(self.expected) if visit_id in self.unlocked else {}
            same = "equal" if basket(order) == expected else "WRONG"
            kind = {True: "killed", False: "whole", None: "never unlocked"}
            ending = (
                f"settled, {same}"
                if order["status"] == "settled"
                else f"{order['status']}, {reasons}"
            )
            counted[f"{kind[self.unlocked.get(visit_id)]}: {ending}"] += 1
        return counted


def main(folder: Path, visits: int = 100) -> None:
    labelled, prices = read_shop(folder)
    defaults = dict.fromkeys(("CABINET_DECISION_SECONDS", "CABINET_OPEN_VISIT_SECONDS"), "")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        client = stack.enter_context(stocked_system(folder, defaults))
        rtsp = stack.enter_context(rtsp_server(scratch / "rtsp"))
        sites = [Site(client, list(prices), one, rtsp, scratch) for one in labelled]
        for site in sites:
            stack.callback(site.board.agent.kill)
        for site in sites:
            print(site.name, json.dumps(site.undisturbed()), flush=True)
            site.link.reset_share, site.link.stall_share = RESET_SHARE, STALL_SHARE

        def shop(place: int) -> None:
            for number in range(place, visits, len(sites)):
                sites[place].shop(kill=number % KILLED_EVERY == KILLED_EVERY - 1)
                print(".", end="", file=sys.stderr, flush=True)

        with ThreadPoolExecutor(len(sites)) as pool:
            shoppers = pool.map(shop, range(len(sites)))
            wait_until(lambda: sum(len(x.unlocked) for x in sites) > visits / 3, "visits", 900)
            for is_cut in (True, False):
                for site in sites:
                    site.link.is_cut = is_cut
                time.sleep(CUT_SECONDS * is_cut)
            list(shoppers)
        time.sleep(3)
        wait_until(lambda: all(site.is_drained() for site in sites), "the spools", 600)
        outcomes = sum((site.outcomes() for site in sites), Counter[str]())
        faults = {x: sum(getattr(site.link, x) for site in sites) for x in ("resets", "stalls")}
        print(json.dumps({**dict(sorted(outcomes.items())), **faults}, indent=2))


if __name__ == "__main__":
    typer.run(main)
