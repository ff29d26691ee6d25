"""What the stages find out about a visit, and pass along until checkout decides its order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, get_args

from pydantic import Field

from cabinet.shared.domain.contract import Behavior, Direction, Reason, ReasonCode, Value

Point = tuple[float, float]  # fractions of the frame
Box = tuple[float, float, float, float]
Stage = Literal["detection", "recognition", "behavior", "inspection"]
STAGES: tuple[Stage, ...] = get_args(Stage)
RIVAL_SCORE = 0.02  # a candidate below this makes no close call


class Message(Value):
    # Adding an optional field keeps the version. A reader refuses any other as a dead letter.
    version: Literal[2] = 2
    visit_id: str


class Frame(Value):
    """One picture inside a stored upload."""

    seq: int
    t_ms: int
    blob: str
    offset: int
    length: int
    digest: str
    # In compressed video: the packet to decode from, and its own. The three fields above are then
    # of the whole segment.
    packets: tuple[int, int] | None = Field(None, exclude_if=lambda packets: packets is None)


class Outline(Value):
    """Where a product lies in a picture."""

    corners: tuple[Point, Point, Point, Point]  # of the tightest turned rectangle round its mask
    elongation: float = 1  # its long side over its short one
    occlusion: float = 0  # the share of that rectangle under a hand
    product_mask: str = ""  # COCO RLE counts, over the rectangle's upright crop
    hand_mask: str = ""


class View(Value):
    frame: Frame
    outline: Outline
    clear: bool = False  # no hand, blur or edge of the frame spoils the outline
    whole: bool = False  # no edge of the frame cuts it, though a hand may be on it


class TrackPoint(Value):
    seq: int
    t_ms: int
    box: Box


class Crossing(Value):
    type: Direction
    t_ms: int


class Candidate(Value):
    sku: str
    score: float


class Identity(Value):
    sku: str | None  # None if it is more likely something that was never enrolled
    confidence: float
    candidates: list[Candidate]

    @property
    def enrolled_chance(self) -> float:
        return sum(one.score for one in self.candidates)

    @property
    def rivals(self) -> list[str]:
        """Lists the SKUs in a close call; none if it is not one."""
        likely = [one.sku for one in self.candidates if one.score >= RIVAL_SCORE]
        return likely if len(likely) > 1 else []

    def weighed(self, fits: Mapping[str, float]) -> Identity:
        """Shifts a close call by Bayes' rule, given how well other evidence fits each rival."""
        if not fits or self.sku is None:
            return self
        rivals = [one for one in self.candidates if one.sku in fits]
        scale = sum(one.score for one in rivals) / sum(one.score * fits[one.sku] for one in rivals)
        shifted = (
            Candidate(sku=one.sku, score=round(one.score * fits[one.sku] * scale, 4))
            for one in rivals
        )
        best = sorted(shifted, key=lambda one: -one.score)
        return Identity(sku=best[0].sku, confidence=best[0].score, candidates=best)


class Inspection(Value):
    form: str | None  # bottle, can, box or bag
    fits: dict[str, float]  # how well its proportions fit each likely SKU, if they can tell
    deviation: float | None  # of a returned product's outline from an intact one's
    changed: bool = False  # by more than an intact one's ever does


class Glimpse(Value):
    """The hands in one frame, and the product that they hold."""

    frame: Frame
    hands: list[Box]
    product: Box | None

    @property
    def two_handed(self) -> bool:
        """Says whether two hands touch the product."""
        if self.product is None:
            return False
        x1, y1, x2, y2 = self.product
        return sum(a <= x2 and x1 <= c and b <= y2 and y1 <= d for a, b, c, d in self.hands) > 1


class Handling(Value):
    """What was done with a product between its leaving the shelf and its return."""

    behavior: Behavior | None  # None where too little of it was seen
    harm: float  # the chance that it was drunk from or torn
    key_frames: list[int] = []  # their t_ms
    damage: float | None = None  # how unlike an intact one it came back, from 0 to 1
    suspect: Literal["drink", "tear", "damage"] | None = None


class Map(Value):
    """A stored picture of where a product is damaged, or of how."""

    title: str
    blob: str


class Leg(Value):
    """A hand's way in or out across the shelf's edge, or one photo of a shelf or tray."""

    camera: str
    type: Direction
    t_ms: int
    reach: int | None = None  # numbered for each camera; None for a photo
    box: Box | None = None  # the part of the frame round the crossing
    hand_seen: bool = False
    skew_ms: int = 0  # by which its camera's clock is ahead of the others'
    unseen: float  # the chance that it carried something that no track shows
    tracks: list[int] = []  # what it may have carried, as places in the findings' list


class Track(Value):
    """One product, followed through one camera's frames."""

    camera: str
    sightings: list[TrackPoint]
    crossings: list[Crossing]
    views: list[View]  # best first, once recognised
    chance: float = 1  # that it really crossed the shelf's edge
    # Why it has no crossing. "faint": likelier than not, it did not cross. "held", in evidence
    # stored before reaches were: it was in a hand outside the shelf.
    suspicion: Literal["held", "faint"] | None = None
    identity: Identity | None = None
    handling: Handling | None = None
    inspection: Inspection | None = None
    maps: list[Map] = []

    @property
    def needs_inspecting(self) -> bool:
        """Says whether it has a clear view, or a gripped one in a close call or a return."""
        if not self.crossings or not self.identity:
            return False
        at_stake = self.identity.rivals or self.crossings[-1].type == "return"
        return any(view.clear or (view.whole and at_stake) for view in self.views)

    def crossing(self, leg: Leg, chance: float) -> Track:
        """Gives the track with its chance of having crossed on that leg."""
        crossings = [Crossing(type=leg.type, t_ms=leg.t_ms)] if chance >= 0.5 else []
        suspicion = None if crossings else "faint"
        return self.model_copy(
            update={"chance": chance, "crossings": crossings, "suspicion": suspicion}
        )


class Findings(Message):
    """What is known of a visit so far. Each stage adds its answer and passes it on."""

    skus: list[str]
    complete: bool  # False while more footage could still change the answer
    provisional: bool = False  # the door is still open: stages work ahead, and nothing is billed
    answers: dict[Stage, Literal["ok", "abstain", "failed"]]
    models: dict[str, str] = {}  # of the stages that it has been through
    reasons: list[Reason] = []
    legs: list[Leg] = []
    tracks: list[Track] = []
    glimpses: dict[str, list[Glimpse]] = {}  # by camera; only from detection as far as behaviour

    def add_legs(self, legs: Iterable[tuple[Leg, Sequence[Track]]]) -> None:
        for leg, tracks in legs:
            places = range(len(self.tracks), len(self.tracks) + len(tracks))
            self.legs.append(leg.model_copy(update={"tracks": list(places)}))
            self.tracks.extend(tracks)

    def has_work_for(self, stage: Stage) -> bool:
        if stage == "behavior":
            return bool(self.glimpses)
        if stage == "inspection":
            return not self.provisional and any(track.needs_inspecting for track in self.tracks)
        return bool(self.tracks)

    def failed(self, stage: Stage, cause: str) -> Findings:
        reason = Reason(code=ReasonCode.STAGE_FAILED, message=f"{stage} failed: {cause}")
        return self.model_copy(
            update={
                "complete": False,
                "answers": {**self.answers, stage: "failed"},
                "reasons": [*self.reasons, reason],
            }
        )
