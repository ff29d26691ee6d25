// What a cabinet sells: its stock, its own prices, and how well each product will be recognised.

import { call, get, getAll, path } from "./api.js";
import { useLoad, useState } from "./hooks.js";
import { Readiness } from "./onboarding.js";
import { address, decimal, matches, when } from "./text.js";
import { badge, Button, Card, Cell, Choice, Empty, Form, html, Search, Table } from "./ui.js";

function Discrepancy({ id, slot: { sku, off_by } }) {
  const [orders, setOrders] = useState(null);
  const load = async () => orders ?? setOrders((await get(path`cabinets/${id}/stock/${sku}/suspects`)).orders);
  return html`<details onToggle=${load}><summary><small>${Math.abs(off_by)} ${off_by < 0 ? "missing" : "too many"}</small></summary>
    ${orders?.map(({ visit_id, opened_at }) => html`<div><a href=${address("orders", visit_id)}>${when(opened_at)}</a></div>`)}
    ${orders?.length === 0 && html`<small>No visit can explain it.</small>`}</details>`;
}

export function Range({ id, stock, change, saved }) {
  const [typed, setTyped] = useState(""), [ticked, setTicked] = useState([]), [report, setReport] = useState(null);
  const { data: products = [] } = useLoad(() => getAll("products", "sku"));
  const fits = ({ sku, name }) => matches(typed, sku, name ?? ""), sold = new Set(stock.map(({ sku }) => sku));
  const shown = stock.filter(fits), others = products.filter((one) => !sold.has(one.sku) && fits(one));
  const leaving = shown.map(({ sku }) => sku).filter((sku) => ticked.includes(sku));
  const sell = (skus) => change((now) => now.skus.push(...skus));
  async function remove() {
    if (!confirm(`Take ${leaving.length} products out of this cabinet's range?`)) return;
    await change((now) => { now.skus = now.skus.filter((sku) => !leaving.includes(sku)); });
    setTicked([]);
  }
  const cell = (slot, label, value, fields, placeholder) => html`<${Cell} value=${value} placeholder=${placeholder}
    aria-label=${`${label} of ${slot.sku}`} save=${(text) => call("PATCH", path`cabinets/${id}/stock/${slot.sku}`, fields(text || null)).then(saved)} />`;
  const rows = shown.map((slot) => [
    slot.sku,
    html`<input type="checkbox" aria-label=${`Tick ${slot.sku}`} checked=${ticked.includes(slot.sku)}
      onChange=${({ target }) => setTicked(target.checked ? [...ticked, slot.sku] : ticked.filter((sku) => sku !== slot.sku))} />`,
    slot.name ? html`<a href=${address("products", slot.sku)}>${slot.name}</a>` : html`${slot.sku} ${badge("No price", "warn")}`, slot.sku,
    html`${cell(slot, "quantity", slot.quantity, (quantity) => ({ quantity }))}
      ${!!slot.off_by && html`<${Discrepancy} key=${slot.off_by} id=${id} slot=${slot} />`}`,
    cell(slot, "target", slot.target, (target) => ({ target })), slot.refill,
    html`${cell(slot, "price", slot.own_price ? slot.price : "", (price) => ({ price: price && decimal(price), currency: slot.currency }),
      slot.own_price ? "" : slot.price)} <small>${slot.currency}</small>`,
  ]);
  const nothing = typed ? "None in its range matches." : products.length ? "It sells nothing yet. Add products below."
    : html`<a href=${address("products")}>Add a product</a> first.`;
  return html`<${Card} title="Range and stock">
    <div class="row"><${Search} label="Find by name or SKU" value=${typed} set=${setTyped} />
      <${Button} run=${() => setTicked(shown.map(({ sku }) => sku))}>Tick all shown<//>
      <${Button} class="danger" disabled=${!leaving.length} run=${remove}>Remove ticked<//>
      <${Button} run=${async () => setReport(await getAll("gallery", "sku", { cabinet_id: id }))}>Check readiness<//></div>
    ${report && html`<${Readiness} report=${report} />`}
    ${rows.length ? html`<${Table} headings=${["", "Product", "~SKU", "In stock", "Fill to", "Refill", "Price here"]} rows=${rows} />`
      : html`<${Empty}>${nothing}<//>`}
    ${others.length > 0 && html`<${Form} run=${({ sku }) => sell([sku])}>
      <${Choice} label="Product" name="sku" options=${others.map(({ sku, name }) => [sku, `${name} (${sku})`])} />
      <button class="primary">Add to range</button>
      <${Button} run=${() => sell(others.map(({ sku }) => sku))}>Add all ${others.length}<//><//>`}<//>`;
}
