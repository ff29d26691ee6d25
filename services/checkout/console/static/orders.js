// The list of orders, and the review queue.

import { get, isAdmin, query } from "./api.js";
import {
  address, card, choice, empty, field, form, h, heading, items, link, money, reload, row, status,
  submit, table, when,
} from "./ui.js";

const STATUSES = [["", "Any"], ["settled", "Settled"], ["needs_review", "Review"], ["pending", "Pending"]];
const shortId = (order, section) => link(order.visit_id.slice(0, 8), section, order.visit_id);

function startOfDay(date, daysLater = 0) {
  if (!date) return "";
  const day = new Date(`${date}T00:00`);
  day.setDate(day.getDate() + daysLater);
  return day.toISOString();
}

function firstSteps() {
  if (!isAdmin()) return empty("No orders yet. They appear here when a cabinet's door opens.");
  return empty("No orders yet. First ", link("add a product", "products"), ", then ",
    link("add a cabinet", "cabinets"), " and give its key to its firmware.");
}

export async function ordersPage({ filters }) {
  const { from, to, cursor, ...rest } = filters;
  const wanted = { ...rest, since: startOfDay(from), until: startOfDay(to, 1) };
  const { orders, next } = await get(`/v1/orders${query({ ...wanted, cursor })}`);
  const optional = (label, name, type, placeholder = "") =>
    field(label, name, { type, placeholder, required: false, value: filters[name] ?? "" });
  const search = (values) => {
    history.pushState(null, "", address("orders") + query(values));
    reload();
  };
  const rows = orders.map((order) => [
    shortId(order, "orders"), when(order.opened_at), order.cabinet_id,
    order.kind === "restock" ? "Restock" : items(order), money(order.total, order.currency), status(order),
  ]);
  const nothing = Object.keys(filters).length ? empty("No order matches.") : firstSteps();
  return [
    heading("Orders", h("a.button", { href: `/v1/exports/orders.csv${query(wanted)}` }, "Export CSV")),
    card(null, form("form.row", search,
      optional("Search", "q", "search", "Visit, reference or SKU"), optional("Cabinet", "cabinet_id", "text"),
      choice("Status", "status", STATUSES, filters.status), optional("From", "from", "date"),
      optional("To", "to", "date"), submit("Search"))),
    card(null, rows.length ? table(["Visit", "Opened", "~Cabinet", "~Items", "Total", "Status"], rows) : nothing,
      next && row(h("a.button", { href: address("orders") + query({ ...filters, cursor: next }) }, "Older"))),
  ];
}

export async function reviewPage({ signal }) {
  const { orders, waiting } = await get("/v1/reviews?limit=100");
  const exported = isAdmin() && h("a.button", { href: "/v1/exports/reviewed.zip" }, "Export reviewed visits");
  if (!waiting) return [heading("Review", exported), card(null, empty("Nothing needs a person."))];
  const first = address("review", orders[0].visit_id);
  const onKey = (event) => event.key === "Enter" && event.target === document.body && location.assign(first);
  addEventListener("keydown", onKey, { signal });
  return [
    heading(`Review: ${waiting} waiting`, exported, h("a.button", { href: first }, "Start ", h("kbd", {}, "Enter"))),
    card(null, table(["Visit", "Hold ends", "~Opened", "~Cabinet", "Why"], orders.map((order) => [
      shortId(order, "review"), order.capture_by ? when(order.capture_by) : "No hold",
      when(order.opened_at), order.cabinet_id, order.reasons[0].message,
    ]))),
  ];
}
