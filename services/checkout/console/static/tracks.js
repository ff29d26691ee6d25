// Each followed product beside the enrolled products that it is most like.

import { enrol, get, path } from "./api.js";
import { button, check, fill, h, seconds, toast } from "./ui.js";

const CANDIDATES_SHOWN = 3;

function enrolledPhoto(sku) {
  const image = h("img", { alt: "" });
  get(path`gallery/${sku}`).then(({ photos }) => {
    if (photos.length) image.src = path`gallery/${sku}/${photos[0].id}`;
  }, () => image.remove());
  return image;
}

function trackChooser(order, track, number, basket) {
  // Another camera's view of a take that is already counted must not move the basket again.
  const counted = track.crossings.filter((crossing) => order.events.some((event) =>
    event.camera === track.camera && event.t_ms === crossing.t_ms && event.sku === track.identity?.sku));
  const units = counted.reduce((sum, crossing) => sum + (crossing.type === "take" ? 1 : -1), 0);
  const crop = path`orders/${order.visit_id}/crops/${number}`;
  const candidates = track.identity?.candidates.slice(0, CANDIDATES_SHOWN) ?? [];
  const teach = check("Add this picture to the chosen product's photos");
  let chosen = track.identity?.sku ?? null;
  const tiles = candidates.map(({ sku, score }, place) => button(
    [enrolledPhoto(sku), basket.nameOf(sku), h("small", {}, `${Math.round(score * 100)}% `, h("kbd", {}, place + 1))],
    () => choose(place), ".tile"));

  function choose(place) {
    if (!candidates[place]) return;
    if (chosen) basket.add(chosen, -units);
    basket.add((chosen = candidates[place].sku), units);
    mark();
  }

  function mark() {
    tiles.forEach((tile, place) => { tile.ariaPressed = candidates[place].sku === chosen; });
    teach.hidden = !chosen;
  }

  async function learn() {
    if (!chosen || !teach.control.checked) return;
    try {
      await enrol(chosen, [await (await fetch(crop)).blob()]);
    } catch (error) {
      toast(`The order is saved, but not the picture: ${error.message}`, true);
    }
  }

  const picture = (src, caption) => h("figure.tile", {}, h("img", { src, alt: "" }), caption);
  const what = track.crossings.map((crossing) => `${crossing.type} at ${seconds(crossing.t_ms)}`).join(", ");
  const title = `${what || `seen at ${seconds(track.sightings[0].t_ms)}`} (${track.camera})`;
  const maps = track.maps.map((map, index) =>
    picture(path`orders/${order.visit_id}/maps/${number}/${index}`, map.title));
  mark();
  const element = h("div.track", {}, h("div", {}, title, units ? "" : h("small", {}, " · not on the bill")),
    h("div.tiles", {}, picture(crop, "Seen"), maps, tiles), teach);
  return { element, choose, learn, doubt: 1 - (track.identity?.sku ? track.identity.confidence : 0) + (units ? 1 : 0) };
}

export function tracks(order, evidence, basket) {
  const choosers = evidence.tracks.map((track, number) => trackChooser(order, track, number, basket));
  choosers.sort((one, other) => other.doubt - one.doubt);
  let current = 0;
  const move = (step) => {
    current = Math.min(Math.max(current + step, 0), choosers.length - 1);
    choosers.forEach(({ element }, n) => element.classList.toggle("current", n === current));
  };
  move(0);
  const keys = { j: () => move(1), k: () => move(-1) };
  for (let place = 0; place < CANDIDATES_SHOWN; place++) keys[place + 1] = () => choosers[current]?.choose(place);
  return {
    element: choosers.length > 0 && fill(h("div"), choosers.map(({ element }) => element)),
    keys,
    learn: () => Promise.all(choosers.map(({ learn }) => learn())),
  };
}
