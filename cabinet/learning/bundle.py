"""A candidate as files, and how it goes to and from a running system."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from cabinet.client import Client, RefusedError
from cabinet.shared.storage.candidates import Candidate
from cabinet.shared.vision.runtime import CARD_FILE, MODEL_FILE


@dataclass(frozen=True)
class Bundle:
    name: str
    card: Candidate
    detector: Path  # a model's folder
    views: Sequence[Path]  # each is SKU/VISIT-N.jpg, with both names as the export spells them

    def upload(self, client: Client, to_source: bool = False) -> None:
        """The source is the system that holds the visits, and erases each view with its visit."""
        for view in self.views:
            sku, cut = view.parent.name, {"candidate": self.name}
            if to_source:
                sku, cut["visit_id"] = unquote(sku), unquote(visit_of(view))
            try:
                photos = [("photos", (view.name, view.read_bytes()))]
                client.call("POST", "gallery", sku, params=cut, files=photos)
            except RefusedError as error:
                if error.status not in (409, 422):  # it was erased meanwhile, or is a speck
                    raise
        files = {name: (self.detector / name).read_bytes() for name in (MODEL_FILE, CARD_FILE)}
        files["candidate.json"] = self.card.model_dump_json().encode()
        client.call("PUT", "candidates", self.name, files=[("files", x) for x in files.items()])


def visit_of(view: Path) -> str:
    return view.stem.rpartition("-")[0]


def in_service(client: Client, export: Path) -> list[Bundle]:
    """Fetches the candidates that now serve any cabinet. The export holds their views."""
    bundles = []
    for listed in client.call("GET", "candidates")["candidates"]:
        if listed["cabinets"]:
            name, folder = listed["name"], export / "candidates" / listed["name"]
            folder.mkdir(parents=True, exist_ok=True)
            for file in (MODEL_FILE, CARD_FILE):
                client.download(folder / file, "candidates", name, "detector", file)
            views = sorted(folder.glob("*/*.jpg"))
            bundles.append(Bundle(name, Candidate.model_validate(listed), folder, views))
    return bundles
