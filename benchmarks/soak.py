"""Steady visits for a long time, or twice what the system can take."""

import json
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import typer

from benchmarks.deployment import Deployment, Shape, deployed
from benchmarks.processes import wait_until
from benchmarks.traffic import Clip, basket, open_shop, post_clip
from cabinet.client import Json, RefusedError
from cabinet.local.serving import SERVICES

app = typer.Typer()
Visit = Callable[[int], str]


def _visitor(deployment: Deployment, keys: Mapping[str, str], clips: Sequence[Clip]) -> Visit:
    """Plays visit number n, and says how it ended. A shopper who is refused walks away."""
    hasty = {name: deployment.client(key, patience_seconds=0) for name, key in keys.items()}
    patient = {name: deployment.client(key) for name, key in keys.items()}

    def visit(number: int) -> str:
        cabinet, clip = list(keys)[number % len(keys)], clips[number % len(clips)]
        try:
            visit_id = hasty[cabinet].open_visit(cabinet)
        except RefusedError as refusal:
            return f"refused with {refusal.status}"
        post_clip(patient[cabinet], visit_id, clip)
        order = patient[cabinet].order(visit_id)
        right = basket(order) == basket(clip.undisturbed)
        return f"{order['status']}, {'right' if right else 'wrong'}"

    return visit


def _offer(visit: Visit, rate: float, seconds: float) -> Counter[str]:
    """Starts visits on time, whether or not earlier ones have ended."""
    started, futures = time.monotonic(), []
    with ThreadPoolExecutor(500) as pool:
        for number in range(round(rate * seconds)):
            time.sleep(max(0, started + number / rate - time.monotonic()))
            futures.append(pool.submit(visit, number))
    return Counter(future.result() for future in futures)


def _usage(deployment: Deployment) -> Json:
    processes = {name: deployment.programs[name][0].process for name in (*SERVICES, "redis")}
    megabytes = {name: round(one.memory_info().rss / 1e6) for name, one in processes.items()}
    return {"redis_keys": deployment.redis().dbsize(), "megabytes": megabytes}


@app.command()
def steady(minutes: int = 30, rate: float = 0.5) -> None:
    """Prints memory and Redis keys every five minutes."""
    with deployed(Shape()) as deployment:
        visit = _visitor(deployment, *open_shop(deployment.client(), 8))
        for minute in range(5, minutes + 1, 5):
            outcomes = _offer(visit, rate, 300)
            print(json.dumps({"minute": minute, **_usage(deployment), **outcomes}), flush=True)


@app.command()
def overload(seconds: int = 60) -> None:
    with deployed(Shape()) as deployment:
        client = deployment.client()
        visit = _visitor(deployment, *open_shop(client, 40))
        started = time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            sustainable = len(list(pool.map(visit, range(80)))) / (time.monotonic() - started)
        started = time.monotonic()
        during = _offer(visit, 2 * sustainable, seconds)
        wait_until(
            lambda: client.call("POST", "cabinets", "c0", "heartbeat")["may_sell"], "recovery"
        )
        figures = {
            "sustainable_visits_a_second": round(sustainable, 1),
            "at_twice_that": during,
            "seconds_to_drain": round(time.monotonic() - started - seconds),
            "then_at_half": _offer(visit, sustainable / 2, 10),
        }
        print(json.dumps(figures | _usage(deployment), indent=2))


if __name__ == "__main__":
    app()
