// One order: what was seen, what it costs, and what became of it.

import { firstAnswers, mostDoubtful } from "./answers.js";
import { call, get, isAdmin, path } from "./api.js";
import { Decision, Lines } from "./decision.js";
import { useKeys, useLoad, useState } from "./hooks.js";
import { Player } from "./player.js";
import { QUEUES, reopenLast } from "./queue.js";
import { Reaches } from "./reaches.js";
import { items, money, when } from "./text.js";
import { Button, Card, Empty, Heading, holdEnd, html, status, Table, waiting } from "./ui.js";

const PENDING_MS = 1000;

async function load(id) {
  const url = path`orders/${id}`, order = await get(url);
  const [evidence, { changes }, check] = await Promise.all(["evidence", "history", "check"].map((part) => get(`${url}/${part}`)));
  const skus = [...evidence.tracks.flatMap(({ identity }) => identity?.candidates ?? []), ...order.put_in].map(({ sku }) => sku);
  const strangers = [...new Set(skus)].filter((sku) => !Object.hasOwn(evidence.setup.products, sku));
  const others = await Promise.all(strangers.map((sku) => get(path`products/${sku}`).catch(() => ({ sku, name: sku }))));
  const stocked = Object.entries(evidence.setup.products).map(([sku, { name }]) => ({ sku, name }));
  return { order, evidence, changes, check, products: [...others, ...order.items, ...stocked] };
}

function Facts({ order }) {
  const parts = [
    order.kind, order.shadow && "on trial, and never charged", `cabinet ${order.cabinet_id}`, when(order.opened_at),
    order.confidence !== null && `confidence ${Math.floor(100 * order.confidence)}%`,
    order.authorized_amount && `hold ${money(order.authorized_amount, order.currency)}`,
    order.reference && `reference ${order.reference}`, `visit ${order.visit_id}`,
  ];
  return html`<p class="faint">${parts.filter(Boolean).join(" · ")}${order.capture_by && html` · ${holdEnd(order)}`}</p>`;
}

function Footage({ order, evidence, nameOf }) {
  const { footage, erased_by, erased_at } = evidence;
  if (footage === "erased") {
    return html`<${Empty}>${erased_by ? `The footage was erased by ${erased_by}, ${when(erased_at)}.` : "The footage has been erased."}<//>`;
  }
  const trimmed = footage === "trimmed" && html`<p class="faint">This clip was trimmed to its reaches after the order settled.</p>`;
  const isKept = Object.values(evidence.frames).some((frames) => frames.length);
  return html`${isKept ? html`<${Player} key=${footage} visitId=${order.visit_id} ...${{ evidence, nameOf }} />`
    : html`<${Empty}>No footage is stored.<//>`}${trimmed}`;
}

const History = ({ changes }) => changes.length > 0 && html`<${Card} title="History">
  <${Table} headings=${["When", "Who", "What", "Total"]} rows=${changes.map(({ number, at, author, note, order }) => [
    number, when(at), author ?? "System",
    html`${status(order)} ${items(order)}
      ${[...order.reasons.map(({ message }) => message), note].map((text) => text && html`<div class="faint">${text}</div>`)}`,
    money(order.total, order.currency),
  ])} /><//>`;

function Revision({ order, evidence, changes, check, products, queue, refresh }) {
  const [answers, setAnswers] = useState(() => firstAnswers(order, evidence)), [named, setNamed] = useState(products);
  const nameOf = (sku) => named.findLast((one) => one.sku === sku)?.name ?? sku;
  return html`<div class="columns"><div>
      <${Card}><${Reaches} ...${{ order, evidence, answers, setAnswers, nameOf }} start=${mostDoubtful(order, answers)}
        learnName=${(product) => setNamed([...named, product])} /><//>
      <${Card} title="The whole visit"><${Footage} ...${{ order, evidence, nameOf }} /><//>
      <${History} changes=${changes} /></div>
    <aside>${order.reasons.length > 0 && html`<section class="card reasons">
        ${order.reasons.map(({ message }) => html`<p>${message.replace(/"([^"]+)"/g, (_, sku) => `"${nameOf(sku)}"`)}</p>`)}</section>`}
      ${check.imported && html`<section class="card reasons"><p>The imported basket: ${
        Object.entries(check.imported).map(([sku, count]) => `${count} × ${nameOf(sku)}`).join(", ") || "nothing"}</p></section>`}
      <${Card}>${order.test ? html`<${Lines} order=${order} isSure=${!order.reasons.length} nameOf=${nameOf} />`
        : html`<${Decision} ...${{ order, answers, nameOf, queue, refresh }} isAudit=${check.waiting} />`}<//></aside></div>`;
}

export function OrderPage({ id, section }) {
  const [isPending, setPending] = useState(false);
  const loaded = useLoad(() => load(id).then((data) => (setPending(data.order.status === "pending"), data)), [], isPending * PENDING_MS);
  useKeys({ u: reopenLast });
  if (!loaded.data) return waiting(loaded);
  const { order, evidence } = loaded.data, isDecided = order.status !== "pending";
  async function erase() {
    if (!confirm("Erase this visit's footage for good? The order stays.")) return;
    await call("DELETE", path`orders/${id}/evidence`);
    await loaded.refresh();
  }
  return html`<${Heading} title=${html`Order ${status(order)}`}>
      ${isAdmin() && isDecided && evidence.footage !== "erased" && html`<${Button} class="danger" run=${erase}>Erase footage<//>`}<//>
    <${Facts} order=${order} />
    ${isDecided ? html`<${Revision} key=${order.revision} ...${loaded.data} queue=${Object.hasOwn(QUEUES, section) && section} refresh=${loaded.refresh} />`
      : html`<${Card}><${Empty}>This visit is not decided yet.<//><//>`}`;
}
