"""Commands that put products on sale in a running system."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cabinet.client import Client, Json
from cabinet.shared.errors import InputError

app = typer.Typer()
PREVIEWED_ROWS = 10
Sheet = Annotated[Path, Argument(exists=True, dir_okay=False, help="sku, name, price, currency")]
Currency = Annotated[str | None, Option(help="For rows that name none.")]
Encoding = Annotated[str, Option(help="Such as windows-1252 or utf-16.")]
Columns = Annotated[
    list[str] | None, Option("--column", help='Which heading to read, as in "price=Sale price".')
]
Preview = Annotated[bool, Option(help="Show what was read, and change nothing.")]
Yes = Annotated[bool, Option("--yes", help="Import it despite any doubts.")]


def _say(text: str) -> None:
    print(text, file=sys.stderr)


@app.command()
def enroll(
    sku: str,
    photos: Annotated[
        list[Path], Argument(exists=True, help="Photos or short videos, or folders of them.")
    ],
    price: Annotated[str | None, Option(help="Also set its price, such as 1.50.")] = None,
    currency: Annotated[str | None, Option(help="The price's, such as EUR.")] = None,
    name: Annotated[str | None, Option(help="For the bill; the SKU by default.")] = None,
) -> None:
    """Teach the system a product from a few photos."""
    files = [file for path in photos for file in (_pictures_in(path) if path.is_dir() else [path])]
    if not files:
        raise InputError("those folders hold no photos or videos")
    client = Client.from_environment()
    if price is not None and currency is not None:
        client.put_product(sku, name or sku, price, currency)
    elif price or currency or name:
        raise InputError("to set a name or price, give both --price and --currency")
    answer = client.enrol(sku, [(file.name, file.read_bytes()) for file in files])
    print(f'"{sku}" is enrolled with {len(answer["photos"])} photos')
    for warning in answer["warnings"]:
        _say(f"warning: {warning}")


def _pictures_in(folder: Path) -> list[Path]:
    from cabinet.shared.vision import images, video

    found = images.files_under(folder)
    files = [file for file in found if file.suffix.lower() in images.SUFFIXES | video.SUFFIXES]
    if len({file.parent for file in files}) > 1:
        raise InputError(
            f"{folder} holds pictures in several folders. If they are of several products, use "
            "`cabinet onboard`; if of one, name each folder"
        )
    for file in sorted(set(found) - set(files)):
        _say(f"left out: {file}: it is not a picture or a video")
    return files


@app.command("import")
def import_catalogue(
    catalogue: Sheet,
    currency: Currency = None,
    encoding: Encoding = "utf-8",
    columns: Columns = None,
    preview: Preview = False,
    yes: Yes = False,
) -> None:
    """Add or update every product in a CSV file, or none if a row is wrong."""
    _import(Client.from_environment(), catalogue, currency, encoding, columns, preview, yes)


def _import(
    client: Client,
    catalogue: Path,
    currency: str | None,
    encoding: str,
    columns: list[str] | None,
    preview: bool,
    yes: bool,
) -> list[str]:
    """Shows what the sheet says, imports it, and returns its SKUs."""
    query: Json = {"encoding": encoding} | ({"currency": currency} if currency else {})
    query |= {f"{role}_column": name for role, _, name in (x.partition("=") for x in columns or ())}
    data = catalogue.read_bytes()
    read = client.call("POST", "catalogue", params=query | {"preview": True}, content=data)
    _show(read)
    if read["fault"]:
        cure = ' (with --column, as in --column "price=Sale price")' * ("column" in read["fault"])
        raise InputError(read["fault"].replace(". Nothing was", f"{cure}. Nothing was"))
    if not preview:
        if read["doubts"] and not yes:
            raise InputError("nothing was imported; mend those rows, or add --yes if they are so")
        query |= {"despite_doubts": yes}
        imported = client.call("POST", "catalogue", params=query, content=data)["imported"]
        print(f"Imported {imported} products")
    return [product["sku"] for product in read["products"]]


def _show(read: Json) -> None:
    _say("Columns: " + ", ".join(f'{role} from "{x}"' for role, x in read["columns"].items()))
    if read["ignored"]:
        _say("Ignored: " + ", ".join(f'"{heading}"' for heading in read["ignored"]))
    for one in sorted(read["products"], key=lambda one: one["change"] == "same")[:PREVIEWED_ROWS]:
        _say("  {change:8} {sku}  {name}  {price} {currency}".format_map(one))
    if changes := Counter(one["change"] for one in read["products"]):
        _say(", ".join(f"{count} {change}" for change, count in changes.items()))
    for doubt in read["doubts"]:
        _say(f"doubt: {doubt}")


@app.command()
def onboard(
    catalogue: Sheet,
    pictures: Annotated[
        Path, Argument(exists=True, help="A folder or ZIP file: SKU.jpg, or a folder for each SKU.")
    ],
    cabinet: Annotated[list[str] | None, Option(help="Add the products to its range.")] = None,
    currency: Currency = None,
    encoding: Encoding = "utf-8",
    columns: Columns = None,
    yes: Yes = False,
) -> None:
    """Put a whole range on sale, from a price sheet and its pictures. Safe to run again."""
    from cabinet.onboarding import enrol_all, open_pictures

    client, added, kept = Client.from_environment(), 0, 0
    for name in cabinet or ():  # a misspelt one is best found before anything changes
        client.call("GET", "cabinets", name)
    with open_pictures(pictures) as files:
        skus = _import(client, catalogue, currency, encoding, columns, False, yes)
        for one in enrol_all(client, files):
            if one["left_out"]:
                _say(f"left out: {one['file']}: {one['left_out']}")
            added, kept = added + one["added"], kept + (not one["added"] and not one["left_out"])
    print(f"Enrolled {added} photos; {kept} files were enrolled already")
    for name in cabinet or ():
        config = client.call("GET", "cabinets", name)
        client.put_cabinet(name, config["skus"] + skus, config["cameras"])
    listed = set(skus)
    _advise([one for one in _report(client, {}) if one["sku"] in listed])


@app.command()
def readiness(
    cabinet: Annotated[str | None, Argument(help="The whole catalogue by default.")] = None,
) -> None:
    """Say which products of a range will cause reviews, and which photo would help."""
    query = {"cabinet_id": cabinet} if cabinet else {}
    _advise(_report(Client.from_environment(), query))


def _report(client: Client, query: Json) -> list[Json]:
    report = list[Json]()
    while page := client.call("GET", "gallery", params=query)["gallery"]:
        report, query = report + page, query | {"after": page[-1]["sku"]}
    return report


def _advise(report: list[Json]) -> None:
    for one in report:
        if not one["ready"]:
            print(f"{one['sku']}: {one['advice']}")
    print(f"{sum(one['ready'] for one in report)} of {len(report)} products are ready")
