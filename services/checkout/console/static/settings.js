// The payment system's webhooks, and the people who may sign in.

import { call, get, ONLY_NEW, path, query } from "./api.js";
import { toast, useAction, useLoad } from "./hooks.js";
import { NewPassword } from "./login.js";
import { address, idFor, when } from "./text.js";
import { badge, Button, Card, Choice, Empty, Field, Form, Heading, html, Table, waiting } from "./ui.js";

const TONES = { failed: "bad", waiting: "warn", delivered: "good" };
const ROLES = [["reviewer", "Reviewer"], ["admin", "Admin"]];
const DELIVERIES_MS = 3000, LISTED = 15;

const Removal = ({ what, url, saved }) =>
  html`<${Button} class="danger" run=${() => confirm(`Remove ${what}?`) && call("DELETE", url).then(saved)}>Remove<//>`;

function Webhook({ name, url, secret, saved }) {
  const base = path`webhooks/${name}`;
  const { data = [], refresh } = useLoad(() => Promise.all(Object.keys(TONES).map((status) =>
    get(`${base}/deliveries${query({ status, limit: LISTED })}`))), [], DELIVERIES_MS);
  const resend = (label, change) =>
    html`<${Button} run=${() => call("POST", `${base}/resend`, { change }).then(refresh)}>${label}<//>`;
  // One may be listed twice, if its status changed between two of the calls.
  const deliveries = new Map(data.flatMap((list) => list.deliveries).map((one) => [one.change, one]));
  const rows = [...deliveries.values()].map((one) => [
    one.change, when(one.at), html`<a href=${address("orders", one.visit_id)}>${one.type}</a>`, badge(one.status, TONES[one.status]),
    one.error ? `${one.attempts} tries; ${one.error}` : "", resend("Resend", one.change),
  ]);
  return html`<${Card} title=${`Webhook "${name}"`}>
    <${Form} run=${(fields) => call("PUT", base, fields).then(saved)}>
      <${Field} label=${`Address of ${name}`} name="url" type="url" size="40" defaultValue=${url} /><button>Change address</button>
      ${resend("Resend all undelivered", null)}<${Removal} what=${`the webhook "${name}"`} url=${base} saved=${saved} /><//>
    <details><summary>Signing secret</summary><code>${secret}</code></details>
    ${rows.length ? html`<${Table} headings=${["~When", "Event", "Status", "Error", ""]} rows=${rows} />`
      : html`<${Empty}>Nothing has been sent yet.<//>`}<//>`;
}

function Role({ name, role, saved }) {
  const change = useAction(({ target }) => call("PUT", path`users/${name}`, { role: target.value }).then(saved, (error) => {
    target.value = role;
    throw error;
  }));
  return html`<${Choice} aria-label=${`Role of ${name}`} options=${ROLES} value=${role} onChange=${change} />`;
}

export function SettingsPage() {
  const loaded = useLoad(() => Promise.all([get("/v1/webhooks"), get("/v1/users")]));
  if (!loaded.data) return waiting(loaded);
  const [{ webhooks }, { users }] = loaded.data;
  const saved = () => loaded.refresh().then(() => toast("Saved."));
  const put = (url, body, form, headers) => call("PUT", url, body, headers).then(() => { form.reset(); return saved(); });
  return html`<${Heading} title="Settings" />
    <${Card} title="Tell your payment system">
      <p class="faint">Every settled, review and corrected order is posted to each of these addresses.</p>
      <${Form} submit="Add webhook" run=${({ name, url }, form) => put(path`webhooks/${idFor(name, "webhook")}`, { url }, form, ONLY_NEW)}>
        <${Field} label="Webhook name" name="name" defaultValue=${webhooks.length ? "" : "payments"} />
        <${Field} label="Address" name="url" type="url" size="40" placeholder="https://" /><//><//>
    ${webhooks.map((webhook) => html`<${Webhook} key=${webhook.name} ...${webhook} saved=${saved} />`)}
    <${Card} title="People"><p class="faint">Reviewers see and decide orders; admins do everything.</p>
      <${Table} headings=${["Name", "Role", ""]} rows=${users.map(({ name, role }) => [name, name,
        html`<${Role} ...${{ name, role, saved }} />`, html`<${Removal} what=${name} url=${path`users/${name}`} saved=${saved} />`])} />
      <${Form} submit="Add person" run=${({ name, ...account }, form) => put(path`users/${name}`, account, form, ONLY_NEW)}>
        <${Field} label="New person's name" name="name" autocomplete="off" /><${Choice} label="Role" name="role" options=${ROLES} />
        <${NewPassword} label="Their password" /><//>
      <${Form} run=${({ name, password }, form) => put(path`users/${name}`, { password }, form)}>
        <${Choice} label="Whose password" name="name" required options=${[["", "—"], ...users.map(({ name }) => [name, name])]} />
        <${NewPassword} label="New password" /><button>Change password</button><//><//>`;
}
