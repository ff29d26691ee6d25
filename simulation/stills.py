"""Training scenes that are single frames of simulated visits."""

import numpy as np
from numpy.random import Generator

from cabinet.simulation import camera
from cabinet.simulation.goods import Photographed, Props
from cabinet.simulation.scenes import Composer, Material, Photo
from cabinet.simulation.scripts import MOUNTS, Mount, random_script
from cabinet.simulation.sprites import Canvas, one_of
from cabinet.simulation.staging import Stage
from cabinet.simulation.visits import Film

SCENARIOS = ("two-in-one-hand", "both-hands", "hidden", "swap", "used-and-kept", "several")
FRAMES_A_FILM = 4
FILM_SIZE = (426, 320)


class Stills:
    def __init__(self, rng: Generator, composer: Composer, material: Material) -> None:
        self._rng, self._composer, self._rooms = rng, composer, material.rooms
        self._backdrops, self._waiting = material.backdrops, list[Photo]()

    def film(self, size: tuple[int, int], mount: Mount, scenario: str, fps: float = 25) -> Film:
        rng, composer = self._rng, self._composer
        goods = {str(n): Photographed([composer.product()], []) for n in range(3)}
        stage = Stage(random_script(rng, scenario, list(goods)), goods, rng, mount)
        rooms = self._rooms if rng.random() < 0.7 else []
        backdrops = self._backdrops if rng.random() < 0.7 else []
        return Film(stage, Props(goods, [composer.hand()], rooms, backdrops), rng, size, fps=fps)

    def frame(self, width: int, height: int) -> Canvas:
        """Draws a whole frame with a hand in it, either way up."""
        rng = self._rng
        film = self.film((width, height), one_of(rng, ("door", *MOUNTS)), one_of(rng, SCENARIOS))
        for frame in rng.integers(film.length, size=4).tolist():
            if (canvas := film.scene(frame)).owners.any():
                break
        turns = 2 * int(rng.integers(2))
        canvas.image, canvas.owners = (
            np.rot90(x, turns).copy() for x in (canvas.image, canvas.owners)
        )
        canvas.image = camera.degrade(rng, canvas.image)
        return canvas

    def close_up(self, side: int) -> Canvas:
        """Draws a hand on one leg of a reach."""
        rng = self._rng
        while not self._waiting:
            film = self.film(FILM_SIZE, one_of(rng, MOUNTS), one_of(rng, SCENARIOS))
            for frame in rng.choice(film.leg_frames(), FRAMES_A_FILM):
                canvas = film.scene(int(frame))
                self._waiting.append(Photo(canvas.image, canvas.owners, canvas.placed))
        return self._composer.zoom(self._waiting.pop(), side)
