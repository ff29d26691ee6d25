"""What cheaper uploads cost in accuracy, on a folder of labelled visits."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import typer

from cabinet.datasets.simulated import Upload
from cabinet.evaluation.scoring import score
from cabinet.evaluation.trial import Footage, play_all, read_shop, stocked_system
from cabinet.shared.training.visits import LabelledVisit
from cabinet.shared.vision.images import decode, encode_jpeg, shrink
from cabinet.shared.vision.video import Picture

UPLOADS = (Upload(360, 60), Upload(360, 60, 2))
REPORTED = ("exact_baskets", "settled_alone", "wrong_among_settled", "bytes_a_visit")


def _reduced(upload: Upload, visit: LabelledVisit) -> Footage:
    def smaller(seq: int, picture: Picture) -> Picture:
        image = decode(picture.data)
        image = shrink(image, upload.height * max(image.shape[:2]) // min(image.shape[:2]))
        return Picture(seq, picture.t_ms, encode_jpeg(image, upload.quality))

    return {
        camera: [smaller(*numbered) for numbered in enumerate(pictures[:: upload.every])]
        for camera, pictures in visit.footage().items()
    }


def uploads(visits: Path, first: int = 160) -> None:
    """The same visits as they are, and then with fewer and smaller frames."""
    labelled, prices = read_shop(visits)
    some = [replace(one, reaches=None) for one in labelled[:first]]
    readers: dict[str, Callable[[LabelledVisit], Footage]] = {"as filmed": LabelledVisit.footage}
    readers |= {str(one): partial(_reduced, one) for one in UPLOADS}
    with stocked_system(visits) as client:
        for name, read in readers.items():
            figures = score(play_all(client, list(prices), some, read=read), prices)
            print(name, json.dumps({key: figures[key] for key in REPORTED}), flush=True)


if __name__ == "__main__":
    typer.run(uploads)
