// The list of orders, and what they add up to.

import { get, getAll, isAdmin, query } from "./api.js";
import { useLoad, useState } from "./hooks.js";
import { address, items, money, REASONS, when } from "./text.js";
import { Card, Choice, Empty, Field, Form, Heading, html, status, Table, waiting } from "./ui.js";

const STATUSES = { settled: "Settled", needs_review: "Review", pending: "Pending" };
const KINDS = { sale: "Sale", restock: "Restock", tray: "Tray" };

function startOfDay(date, daysLater = 0) {
  const day = new Date(`${date}T00:00`);
  day.setDate(day.getDate() + daysLater);
  return Number.isNaN(+day) ? "" : day.toISOString();
}

const asFilters = ({ from, to, cursor, ...rest }) => ({ ...rest, since: startOfDay(from), until: startOfDay(to, 1) });

function Totals({ filters }) {
  const { data, error } = useLoad(() => get(`/v1/totals${query(asFilters(filters))}`));
  const counts = Object.entries(data?.orders ?? {}).map(([name, count]) => `${count} ${STATUSES[name].toLowerCase()}`);
  const sums = Object.entries(data?.charged ?? {}).map(([currency, sum]) => `${money(sum, currency)} charged`);
  return html`<p>${error?.message ?? [...counts, ...sums].join(" · ")}</p>`;
}

function FirstSteps() {
  if (!isAdmin()) return "No orders yet. They appear here when a cabinet's door opens.";
  return html`No orders yet. First <a href=${address("products")}>add a product</a>,
    ${" "}then <a href=${address("cabinets")}>add a cabinet</a> and give its key to its firmware.`;
}

export function OrdersPage({ filters }) {
  const { cursor, ...searched } = filters, [typed, setTyped] = useState(searched);
  const loaded = useLoad(() => get(`/v1/orders${query({ ...asFilters(filters), cursor })}`));
  const { data: cabinets = [] } = useLoad(() => getAll("cabinets", "id"));
  if (!loaded.data) return waiting(loaded);
  const { orders, next } = loaded.data, names = Object.fromEntries(cabinets.map(({ id, name }) => [id, name]));
  const bound = (name) => ({ value: typed[name] ?? "", onInput: ({ target }) => setTyped({ ...typed, [name]: target.value }) });
  const choice = (label, name, options) =>
    html`<${Choice} label=${label} options=${[["", "Any"], ...Object.entries(options)]} ...${bound(name)} />`;
  const search = () => { location.assign(address("orders") + query(typed)); return loaded.refresh(); };
  const rows = orders.map((order) => [
    order.visit_id, html`<a href=${address("orders", order.visit_id)}>${order.visit_id.slice(0, 8)}</a>`,
    when(order.opened_at), names[order.cabinet_id] ?? order.cabinet_id,
    order.kind === "restock" ? "Restock" : items(order), money(order.total, order.currency), status(order),
  ]);
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone, isFiltered = Object.keys(searched).length > 0;
  return html`<${Heading} title="Orders">
      <a class="button" href=${`/v1/exports/orders.csv${query({ ...asFilters(typed), timezone })}`}>Export CSV</a><//>
    <${Card}><${Form} run=${search} submit="Search">
      <${Field} label="Search" type="search" required=${false} placeholder="Visit, reference or SKU" ...${bound("q")} />
      ${choice("Cabinet", "cabinet_id", names)}${choice("Status", "status", STATUSES)}
      ${choice("Kind", "kind", KINDS)}${choice("Held for", "reason", REASONS)}
      <${Field} label="From" type="date" required=${false} ...${bound("from")} />
      <${Field} label="To" type="date" required=${false} ...${bound("to")} /><//><//>
    <${Card}>${isFiltered && html`<${Totals} filters=${filters} />`}
      ${rows.length ? html`<${Table} headings=${["Visit", "Opened", "~Cabinet", "~Items", "Total", "Status"]} rows=${rows} />`
        : html`<${Empty}>${isFiltered ? "No order matches." : html`<${FirstSteps} />`}<//>`}
      ${next && html`<div class="row"><a class="button" href=${address("orders") + query({ ...filters, cursor: next })}>Older</a></div>`}<//>`;
}
