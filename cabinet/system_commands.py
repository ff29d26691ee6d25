"""Commands that run the system."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from shared.errors import InputError

app = typer.Typer()

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535)]


@app.command()
def up(host: Host = "127.0.0.1", port: Port = 8000, data_dir: Path = Path("cabinet-data")) -> None:
    """Run every service on this machine, on one port, with its own Redis and SQLite."""
    from cabinet import serving

    serving.up(host, port, data_dir)


@app.command()
def serve(
    service: Annotated[
        str, Argument(help="capture, detection, recognition, inspection or checkout")
    ],
    host: Host = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Run one service, on the stores that the CABINET_* variables name."""
    from cabinet import serving
    from shared.settings import Settings

    if service not in serving.SERVICES:
        raise InputError(
            f'there is no service "{service}"; choose from {", ".join(serving.SERVICES)}'
        )
    with serving.listen(host, port) as listener:
        serving.serve(Settings(), [service], listener)


@app.command()
def migrate() -> None:
    """Bring the database up to date. `up` and `serve` also do this when they start."""
    from shared.database import Database
    from shared.settings import Settings

    Database(Settings().database_url.get_secret_value()).migrate()


@app.command()
def backup(
    out: Annotated[Path, Argument(help="A new folder.")], data_dir: Path = Path("cabinet-data")
) -> None:
    """Copy the data of `cabinet up`, even while it runs. To restore: cabinet up --data-dir OUT."""
    from cabinet.backup import back_up

    back_up(data_dir, out)
    print(f"Copied {data_dir} to {out}")


@app.command()
def demo(video: Path = Path("demo-output/visit.mp4"), seed: int = 0) -> None:
    """Start a throwaway system, post a generated visit, and print the bill beside the truth."""
    from cabinet import demo

    raise typer.Exit(0 if demo.demo(video, seed) else 1)


@app.command()
def simulate(
    out: Annotated[Path, Option(help="A new folder.")] = Path("simulated"),
    visits: Annotated[int, Option(min=1)] = 14,
    products: Annotated[int, Option(min=2)] = 10,
    scenario: Annotated[list[str] | None, Option(help="Only these; all by default.")] = None,
    height: Annotated[int, Option(min=144, max=2160, help="Of the 16:9 frames.")] = 360,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write generated products and labelled visits, for tests and load."""
    from cabinet.simulated import Shop, write_visits

    write_visits(Shop(products, seed), visits, scenario or [], (height * 16 // 9, height), out)
    print(f"Wrote {visits} simulated visits to {out}")
