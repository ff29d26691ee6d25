"""The decision's fitted odds. They need no graph, so this model is only a card."""

from pathlib import Path

from pydantic import ValidationError

from cabinet.services.checkout.billing.posterior import Odds
from cabinet.shared.domain.contract import Value
from cabinet.shared.errors import InputError, explain
from cabinet.shared.settings import Settings

SHIPPED_MODEL, CARD_FILE = Path(__file__).parent / "model", "card.json"


class DecisionCard(Value):
    odds: Odds


def served_folder(settings: Settings) -> Path:
    return settings.model_folder("decision", SHIPPED_MODEL)


def served_odds(settings: Settings) -> Odds:
    file = served_folder(settings) / CARD_FILE
    try:
        return DecisionCard.model_validate_json(file.read_bytes()).odds
    except ValidationError as error:
        raise InputError(
            f"{file} does not fit this release ({explain(error.errors())}); "
            "make it again with `cabinet train decision`"
        ) from error
