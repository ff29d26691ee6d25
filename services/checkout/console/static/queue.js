// The queues of reviews and of audits. An order that a person skips stays skipped for them, in this browser.

import { get, isAdmin, user } from "./api.js";
import { useKeys, useLoad } from "./hooks.js";
import { address, items, when } from "./text.js";
import { badge, Card, Empty, Heading, holdEnd, html, Table, waiting } from "./ui.js";

const LISTED = 500, REFRESH_MS = 5000;
export const QUEUES = { review: { title: "Review", shown: LISTED }, audit: { title: "Audit", shown: 5 } };
export const lastDecided = { id: null, at: 0 };
export const reopenLast = () => lastDecided.id && location.assign(address("orders", lastDecided.id));

async function loadQueue(section, skipping) {
  const queue = await get(`/v1/${section}s?limit=${LISTED}`), key = `${section}s skipped by ${user.value.name}`;
  const marked = [...JSON.parse(localStorage.getItem(key) ?? "[]"), skipping];
  const skipped = queue.orders.map((order) => order.visit_id).filter((id) => marked.includes(id));
  localStorage.setItem(key, JSON.stringify(skipped));
  return { ...queue, skipped, next: queue.orders.find((order) => !skipped.includes(order.visit_id))?.visit_id };
}

export async function goToNext(section, skipping) {
  const { next } = await loadQueue(section, skipping);
  location.assign(next ? address(section, next) : address(section));
}

export function Queue({ section }) {
  const loaded = useLoad(() => loadQueue(section), [], REFRESH_MS), next = loaded.data?.next;
  useKeys({ Enter: next && (() => location.assign(address(section, next))), u: reopenLast });
  if (!loaded.data) return waiting(loaded);
  const { orders, skipped, waiting: count } = loaded.data, { title, shown } = QUEUES[section];
  const rows = orders.slice(0, shown).map((order) => [
    order.visit_id,
    html`<a href=${address(section, order.visit_id)}>${order.visit_id.slice(0, 8)}</a>
      ${skipped.includes(order.visit_id) && html` ${badge("Skipped")}`}`,
    holdEnd(order), when(order.opened_at), order.cabinet_id, order.reasons[0]?.message ?? (items(order) || "Nothing"),
  ]);
  return html`<${Heading} title=${count ? `${title}: ${count} waiting` : title}>
      ${isAdmin() && html`<a class="button" href="/v1/exports/reviewed.zip">Export reviewed visits</a>`}
      ${next && html`<a class="button" href=${address(section, next)}>Start <kbd>Enter</kbd></a>`}<//>
    <${Card}>${count ? html`<${Table} headings=${["Visit", "Hold", "~Opened", "~Cabinet", "What"]} rows=${rows} />`
      : html`<${Empty}>Nothing needs a person.<//>`}<//>`;
}
