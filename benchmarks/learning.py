"""What `cabinet learn` gains on a site.

Some of its visits are played in shadow mode and decided as a reviewer would, reach by reach. The
others are then played through the served models and through the candidate.
"""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import typer

from cabinet.client import Client, Json
from cabinet.evaluation.scoring import count
from cabinet.evaluation.trial import AT_ONCE, play_all, read_shop, stocked_system
from cabinet.shared.training.visits import LabelledVisit, read_visits

app = typer.Typer()


def answers(visit: LabelledVisit, order: Json, times: list[int]) -> Json:
    """Answers each reach where the labels allow, which name no SKU; otherwise gives the basket."""
    left, reaches = Counter(visit.truth.basket), []
    for listed in order["reaches"]:
        true = [
            one
            for one in visit.reaches or ()
            if times[one.enters] <= listed["leaves_ms"] and listed["enters_ms"] <= times[one.leaves]
        ]
        if len(true) > 1 or (true and true[0].brought):
            return {"items": visit.truth.basket}
        took = Counter[str]()
        for number in range(true[0].took if true else 0):
            guess = listed["took"][number] if number < len(listed["took"]) else None
            sku = guess if guess in left else next(iter(left)) if len(left) == 1 else None
            if sku is None:
                return {"items": visit.truth.basket}
            took[sku] += 1
            left -= Counter([sku])
        reaches.append({"took": took})
    return {"items": visit.truth.basket} if left else {"reaches": reaches}


def review(client: Client, skus: list[str], visit: LabelledVisit) -> None:
    cabinet, footage = uuid.uuid4().hex, visit.footage()
    client.put_cabinet(cabinet, skus, visit.truth.model_dump(mode="json")["cameras"])
    client.call("PATCH", "cabinets", cabinet, json={"shadow": True})
    order = client.play(cabinet, footage)
    answer = answers(visit, order, [one.t_ms for one in footage[visit.camera]])
    resolution = {"revision": order["revision"], **answer}
    client.call("POST", "orders", order["visit_id"], "resolution", json=resolution)


def gain(shop: Path, taught: Sequence[LabelledVisit], unseen: Sequence[LabelledVisit]) -> None:
    skus = list(read_shop(shop)[1])
    with stocked_system(shop) as client, ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(partial(review, client, skus), taught))
        key = client.http.headers["authorization"].split()[1]
        environment = os.environ | {"CABINET_URL": client.url, "CABINET_OPERATOR_KEY": key}
        started, words = time.monotonic(), [sys.executable, "-m", "cabinet", "learn"]
        said = subprocess.run(words, env=environment, stdout=subprocess.PIPE, text=True).stdout
        print(said, f"took {(time.monotonic() - started) / 60:.1f} minutes", flush=True)
        for candidate in (None, *re.findall(r"cabinet promote (\S+)", said)):
            found = play_all(client, skus, unseen, candidate=candidate)
            print(candidate or "served", json.dumps(count(found).model_dump()), flush=True)


@app.command()
def first(shop: Path, labelled: int) -> None:
    """Learns from the first so many visits, and plays the rest."""
    visits = read_visits(shop)
    gain(shop, visits[:labelled], visits[labelled:])


@app.command()
def halves(shop: Path, site: str) -> None:
    """Learns from every other visit of that scenario and plays the rest, and then the reverse."""
    visits = [one for one in read_visits(shop) if one.truth.scenario == site]
    for half in (0, 1):
        gain(shop, visits[half::2], visits[1 - half :: 2])


if __name__ == "__main__":
    app()
