"""Reads labelled clips for the behaviour model, and has the detector follow their hands."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from pydantic import NonNegativeInt, PositiveFloat

from cabinet.services.behavior.actions import BEHAVIORS, CLIP_FRAMES, clip_of, steps_of
from cabinet.services.behavior.evaluation import Example
from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.inference.glimpses import follow
from cabinet.shared.domain.contract import Behavior, Body
from cabinet.shared.domain.findings import Frame, Glimpse
from cabinet.shared.errors import InputError
from cabinet.shared.storage.files import pack_frames
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.recordings import read_label, read_recording
from cabinet.shared.training.splits import part_of
from cabinet.shared.training.visits import LabelledVisit, read_visits
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import decode
from cabinet.shared.vision.subsampling import spread
from cabinet.shared.vision.video import Picture

CARRIED_MS = 3000  # of a visit, after each take
TURNS = (0.35, 0.5, 0.75, 1)  # of that time: where it is rewound, to make a return


class Label(Body):
    """What a clip's JSON file, if it has one, adds to the name of its folder."""

    harm_ms: tuple[NonNegativeInt, NonNegativeInt] | None = None
    fps: PositiveFloat = 25
    simulated: bool = False


def read_examples(source: Path, split: str, detector: Detector) -> list[Example]:
    """Reads a folder for each behaviour, of videos or folders of frames, or labelled visits."""
    folder = part_of(source, split)
    if visits := read_visits(folder):
        innocent = [one for one in visits if not one.truth.needs_review]
        return [x for one in progress(innocent, "Following hands") for x in _carried(one, detector)]
    named = sorted(path.name for path in folder.glob("[!.]*/"))
    if strangers := sorted(set(named) - set(BEHAVIORS)):
        raise InputError(f"{folder / strangers[0]} is not named one of {', '.join(BEHAVIORS)}")
    clips = [
        (name, path)
        for name in BEHAVIORS
        for path in sorted((folder / name).glob("[!.]*"))
        if path.suffix.lower() not in (".json", ".db", ".ini")
    ]
    if not clips:
        raise InputError(f"{folder} must hold clips in folders named {', '.join(BEHAVIORS)}")
    return [_example(*clip, detector) for clip in progress(clips, "Following hands")]


def _example(behavior: Behavior, path: Path, detector: Detector) -> Example:
    file = path.with_name(f"{path.name if path.is_dir() else path.stem}.json")
    label = read_label(file, Label) if file.exists() else Label()
    try:
        pictures = spread(list(read_recording(path, label.fps)), CLIP_FRAMES)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    frames, load = _loader(pictures, path, detector)
    return watched(behavior, follow(detector, frames, load), load, label)


def _carried(visit: LabelledVisit, detector: Detector) -> Iterator[Example]:
    """Makes innocent returns of the moments after each take, played forwards and then back."""
    pictures, reaches = visit.pictures(visit.camera), visit.reaches or []
    for reach in (one for one in reaches if one.took):
        until = min((x.enters for x in reaches if x.enters > reach.leaves), default=len(pictures))
        out = pictures[reach.leaves : until + 1]
        out = [one for one in out if one.t_ms - out[0].t_ms <= CARRIED_MS]
        frames, load = _loader(out, visit.folder, detector)
        glimpses = follow(detector, frames, load)
        for turn_ms in (round(out[0].t_ms + x * (out[-1].t_ms - out[0].t_ms)) for x in TURNS):
            there, back = [one for one in glimpses if one.frame.t_ms < turn_ms], list[Glimpse]()
            for one in reversed(there):
                frame = one.frame.model_copy(update={"t_ms": 2 * turn_ms - one.frame.t_ms})
                back.append(one.model_copy(update={"frame": frame}))
            label = Label(simulated=visit.truth.simulated)
            yield watched("no_purchase", there + back, load, label)


def _loader(
    pictures: Sequence[Picture], path: Path, detector: Detector
) -> tuple[list[Frame], Callable[[Frame], Image]]:
    data, side = {one.seq: one.data for one in pictures}, detector.longest_side("frames")
    return pack_frames("", pictures)[0], cache(lambda x: decode(data[x.seq], str(path), side))


def watched(
    behavior: Behavior, glimpses: Sequence[Glimpse], load: Callable[[Frame], Image], label: Label
) -> Example:
    steps = steps_of(glimpses)
    clip = clip_of(steps, load) if steps else None
    return Example(behavior, steps, clip, label.harm_ms, label.simulated)
