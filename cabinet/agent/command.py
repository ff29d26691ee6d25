"""`cabinet agent`. On a board that has the agent alone, it is all of the `cabinet` command."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cabinet.shared.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.command()
def agent(
    config: Annotated[Path, Argument(exists=True, dir_okay=False, help="A TOML file.")],
    check: Annotated[
        bool, Option("--check", help="Try the server and cameras, and propose shelf regions.")
    ] = False,
    seconds: Annotated[float, Option(min=1, max=60, help="How long --check films.")] = 15,
    out: Annotated[Path, Option(help="Where --check puts its pictures.")] = Path("camera-check"),
) -> None:
    """Run a cabinet: film its visits, upload them, and say when its door may unlock."""
    from cabinet.agent import check as checking
    from cabinet.agent.config import read_config
    from cabinet.agent.controller import Controller

    if check:
        raise typer.Exit(0 if checking.check(read_config(config), seconds, out) else 1)
    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("cabinet").setLevel(logging.INFO)
    Controller(read_config(config)).run()


def run() -> None:
    app.callback(help="The agent of a smart retail cabinet.")(lambda: None)
    try:
        app(prog_name="cabinet")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
