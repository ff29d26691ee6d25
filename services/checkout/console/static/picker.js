// Finds a product by typing: in the cabinet's range at once, and in the rest of the catalogue soon after.

import { get, query } from "./api.js";
import { useLayoutEffect, useLoad, useRef, useState } from "./hooks.js";
import { matches } from "./text.js";
import { html } from "./ui.js";

const LISTED = 8;

export function Picker({ range, pick, close }) {
  const [typed, setTyped] = useState(""), [place, setPlace] = useState(0), dialog = useRef();
  useLayoutEffect(() => dialog.current.showModal(), []);
  const { data = [] } = useLoad(async () =>
    (await get(`/v1/products${query({ q: typed.trim(), limit: LISTED })}`)).products, [typed]);
  const outside = data.filter(({ sku }) => !range.some((one) => one.sku === sku));
  const found = [...range, ...outside].filter(({ sku, name }) => matches(typed, sku, name)).slice(0, LISTED);
  function onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) setPlace(Math.min(Math.max(place + step, 0), found.length - 1));
    if (event.key === "Enter" && found[place]) pick(found[place]);
    if (step || event.key === "Enter") event.preventDefault();
  }
  return html`<dialog ref=${dialog} class="card" onClose=${close} onClick=${({ target }) => target === dialog.current && close()}>
    <input type="text" aria-label="Find a product" placeholder="Name or SKU" onKeyDown=${onKey}
      onInput=${({ target }) => { setTyped(target.value); setPlace(0); }} />
    ${found.map((product, n) => html`<button key=${product.sku} aria-pressed=${n === place} onClick=${() => pick(product)}>
      ${product.name} <small>${product.sku}${outside.includes(product) && " · not in this cabinet's range"}</small></button>`)}
    ${!found.length && html`<p class="faint">No product matches.</p>`}
  </dialog>`;
}
