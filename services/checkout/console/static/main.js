// Chooses the page from the address.

import { call, get, isAdmin, user } from "./api.js";
import { AuditPage } from "./audit.js";
import { CabinetPage } from "./cabinet.js";
import { CabinetsPage } from "./cabinets.js";
import { notice, useEffect, useLoad } from "./hooks.js";
import { LoginPage } from "./login.js";
import { OrderPage } from "./order.js";
import { OrdersPage } from "./orders.js";
import { ProductPage, ProductsPage } from "./products.js";
import { Queue } from "./queue.js";
import { SettingsPage } from "./settings.js";
import { store } from "./store.js";
import { address } from "./text.js";
import { Button, html } from "./ui.js";
import { render } from "./vendor/preact.js";

const SECTIONS = {
  orders: { title: "Orders", list: OrdersPage, one: OrderPage },
  review: { title: "Review", list: Queue, one: OrderPage },
  audit: { title: "Audit", list: AuditPage, one: OrderPage },
  products: { title: "Products", list: ProductsPage, one: ProductPage, adminOnly: true },
  cabinets: { title: "Cabinets", list: CabinetsPage, one: CabinetPage, adminOnly: true },
  settings: { title: "Settings", list: SettingsPage, adminOnly: true },
};
const BACKLOG_MS = 30000;
const hash = store(location.hash);

function Menu({ current }) {
  const { data } = useLoad(async () => isAdmin() && get("/v1/webhooks"), [current], BACKLOG_MS);
  const stuck = Object.values(data?.backlog ?? {}).reduce((sum, count) => sum + count, 0);
  const open = Object.entries(SECTIONS).filter(([, section]) => isAdmin() || !section.adminOnly);
  return html`<header><strong>Cabinet</strong>
    <nav>${open.map(([name, { title }]) =>
      html`<a href=${address(name)} aria-current=${name === current ? "page" : null}>${title}</a>`)}</nav>
    ${stuck > 0 && html`<a class="badge bad" href=${address("settings")}>${stuck} webhooks undelivered</a>`}
    <div class="row"><small>${user.value?.name}</small>
      <${Button} run=${() => call("DELETE", "/v1/login").then(() => location.reload())}>Sign out<//></div>
  </header>`;
}

function Notice() {
  const shown = notice.use();
  return html`<div id="toast" role="status" class=${shown?.isError ? "bad" : ""}>${shown?.message}</div>`;
}

function Console() {
  const person = user.use(), [route, search] = hash.use().slice(2).split("?");
  const [section, id] = route.split("/");
  const name = Object.hasOwn(SECTIONS, section) ? section : "orders";
  const Page = (id && SECTIONS[name].one) || SECTIONS[name].list;
  useEffect(() => { document.title = `${SECTIONS[name].title} · Cabinet`; }, [name]);
  // When a login ends the page is only hidden, so that nothing typed into it is lost.
  return html`${person === null && html`<main><${LoginPage} /></main>`}
    <div hidden=${!person}><${Menu} current=${name} /><main>
      <${Page} key=${hash.value} id=${id && decodeURIComponent(id)} section=${name}
        filters=${Object.fromEntries(new URLSearchParams(search))} />
    </main></div><${Notice} />`;
}

addEventListener("hashchange", () => hash.set(location.hash));
user.set(await get("/v1/login").catch(() => null));
render(html`<${Console} />`, document.querySelector("#console"));
