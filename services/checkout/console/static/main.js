// Chooses the page from the address. A page is a function that returns its content.

import { call, get, isAdmin, session } from "./api.js";
import { cabinetPage, cabinetsPage } from "./cabinets.js";
import { loginPage } from "./login.js";
import { orderPage } from "./order.js";
import { ordersPage, reviewPage } from "./orders.js";
import { productPage, productsPage } from "./products.js";
import { settingsPage } from "./settings.js";
import { address, button, card, empty, fill, h, reload, row } from "./ui.js";

const SECTIONS = {
  orders: { title: "Orders", list: ordersPage, one: orderPage },
  review: { title: "Review", list: reviewPage, one: orderPage },
  products: { title: "Products", list: productsPage, one: productPage, adminOnly: true },
  cabinets: { title: "Cabinets", list: cabinetsPage, one: cabinetPage, adminOnly: true },
  settings: { title: "Settings", list: settingsPage, adminOnly: true },
};

function menu(current) {
  const open = Object.entries(SECTIONS).filter(([, section]) => isAdmin() || !section.adminOnly);
  const links = open.map(([name, { title }]) =>
    h("a", { href: address(name), ariaCurrent: name === current ? "page" : null }, title));
  const signOut = button("Sign out", async () => {
    await call("DELETE", "/v1/login");
    session.user = null;
    reload();
  });
  return [h("strong", {}, "Cabinet"), h("nav", {}, links), row(h("small", {}, session.user.name), signOut)];
}

let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [route, search] = location.hash.slice(2).split("?");
  const [section, id] = route.split("/");
  const name = Object.hasOwn(SECTIONS, section) ? section : "orders";
  let content;
  try {
    session.user ??= await get("/v1/login");
    const page = (id && SECTIONS[name].one) || SECTIONS[name].list;
    const filters = Object.fromEntries(new URLSearchParams(search));
    content = await page({ id: id && decodeURIComponent(id), section: name, filters, signal });
  } catch (error) {
    if (error.status === 401) session.user = null;
    content = error.status === 401 ? loginPage() : card(null, empty(error.message));
  }
  if (signal.aborted) return;
  document.title = `${SECTIONS[name].title} · Cabinet`;
  fill(document.querySelector("header"), session.user && menu(name));
  fill(document.querySelector("main"), content);
}

addEventListener("hashchange", show);
show();
