"""Training scenes that are single frames of simulated visits."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Image
from cabinet.simulation import camera
from cabinet.simulation.goods import Photographed, Props
from cabinet.simulation.scenes import Composer
from cabinet.simulation.scripts import random_script
from cabinet.simulation.sprites import Canvas, one_of
from cabinet.simulation.staging import GONE, Stage
from cabinet.simulation.visits import DOOR_FRAMES, Film

SCENARIOS = ("two-in-one-hand", "both-hands", "hidden", "swap", "used-and-kept", "several")
FRAMES_A_FILM = 2


def stills(
    rng: Generator, composer: Composer, rooms: Sequence[Image], width: int, height: int
) -> Iterator[Canvas]:
    """Mostly with a product in view, and with the camera mounted any way round."""
    while True:
        goods = {str(n): Photographed([composer.product()], []) for n in range(3)}
        script = random_script(rng, one_of(rng, SCENARIOS), list(goods))
        stage, sideways = Stage(script, goods, rng), rng.random() < 0.15
        props = Props(goods, [composer.hand()], rooms if rng.random() < 0.75 else [])
        film = Film(script, stage, props, rng, (height, width) if sideways else (width, height))
        downs = np.array([moment.places[:, 1] for moment in stage.moments])
        laden = np.array([[bool(held) for held in moment.held] for moment in stage.moments])
        weights = 0.15 + (laden & (downs > GONE / 4) & (downs < 1.1)).any(axis=1)
        for index in rng.choice(len(weights), FRAMES_A_FILM, p=weights / weights.sum()):
            canvas, turns = film.scene(DOOR_FRAMES + index), sideways + 2 * int(rng.integers(2))
            canvas.image, canvas.owners = (
                np.rot90(one, turns).copy() for one in (canvas.image, canvas.owners)
            )
            canvas.image = camera.degrade(rng, canvas.image)
            yield canvas
