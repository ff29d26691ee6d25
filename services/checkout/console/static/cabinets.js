// The fleet at a glance.

import { call, getAll, ONLY_NEW, path } from "./api.js";
import { newCamera } from "./cameras.js";
import { useLoad, useState } from "./hooks.js";
import { store } from "./store.js";
import { address, idFor, when } from "./text.js";
import { badge, Card, Check, Empty, Field, Form, Heading, html, Table, waiting } from "./ui.js";

export const freshKeys = store({}); // by cabinet, until a person has put each away

export function Health({ cabinet }) {
  const { state, last_seen, silent, may_not_sell, camera_faults, faults, temperature_c } = cabinet;
  if (state !== "active") return badge(state === "paused" ? "Paused" : "Retired");
  const badges = [
    !last_seen && badge("Never seen"), silent && badge("Silent", "bad"),
    may_not_sell.length > 0 && badge("May not sell", "bad"), camera_faults.length > 0 && badge("Camera", "warn"),
    faults.door_open && badge("Door open", "bad"),
  ].filter(Boolean);
  return html`<div class="badges">${badges.length ? badges : badge("Well", "good")}
    ${cabinet.shadow && badge("Shadow mode: not charging", "warn")}
    ${temperature_c !== null && badge(`${temperature_c} °C`)}</div>
    ${[...may_not_sell, ...camera_faults].map((fault) => html`<div><small>${fault}</small></div>`)}`;
}

async function add({ name }) {
  const id = idFor(name, "cabinet");
  const { api_key } = await call("PUT", path`cabinets/${id}`, { skus: [], cameras: { top: newCamera() } }, ONLY_NEW);
  freshKeys.set({ ...freshKeys.value, [id]: api_key });
  await call("PATCH", path`cabinets/${id}`, { name: name.trim() });
  location.assign(address("cabinets", id));
}

export function CabinetsPage() {
  const loaded = useLoad(() => getAll("cabinets", "id")), [showsAll, setShowsAll] = useState(false);
  if (!loaded.data) return waiting(loaded);
  const rows = loaded.data.filter(({ state }) => showsAll || state !== "retired").map((cabinet) => [
    cabinet.id, html`<a href=${address("cabinets", cabinet.id)}>${cabinet.name}</a>`, html`<${Health} cabinet=${cabinet} />`,
    cabinet.last_seen && when(cabinet.last_seen), cabinet.skus, cabinet.refill,
  ]);
  return html`<${Heading} title="Cabinets">${loaded.data.some(({ state }) => state === "retired") &&
      html`<${Check} label="Show retired ones" onChange=${({ target }) => setShowsAll(target.checked)} />`}<//>
    <${Card} title="Add a cabinet"><${Form} run=${add} submit="Add cabinet">
      <${Field} label="Cabinet name" name="name" placeholder="Lobby 1" maxlength="100" /><//><//>
    <${Card}>${rows.length ? html`<${Table} headings=${["Cabinet", "Health", "~Last seen", "~Products", "To refill"]} rows=${rows} />`
      : html`<${Empty}>No cabinets yet. Add one above; you will get the key for its firmware.<//>`}<//>`;
}
