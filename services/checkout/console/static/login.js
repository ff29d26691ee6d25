import { call, get, path, user } from "./api.js";
import { useState } from "./hooks.js";
import { Button, Field, Form, html } from "./ui.js";

export const NewPassword = (props) =>
  html`<${Field} name="password" type="password" minlength="10" autocomplete="new-password" ...${props} />`;

async function signIn({ name, password }) {
  await call("POST", "/v1/login", { name, password });
  user.set(await get("/v1/login"));
}

async function createAdmin({ key, name, password }) {
  const asOperator = { Authorization: `Bearer ${key.trim()}` };
  await call("PUT", path`users/${name}`, { role: "admin", password }, asOperator);
  await signIn({ name, password });
}

export function LoginPage() {
  const [isFirst, setFirst] = useState(false);
  const name = html`<${Field} label="Name" name="name" autocomplete="username" autocapitalize="none" />`;
  return html`<section class="card narrow">${isFirst
    ? html`<${Form} key="first" class="" run=${createAdmin}><h1>Create an admin</h1>
        <p class="faint">The operator key is CABINET_OPERATOR_KEY, or the file operator.key in the data folder.
          ${" "}This also resets an admin's forgotten password.</p>
        <${Field} label="Operator key" name="key" type="password" autocomplete="off" />
        ${name}<${NewPassword} label="Password (10 or more characters)" />
        <div class="row"><button class="primary">Create and sign in</button>
          <${Button} run=${() => setFirst(false)}>Back<//></div><//>`
    : html`<${Form} key="usual" class="" run=${signIn}><h1>Sign in to Cabinet</h1>
        ${name}<${Field} label="Password" name="password" type="password" autocomplete="current-password" />
        <div class="row"><button class="primary">Sign in</button>
          <${Button} run=${() => setFirst(true)}>First time here?<//></div><//>`}
  </section>`;
}
