import { call, path } from "./api.js";
import { button, field, fill, form, h, reload, row, submit } from "./ui.js";

export const passwordField = (label) =>
  field(label, "password", { type: "password", minLength: 10, autocomplete: "new-password" });

async function signIn({ name, password }) {
  await call("POST", "/v1/login", { name: name.trim(), password });
  reload();
}

async function createAdmin({ key, name, password }) {
  const asOperator = { Authorization: `Bearer ${key.trim()}` };
  await call("PUT", path`users/${name.trim()}`, { role: "admin", password }, asOperator);
  await signIn({ name, password });
}

export function loginPage() {
  const name = () => field("Name", "name", { autocomplete: "username", autocapitalize: "none" });
  const firstTime = () => fill(page, form("form", createAdmin,
    h("h1", {}, "Create an admin"),
    h("p.faint", {}, "The operator key is CABINET_OPERATOR_KEY, or the file operator.key in the data ",
      "folder. This also resets an admin's forgotten password."),
    field("Operator key", "key", { type: "password", autocomplete: "off" }),
    name(), passwordField("Password (10 or more characters)"),
    row(submit("Create and sign in"), button("Back", reload))));
  const page = h("section.card.narrow", {}, form("form", signIn,
    h("h1", {}, "Sign in to Cabinet"),
    name(), field("Password", "password", { type: "password", autocomplete: "current-password" }),
    row(submit("Sign in"), button("First time here?", firstTime))));
  return page;
}
