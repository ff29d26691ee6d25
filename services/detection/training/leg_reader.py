"""Fits the leg reader to visits whose reaches are labelled with how many things went in and out."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from cabinet.services.detection.reaches.cues import Cues, LegCues
from cabinet.services.detection.reaches.finder import ArmFinder
from cabinet.services.detection.reaches.following import CropDetector
from cabinet.services.detection.reaches.reader import (
    LegReader,
    Scorer,
    as_table,
    carried_cues,
    unseen_cues,
)
from cabinet.services.detection.training.counted_legs import count_legs
from cabinet.shared.domain.contract import Value
from cabinet.shared.errors import InputError
from cabinet.shared.training.visits import LabelledVisit
from cabinet.shared.vision.video import Picture

STEPS = 500
WEIGHT_PENALTY, START_PENALTY = 0.2, 1.0  # on their squares: Gaussian priors
SEVERAL_SHARE = 0.04  # of laden hands, at most
# These cues may only lower a chance, and all others only raise it. With a few hundred legs, a
# weight of the wrong sign fits noise, and fails on the next site.
LOWERING = {
    *("from_tip", "off_hand", "is_hand", "rival", "second_rival", "within", "smaller"),
    *(
        "faint",
        "accompanying",
        "hand_seen",
        "stock_seen",
        "second_found",
        "found_typical",
        "found_convex",
        "bare_faint",
        "bare_accompanying",
    ),
}
# Where the legs say little, these stay. A load is already log-odds, so it is taken at its word.
PRIOR_WEIGHTS = {
    "stood": 2.0,
    "bare_holds": 1.0,
    "more_than_found": 1.0,
    "bare_accompanying": -6.0,
    "stock_seen": -3.0,
}
MISLABELLED = 0.02  # added to each chance: a tip is now and then matched to the wrong labelled leg
UNSEEN_FLOOR = 0.001  # in its place, or a rare unseen thing would be put down to a wrong label
UNSEEN_AT_FIRST = 0.03  # while the tracks' chances are fitted, so that they must explain the count


class LabelledLeg(Value):
    cues: LegCues
    streak: Cues
    count: int  # of things carried
    simulated: bool
    weight: float = 1  # less for each of several copies of one leg


def label_legs(
    visit: LabelledVisit,
    pictures: Sequence[Picture],
    detector: CropDetector,
    finder: ArmFinder,
) -> Iterator[LabelledLeg]:
    """Measures each leg whose count is known."""
    video, load, counted = count_legs(visit, pictures, finder)
    streaks, simulated = [one.streak for one in counted], visit.truth.simulated
    for streak, plans, counts in counted:
        seen = [video.measure(plan, detector, load) for plan in plans]
        measures = zip(counts, seen, video.streak_cues(streak, streaks, seen), strict=True)
        for count, cues, of_streak in measures:
            if count is not None:
                yield LabelledLeg(cues=cues, streak=of_streak, count=count, simulated=simulated)


class _Scorer(nn.Linear):
    def __init__(self, cues: Sequence[str]) -> None:
        super().__init__(len(cues), 1)
        self.cues = cues
        nn.init.zeros_(self.weight)
        nn.init.constant_(self.bias, -2)

    def chances(self, values: Tensor) -> Tensor:
        return self.forward(values)[..., 0].sigmoid()

    @torch.no_grad()
    def keep_signs(self) -> None:
        signs = torch.tensor([-1 if cue in LOWERING else 1 for cue in self.cues])
        self.weight.mul_(self.weight * signs > 0)

    def fitted(self) -> Scorer:
        weights = (round(one, 4) for one in self.weight[0].tolist())
        return Scorer(
            weights=dict(zip(self.cues, weights, strict=True)), bias=round(self.bias.item(), 4)
        )


def count_chances(chances: Tensor) -> Tensor:
    """Maps (legs, things) independent chances to (legs, things + 1) chances of each count."""
    counts = torch.eye(chances.shape[1] + 1)[0].expand(len(chances), -1)
    for chance in chances.T[:, :, None]:
        counts = counts * (1 - chance) + counts.roll(1, dims=1) * chance
    return counts


def fit_reader(legs: Sequence[LabelledLeg], start: LegReader | None = None) -> LegReader:
    """Maximises the chance of each leg's count, which needs no box and no word on which track.

    With a `start`, its weights stay wherever these legs say little.
    """
    names = next((list(one) for leg in legs for one in carried_cues(leg.cues, leg.streak)), None)
    if names is None or len({leg.count > 0 for leg in legs}) < 2:
        raise InputError("the visits must have labelled reaches, both with goods and without")
    tables = [
        torch.tensor(as_table(carried_cues(leg.cues, leg.streak), names)).float() for leg in legs
    ]
    values = pad_sequence(tables, batch_first=True)
    present = pad_sequence([torch.ones(len(one)) for one in tables], batch_first=True)
    counts = torch.tensor(
        [min(leg.count, len(table) + 1) for leg, table in zip(legs, tables, strict=True)]
    )

    weights = torch.tensor([float(leg.weight) for leg in legs])
    # Data is made with many hands that hold two, to show how those look and not how rare they are.
    laden = torch.tensor([leg.count for leg in legs]).clamp(max=2)
    several = SEVERAL_SHARE * weights[laden == 1].sum() / weights[laden == 2].sum()
    weights = torch.where(laden == 2, weights * several.clamp(max=1), weights)

    def fit(
        scorer: _Scorer,
        chances: Callable[[], Tensor],
        among: Tensor,
        before: Scorer | None,
        floor: float,
    ) -> Scorer:
        known = PRIOR_WEIGHTS | (before.weights if before else {})
        prior = torch.tensor([known.get(cue, 0.0) for cue in scorer.cues])
        optimiser = torch.optim.Adam(scorer.parameters(), 0.05)
        for _ in range(STEPS):
            right = count_chances(chances()).gather(1, counts[:, None])[among]
            optimiser.zero_grad()
            strayed = (scorer.weight - prior).square().sum()
            penalty = WEIGHT_PENALTY * strayed
            if before:
                penalty = START_PENALTY * (strayed + (scorer.bias[0] - before.bias) ** 2)
            torch.autograd.backward(penalty - weights[among] @ (right[:, 0] + floor).log())
            optimiser.step()
            scorer.keep_signs()
        return scorer.fitted()

    first, rare = _Scorer(names), torch.full((len(legs), 1), UNSEEN_AT_FIRST)
    carried = fit(
        first,
        lambda: torch.cat([first.chances(values) * present, rare], dim=1),
        counts >= 0,
        start.carried if start else None,
        MISLABELLED,
    )
    seen = (first.chances(values) * present).detach()
    rows = [
        unseen_cues(x.cues, x.streak, carried.chances(carried_cues(x.cues, x.streak))) for x in legs
    ]
    table, simulated = (
        torch.tensor(as_table(rows, list(rows[0]))).float(),
        torch.tensor([x.simulated for x in legs]),
    )

    def fit_unseen(share: Tensor, among: Tensor, before: Scorer | None) -> Scorer:
        scorer = _Scorer(list(rows[0]))

        def chances() -> Tensor:
            return torch.cat([seen, (share * scorer.chances(table))[:, None]], dim=1)

        return fit(scorer, chances, among, before, UNSEEN_FLOOR)

    bare = torch.tensor([float(row["bare"]) for row in rows])
    before = start.unseen if start and not simulated.any() else None
    unseen = fit_unseen(torch.ones(len(legs)), simulated if simulated.any() else ~simulated, before)
    missed = start.missed if start else None
    missed = missed if simulated.all() else fit_unseen(bare, ~simulated, missed)
    return LegReader(carried=carried, unseen=unseen, missed=missed)
