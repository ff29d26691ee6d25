// One cabinet: its name, state and key, and copying its set-up.

import { call, changeCabinet, get, getAll, path, query } from "./api.js";
import { freshKeys, Health } from "./cabinets.js";
import { Cameras } from "./cameras.js";
import { toast, useLoad, useState } from "./hooks.js";
import { Range } from "./range.js";
import { address } from "./text.js";
import { Button, Card, Check, Field, Form, Heading, html, waiting } from "./ui.js";

const NAMED_IN_QUESTION = 10;

function Copy({ id, others, hasDrafts }) {
  const [chosen, setChosen] = useState([]);
  async function copy({ cameras, skus }) {
    if (!chosen.length) throw new Error("Tick the cabinets to copy to.");
    if (!cameras && !skus) throw new Error("Tick what to copy.");
    if (cameras && hasDrafts) throw new Error("A camera has unsaved changes. Save or discard them first.");
    const names = others.filter((one) => chosen.includes(one.id)).map(({ name }) => name);
    const rest = names.length > NAMED_IN_QUESTION ? ` and ${names.length - NAMED_IN_QUESTION} more` : "";
    const what = [cameras && "cameras", skus && "range"].filter(Boolean).join(" and ");
    if (!confirm(`Replace the ${what} of ${names.slice(0, NAMED_IN_QUESTION).join(", ")}${rest}?`)) return;
    await call("POST", path`cabinets/${id}/copy`, { to: chosen, cameras: !!cameras, skus: !!skus });
    toast(`Copied to ${chosen.length} cabinets.`);
  }
  return others.length > 0 && html`<${Card} title="Copy to other cabinets"><${Form} run=${copy} submit="Copy">
    <div class="list">${others.map((one) => html`<${Check} key=${one.id} label=${one.name} checked=${chosen.includes(one.id)}
      onChange=${({ target }) => setChosen(target.checked ? [...chosen, one.id] : chosen.filter((other) => other !== one.id))} />`)}</div>
    <${Button} run=${() => setChosen(others.map((one) => one.id))}>Select all<//>
    <${Check} label="Cameras and regions" name="cameras" /><${Check} label="Range" name="skus" /><//><//>`;
}

export function CabinetPage({ id }) {
  const loaded = useLoad(() => Promise.all([get(path`cabinets/${id}`), get(path`cabinets/${id}/stock`), getAll("cabinets", "id")]));
  const [drafts, setDrafts] = useState({}), { [id]: key, ...otherKeys } = freshKeys.use();
  if (!loaded.data) return waiting(loaded);
  const [cabinet, { stock }, cabinets] = loaded.data, summary = cabinets.find((one) => one.id === id);
  const saved = () => loaded.refresh().then(() => toast("Saved."));
  const change = (edit) => changeCabinet(id, edit).then(saved);
  const patch = (fields) => call("PATCH", path`cabinets/${id}`, fields).then(saved);
  const retire = () => confirm(`Retire "${summary.name}"? It stops selling. Its orders stay.`) && patch({ state: "retired" });
  const toggleShadow = () => confirm(`From its next visit on, ${summary.shadow ? "send" : "stop sending"} this cabinet's orders to the payment system?`)
    && patch({ shadow: !summary.shadow });
  async function replaceKey() {
    if (!confirm("The cabinet stops working until its firmware has the new key. Replace it?")) return;
    freshKeys.set({ ...otherKeys, [id]: (await call("POST", path`cabinets/${id}/key`)).api_key });
  }
  return html`<${Heading} title=${summary.name}>
      <a class="button" href=${address("orders") + query({ cabinet_id: id })}>Orders</a>
      ${summary.state === "active" ? html`<${Button} run=${() => patch({ state: "paused" })}>Pause<//>`
        : html`<${Button} run=${() => patch({ state: "active" })}>Resume<//>`}
      <${Button} run=${toggleShadow}>${summary.shadow ? "Start charging" : "Shadow mode"}<//>
      ${summary.state !== "retired" && html`<${Button} class="danger" run=${retire}>Retire<//>`}<//>
    ${key && html`<section class="card reasons"><p>Give this key to the cabinet's firmware. It is not shown again.</p>
      <div class="row"><code class="grow">${key}</code><${Button} run=${() => freshKeys.set(otherKeys)}>I have saved it<//></div></section>`}
    <${Card}><${Health} cabinet=${summary} /><p class="faint">Its firmware calls it <code>${id}</code>.
      ${summary.candidate && html` Its visits are decided by the candidate <code>${summary.candidate}</code>.`}</p>
      <${Form} run=${({ name }) => patch({ name: name.trim() })}><${Field} label="Name" name="name" defaultValue=${summary.name} />
        <button>Rename</button><${Button} run=${replaceKey}>Replace key<//><//>
      <${Form} run=${({ warmest }) => patch({ warmest_c: warmest.trim() ? +warmest : null })}>
        <${Field} label="Warmest that is safe, in °C" name="warmest" type="number" step="0.5" required=${false}
          placeholder="As the fleet" defaultValue=${summary.warmest_c} /><button>Set limit</button>
        ${summary.faults.warm && html`<${Button} class="primary" run=${() => patch({ goods_checked: true })}>Goods checked<//>`}<//><//>
    <${Range} ...${{ id, stock, change, saved }} />
    <${Cameras} ...${{ id, change, drafts, setDrafts }} cameras=${cabinet.cameras} />
    <${Copy} id=${id} hasDrafts=${Object.values(drafts).some(Boolean)}
      others=${cabinets.filter((one) => one.id !== id && one.state !== "retired")} />`;
}
