"""Commands that learn from a running system's reviews, and put what was learnt into service."""

from typing import Annotated

import typer
from typer import Argument, Option

from cabinet.cli.model_options import Steps, load, served_detector
from cabinet.client import Client, Json
from cabinet.shared.errors import InputError

app = typer.Typer()
Cabinets = Annotated[list[str] | None, Argument(help="Every cabinet, if none is named.")]


@app.command()
def learn(
    visits: Annotated[int, Option(min=4, max=500, help="The latest so many, at most.")] = 200,
    steps: Steps = 400,
    seed: int = 0,
) -> None:
    """Make a candidate from the visits that people decided, and replay some through it."""
    from cabinet.learning.learn import learn
    from cabinet.services.detection.reaches.finder import SHIPPED_MODEL
    from cabinet.shared.training.loop import Plan

    plan, reaches = Plan(steps, 12, 2e-4, seed), load("reaches", SHIPPED_MODEL, None)
    bundle = learn(Client.from_environment(), visits, served_detector(), reaches, plan)
    print(f"{'Held-back visits':24}{'Replayed':>10}{'Exact':>10}{'Settled':>10}{'Wrongly':>10}")
    for name, tally in {**bundle.card.compared_with, bundle.name: bundle.card.replay}.items():
        print(f"{name or 'base models':24}" + "".join(f"{count:10}" for _, count in tally))
    if bundle.card.is_worse:
        raise InputError("the candidate settled more visits wrongly, so it was not kept")
    print(f"To try it on a cabinet: cabinet promote {bundle.name} CABINET")


def _show(listing: Json) -> None:
    for one in listing["candidates"]:
        print(f"{one['name']} serves {', '.join(one['cabinets']) or 'no cabinet'}")


@app.command()
def candidates() -> None:
    """List the candidates, and the cabinets that each serves."""
    _show(Client.from_environment().call("GET", "candidates"))


@app.command()
def promote(candidate: str, cabinets: Cabinets = None) -> None:
    """Have a candidate decide those cabinets' visits from now on."""
    among = {"cabinets": cabinets or None}
    _show(Client.from_environment().call("POST", "candidates", candidate, "promotion", json=among))


@app.command()
def rollback(candidate: str, cabinets: Cabinets = None) -> None:
    """Give those cabinets the models that they had before a candidate."""
    among = {"cabinets": cabinets or None}
    _show(Client.from_environment().call("POST", "candidates", candidate, "rollback", json=among))
