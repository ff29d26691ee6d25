// One order: what was seen, what it costs, and a person's decision.

import { call, get, isAdmin, path } from "./api.js";
import { basket } from "./basket.js";
import { player } from "./player.js";
import { tracks } from "./tracks.js";
import {
  action, address, button, card, h, heading, items, money, reload, row, status, table, toast, when,
} from "./ui.js";

function history(changes) {
  return changes.length > 0 && card("History", table(["When", "Who", "What", "Total"], changes.map((change) => [
    when(change.at), change.author ?? "System",
    [status(change.order), " ", items(change.order), change.note && h("div.faint", {}, change.note)],
    money(change.order.total, change.order.currency),
  ])));
}

function facts(order) {
  const hold = order.authorized_amount && `hold ${money(order.authorized_amount, order.currency)}`;
  const sure = order.confidence !== null && `confidence ${Math.floor(100 * order.confidence)}%`;
  const parts = [
    order.kind, `cabinet ${order.cabinet_id}`, when(order.opened_at), sure, hold,
    order.capture_by && `hold ends ${when(order.capture_by)}`, order.reference && `reference ${order.reference}`,
    `visit ${order.visit_id}`,
  ];
  return h("p.faint", {}, parts.filter(Boolean).join(" · "));
}

async function goToNext(order) {
  const waiting = (await get("/v1/reviews?limit=500")).orders.map((one) => one.visit_id);
  const next = waiting[(waiting.indexOf(order.visit_id) + 1) % waiting.length];
  location.assign(next && next !== order.visit_id ? address("review", next) : address("review"));
}

function listenTo(keys, signal) {
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=checkbox], [type=range]), select");
    if (event.key === "Escape") event.target.blur();
    // A key held down must not run through the queue, deciding orders that nobody has seen.
    const held = event.repeat && !event.key.startsWith("Arrow");
    if (typing || held || event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  }, { signal });
}

export async function orderPage({ id, section, signal }) {
  const url = path`orders/${id}`;
  const order = await get(url);
  const [evidence, { changes }] = await Promise.all([get(`${url}/evidence`), get(`${url}/history`)]);
  if (order.status === "pending") get(`${url}?wait=25`).then(() => signal.aborted || reload());
  const lines = basket(order, evidence.setup);
  const film = player(order, evidence, signal), seen = tracks(order, evidence, lines);
  const note = h("input.grow", { placeholder: "Note (optional)", ariaLabel: "Note", maxLength: 200 });
  const isReview = order.status === "needs_review";

  async function decide(isVoid) {
    if (!isReview && !confirm(`${isVoid ? "Void" : "Correct"} this settled order? The payment system will be told.`)) return;
    const resolution = { revision: order.revision, ...lines.lines(), void: isVoid, note: note.value || null };
    const decided = await call("POST", `${url}/resolution`, resolution).catch((error) => {
      if (error.status === 409) reload();
      throw error;
    });
    toast(isVoid ? "Voided." : `Settled for ${money(decided.total, decided.currency)}.`);
    await seen.learn();
    await (section === "review" ? goToNext(order) : reload());
  }

  async function erase() {
    if (!confirm("Erase this visit's footage for good? The order stays.")) return;
    await call("DELETE", `${url}/evidence`);
    reload();
  }

  const keyed = (label, key, work, style) => button([label, " ", h("kbd", {}, key)], work, style);
  const settle = keyed(isReview ? "Confirm" : "Correct", "c", () => decide(false), ".primary");
  const cancel = keyed("Void", "v", () => decide(true), ".danger");
  const skip = section === "review" && keyed("Skip", "n", () => goToNext(order));
  const isOpen = order.status !== "pending" && !order.test;
  const decisions = { c: () => settle.click(), v: () => cancel.click(), a: lines.focus, n: action(() => goToNext(order)) };
  listenTo({ ...film.keys, ...seen.keys, ...(isOpen ? decisions : {}) }, signal);
  const mayErase = isAdmin() && evidence.footage !== "erased" && order.status !== "pending";
  return [
    heading(["Order ", status(order)], mayErase && button("Erase footage", erase, ".danger")),
    facts(order),
    order.reasons.length > 0 && h("section.card.reasons", {}, order.reasons.map((one) => h("p", {}, one.message))),
    h("div.columns", {},
      h("div", {}, card(null, film.element)),
      h("div", {},
        seen.element && card(null, seen.element),
        card(null, lines.element, isOpen && row(note),
          row(h("span.grow", {}, lines.total), isOpen && [settle, cancel, skip])))),
    history(changes),
    h("p.faint.wide", {}, "Keys: 1-3 choose a product, j and k move between pictures, a adds a product, ",
      "space plays, ← and → step."),
  ];
}
