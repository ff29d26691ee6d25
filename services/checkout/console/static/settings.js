// The payment system's webhooks, and the people who may sign in.

import { call, get, path, query } from "./api.js";
import { passwordField } from "./login.js";
import {
  badge, button, card, choice, empty, field, form, h, heading, link, reload, row, submit, table, toast, when,
} from "./ui.js";

const TONES = { delivered: "good", waiting: "warn", failed: "bad" };
const saved = () => { toast("Saved."); reload(); };
const removal = (what, url) =>
  button("Remove", () => confirm(`Remove ${what}?`) && call("DELETE", url).then(reload), ".danger");

async function webhookCard({ name, url, secret }) {
  const base = path`webhooks/${name}`;
  const lists = Object.keys(TONES).reverse().map((status) => get(`${base}/deliveries${query({ status, limit: 15 })}`));
  const deliveries = (await Promise.all(lists)).flatMap((list) => list.deliveries);
  const resend = (label, change) => button(label, () => call("POST", `${base}/resend`, { change }).then(saved));
  const rows = deliveries.map((one) => [
    when(one.at), link(one.type, "orders", one.visit_id), badge(one.status, TONES[one.status]),
    one.error ? `${one.attempts} tries; ${one.error}` : "", resend("Resend", one.change),
  ]);
  return card(`Webhook "${name}"`,
    row(h("span.grow", {}, url), resend("Resend all undelivered", null), removal(`the webhook "${name}"`, base)),
    h("details", {}, h("summary", {}, "Signing secret"), h("code", {}, secret)),
    rows.length ? table(["~When", "Event", "Status", "Error", ""], rows) : empty("Nothing has been sent yet."));
}

export async function settingsPage() {
  const [{ webhooks }, { users }] = await Promise.all([get("/v1/webhooks"), get("/v1/users")]);
  const saveWebhook = ({ name, url }) => call("PUT", path`webhooks/${name.trim()}`, { url }).then(saved);
  const saveUser = ({ name, ...account }) => call("PUT", path`users/${name.trim()}`, account).then(saved);
  return [
    heading("Settings"),
    card("Tell your payment system",
      h("p.faint", {}, "Every settled, review and corrected order is posted to this address. Use a name again to change its address."),
      form("form.row", saveWebhook, field("Webhook name", "name", { value: "payments" }),
        field("Address", "url", { type: "url", size: 40, placeholder: "https://" }), submit("Save webhook"))),
    await Promise.all(webhooks.map(webhookCard)),
    card("People",
      table(["Name", "Role", ""], users.map(({ name, role }) => [name, role, removal(name, path`users/${name}`)])),
      h("p.faint", {}, "Reviewers see and decide orders; admins do everything. Use a name again to change its role and password."),
      form("form.row", saveUser, field("Name", "name", { autocomplete: "off" }),
        choice("Role", "role", [["reviewer", "Reviewer"], ["admin", "Admin"]]), passwordField("Password"), submit("Save person"))),
  ];
}
