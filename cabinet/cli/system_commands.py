"""Commands that run the system."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from cabinet.shared.errors import InputError

app = typer.Typer()

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535)]


@app.command()
def up(host: Host = "127.0.0.1", port: Port = 8000, data_dir: Path = Path("cabinet-data")) -> None:
    """Run every service on this machine, on one port, with its own Redis and SQLite."""
    from cabinet.local import serving

    serving.up(host, port, data_dir)


@app.command()
def serve(
    service: Annotated[
        str, Argument(help="capture, detection, recognition, behavior, inspection or checkout")
    ],
    host: Host = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Run one service, on the stores that the CABINET_* variables name."""
    from cabinet.local import serving
    from cabinet.shared.settings import Settings

    if service not in serving.SERVICES:
        raise InputError(
            f'there is no service "{service}"; choose from {", ".join(serving.SERVICES)}'
        )
    with serving.listen(host, port) as listener:
        serving.serve(Settings(), [service], listener)


@app.command()
def migrate(
    restored: Annotated[bool, Option(help="It was rolled back: let no revision repeat.")] = False,
) -> None:
    """Bring the database up to date. `up` and `serve` also do this when they start."""
    from cabinet.shared.settings import Settings
    from cabinet.shared.storage.database import Database

    Database(Settings().database_url.get_secret_value()).migrate(restored)


@app.command()
def backup(
    out: Annotated[Path, Argument(help="A new folder.")], data_dir: Path = Path("cabinet-data")
) -> None:
    """Copy the data of `cabinet up`, even while it runs. To restore: cabinet up --data-dir OUT."""
    from cabinet.local.backup import back_up

    back_up(data_dir, out)
    print(f"Copied {data_dir} to {out}")


@app.command()
def demo(video: Path = Path("demo-output/visit.mp4"), seed: int = 0) -> None:
    """Start a throwaway system, post generated visits, and print each bill beside the truth."""
    from cabinet.local import demo

    raise typer.Exit(0 if demo.demo(video, seed) else 1)


@app.command()
def simulate(
    out: Annotated[Path, Option(help="A new folder.")] = Path("simulated"),
    visits: Annotated[int, Option(min=1)] = 24,
    products: Annotated[int, Option(min=0, help="Generated packs to stock.")] = 10,
    props: Annotated[
        Path | None,
        Option(exists=True, file_okay=False, help="Real goods, hands, rooms and visits."),
    ] = None,
    scenario: Annotated[list[str] | None, Option(help='Only these, or "ordinary".')] = None,
    mount: Annotated[
        Literal["overhead", "door", "front"] | None, Option(help="Film only from here.")
    ] = None,
    clips: Annotated[bool, Option(help="Write clips for the behaviour model instead.")] = False,
    height: Annotated[int, Option(min=144, max=2160, help="Of the frames.")] = 360,
    quality: Annotated[int, Option(min=10, max=100, help="Of their JPEG.")] = 80,
    every: Annotated[int, Option(min=1, max=8, help="Keep one frame in this many.")] = 1,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write simulated products and labelled visits, for measuring, training and load."""
    from cabinet.datasets.simulated import Shop, Upload, write_clips, write_visits
    from cabinet.simulation.goods import read_props

    shop = Shop(products, seed, read_props(props) if props else None)
    upload = Upload(height, quality, every)
    if clips:
        write_clips(shop, visits, upload, mount, out)
    else:
        write_visits(shop, visits, scenario or [], upload, mount, out)
    print(f"Wrote {visits} simulated {'clips' if clips else 'visits'} to {out}")
