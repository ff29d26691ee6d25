"""Reads labelled clips for the behaviour model, and has the detector follow their hands."""

from pathlib import Path

from pydantic import NonNegativeInt, PositiveFloat

from cabinet.services.behavior.actions import BEHAVIORS, CLIP_FRAMES, clip_of, steps_of
from cabinet.services.behavior.evaluation import Example
from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.inference.glimpses import follow
from cabinet.shared.domain.contract import Behavior, Body
from cabinet.shared.errors import InputError
from cabinet.shared.storage.files import pack_frames
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.recordings import read_label, read_recording
from cabinet.shared.training.splits import part_of
from cabinet.shared.vision.images import decode
from cabinet.shared.vision.subsampling import spread


class Label(Body):
    """What a clip's JSON file, if it has one, adds to the name of its folder."""

    harm_ms: tuple[NonNegativeInt, NonNegativeInt] | None = None
    fps: PositiveFloat = 25
    simulated: bool = False


def read_examples(source: Path, split: str, detector: Detector) -> list[Example]:
    """From a folder for each behaviour, of videos or folders of frames."""
    folder = part_of(source, split)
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
    images = (decode(one.data, str(path), detector.longest_side("frames")) for one in pictures)
    shown = dict(zip(pack_frames("", pictures)[0], images, strict=True))
    steps = steps_of(follow(detector, shown))
    clip = clip_of(steps, shown.__getitem__) if steps else None
    return Example(behavior, steps, clip, label.harm_ms, label.simulated)
