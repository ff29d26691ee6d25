"""What the stages find out about a visit, and pass along until checkout decides its order."""

from typing import Literal, get_args

from cabinet.shared.domain.contract import Behavior, Direction, Reason, ReasonCode, Value

Point = tuple[float, float]  # fractions of the frame
Box = tuple[float, float, float, float]
Stage = Literal["detection", "recognition", "behavior", "inspection"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Message(Value):
    # Adding an optional field keeps the version. A reader refuses any other as a dead letter.
    version: Literal[1] = 1
    visit_id: str


class Frame(Value):
    """One picture inside a stored upload."""

    seq: int
    t_ms: int
    blob: str
    offset: int
    length: int
    digest: str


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


class Track(Value):
    """One product, followed through one camera's frames."""

    camera: str
    sightings: list[TrackPoint]
    crossings: list[Crossing]
    views: list[View]  # best first, once recognised
    # A track with no crossings is passed on only in case it turns out to be one of our products:
    # "held" outside the shelf but never seen to cross, or "faint", seen to cross but not for sure.
    suspicion: Literal["held", "faint"] | None = None
    identity: Identity | None = None
    handling: Handling | None = None
    inspection: Inspection | None = None
    maps: list[Map] = []


class Findings(Message):
    """What is known of a visit so far. Each stage adds its answer and passes it on."""

    skus: list[str]
    complete: bool  # False while more footage could still change the answer
    answers: dict[Stage, Literal["ok", "abstain", "failed"]]
    reasons: list[Reason] = []
    tracks: list[Track] = []
    glimpses: dict[str, list[Glimpse]] = {}  # by camera; only from detection as far as behaviour

    def failed(self, stage: Stage, cause: str) -> "Findings":
        reason = Reason(code=ReasonCode.STAGE_FAILED, message=f"{stage} failed: {cause}")
        return self.model_copy(
            update={
                "complete": False,
                "answers": {**self.answers, stage: "failed"},
                "reasons": [*self.reasons, reason],
            }
        )
