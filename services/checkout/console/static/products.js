import { call, get, ONLY_NEW, path, postPhotos, query } from "./api.js";
import { toast, useLoad, useState } from "./hooks.js";
import { Onboarding } from "./onboarding.js";
import { address, decimal, money } from "./text.js";
import { badge, Button, Card, DropZone, Empty, Field, Form, Heading, html, Search, Table, waiting } from "./ui.js";

const PAGE = 100;
const tidied = ({ name, price, currency }) => ({ name: name?.trim(), price: price && decimal(price), currency: currency?.trim() });

const productFields = (bound) => html`<${Field} label="Name" name="name" ...${bound("name")} />
  <${Field} label="Price" name="price" class="short" inputmode="decimal" ...${bound("price")} />
  <${Field} label="Currency" name="currency" class="short" placeholder="EUR" ...${bound("currency")} />`;

async function add(values) {
  await call("PUT", path`products/${values.sku.trim()}`, tidied(values), ONLY_NEW);
  location.assign(address("products", values.sku.trim()));
}

export function ProductsPage({ filters }) {
  const [typed, setTyped] = useState(filters.q ?? ""), q = typed.trim();
  const after = typed === (filters.q ?? "") && filters.after;
  const loaded = useLoad(() => get(`/v1/products${query({ q, after, limit: PAGE })}`), [q]);
  if (!loaded.data) return waiting(loaded);
  const { products } = loaded.data;
  const rows = products.map(({ sku, name, price, currency, photo }) => [
    sku, photo ? html`<img class="thumb" alt="" loading="lazy" src=${path`gallery/${sku}/${photo}`} />` : badge("No photos", "warn"),
    html`<a href=${address("products", sku)}>${name}</a>`, sku, money(price, currency),
  ]);
  return html`<${Heading} title="Products"><${Search} label="Search" value=${typed} set=${setTyped} /><//>
    <${Card} title="Add a product"><${Form} run=${add} submit="Add product"><${Field} label="SKU" name="sku" />
      ${productFields((name) => (name === "currency" ? { defaultValue: products[0]?.currency } : {}))}<//><//>
    <${Onboarding} done=${loaded.refresh} />
    <${Card}>${rows.length ? html`<${Table} headings=${["", "Name", "~SKU", "Price"]} rows=${rows} />`
      : html`<${Empty}>${q ? "No product matches." : "No products yet. Add one above, then give it a few photos."}<//>`}
      ${rows.length === PAGE && html`<div class="row">
        <a class="button" href=${address("products") + query({ q, after: products.at(-1).sku })}>More</a></div>`}<//>`;
}

export function ProductPage({ id: sku }) {
  const loaded = useLoad(() => Promise.all([get(path`products/${sku}`), get(path`gallery/${sku}`)]));
  const [typed, setTyped] = useState({}); // only these fields are saved, so that a newer price stays
  if (!loaded.data) return waiting(loaded);
  const [product, { photos }] = loaded.data;
  const bound = (name) => ({ value: typed[name] ?? product[name], onInput: ({ target }) => setTyped({ ...typed, [name]: target.value }) });
  async function save() {
    await call("PATCH", path`products/${sku}`, tidied(typed));
    await loaded.refresh();
    setTyped((now) => (now === typed ? {} : now));
    toast("Saved.");
  }
  async function addPhotos(files) {
    toast("Adding photos…");
    const { warnings } = await postPhotos(path`gallery/${sku}`, files);
    toast(warnings[0] ?? "Added.", warnings.length > 0);
    await loaded.refresh();
  }
  async function remove() {
    if (!confirm(`Remove "${product.name}" and its photos? Its orders stay.`)) return;
    await call("DELETE", path`gallery/${sku}`);
    await call("DELETE", path`products/${sku}`);
    location.assign(address("products"));
  }
  return html`<${Heading} title=${product.name}><${Button} class="danger" run=${remove}>Remove product<//><//>
    <${Card} title=${`SKU ${sku}`}><${Form} run=${save} submit="Save">${productFields(bound)}<//><//>
    <${Card} title="Photos"><p class="faint">${photos.length
        ? "Each shows the part of a photo that was taken to be the product. Remove any that shows something else."
        : "It cannot be recognised yet. Add five or more photos, from every side that a shopper may turn to the camera."}</p>
      <div class="tiles">${photos.map(({ id }) => html`<figure key=${id} class="tile">
        <img alt="An enrolled photo" src=${path`gallery/${sku}/${id}`} />
        <${Button} run=${() => call("DELETE", path`gallery/${sku}/${id}`).then(loaded.refresh)}>Remove<//></figure>`)}</div>
      <${DropZone} label="Drop photos here, or a short video of it being turned" multiple receive=${addPhotos} /><//>`;
}
