"""Behaviour: catches a product that was drunk from or torn, and then put back."""

from cabinet.services.behavior import actions, damage
from cabinet.services.behavior.api import routes
from cabinet.services.behavior.memory_bank import MemoryBank
from cabinet.services.behavior.worker import BehaviorWorker
from cabinet.shared.context import Context, Service, every
from cabinet.shared.messaging.streams import RECOGNISED

PREPARE_SECONDS = 3


def build(context: Context) -> Service:
    action_model = actions.ActionModel(context.load_model("behavior", actions.SHIPPED_MODEL))
    damage_model = damage.DamageModel(context.load_model("damage", damage.SHIPPED_MODEL))
    memory_bank = MemoryBank(context, damage_model)
    worker = BehaviorWorker(context, action_model, damage_model, memory_bank)
    return Service(
        routes(context, action_model, damage_model, memory_bank),
        [
            *context.consumers(RECOGNISED, worker.handle, worker.give_up),
            every(PREPARE_SECONDS, memory_bank.prepare),
        ],
    )
