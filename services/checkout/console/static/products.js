import { call, enrol, get, path, query } from "./api.js";
import {
  address, badge, button, card, choice, decimal, dropZone, empty, field, form, h, heading, link, money,
  reload, row, submit, table, toast,
} from "./ui.js";

const PAGE = 100;
const ENCODINGS = [["utf-8", "UTF-8"], ["windows-1252", "Windows (Western)"], ["utf-16", "Unicode text"]];

const productFields = (product) => [
  field("Name", "name", { value: product.name ?? "" }),
  field("Price", "price", { value: product.price ?? "", inputMode: "decimal" }, "input.short"),
  field("Currency", "currency", { value: product.currency ?? "", placeholder: "EUR" }, "input.short"),
];

const save = (sku, { name, price, currency }) =>
  call("PUT", path`products/${sku}`, { name, price: decimal(price), currency: currency.trim() });

async function add(values) {
  const sku = values.sku.trim();
  if (await get(path`products/${sku}`).catch(() => null)) throw new Error(`There is already a product "${sku}".`);
  await save(sku, values);
  location.assign(address("products", sku));
}

function importer() {
  const settings = h("form.row", { onsubmit: () => false }, choice("Saved as", "encoding", ENCODINGS),
    field("Currency, if it has none", "currency", { required: false }, "input.short"));
  const send = async ([file]) => {
    const url = `/v1/catalogue${query(Object.fromEntries(new FormData(settings)))}`;
    toast(`Imported ${(await call("POST", url, file)).imported} products.`);
    reload();
  };
  return card("Import a spreadsheet", settings,
    dropZone("Drop a CSV file with the columns sku, name, price and currency", ".csv,.tsv,.txt", send));
}

export async function productsPage({ filters }) {
  const { products } = await get(`/v1/products${query({ ...filters, limit: PAGE })}`);
  const rows = products.map(({ sku, name, price, currency, photo }) => [
    photo ? h("img.thumb", { src: path`gallery/${sku}/${photo}`, alt: "", loading: "lazy" }) : badge("No photos", "warn"),
    link(name, "products", sku), sku, money(price, currency),
  ]);
  const here = (values) => address("products") + query(values);
  const nothing = filters.q ? "No product matches." : "No products yet. Add one above, then give it a few photos.";
  return [
    heading("Products", form("form.row", (values) => location.assign(here(values)),
      h("input", { type: "search", name: "q", value: filters.q ?? "", placeholder: "Search", ariaLabel: "Search" }))),
    card("Add a product", form("form.row", add,
      field("SKU", "sku"), productFields({ currency: products[0]?.currency }), submit("Add product"))),
    card(null, rows.length ? table(["", "Name", "~SKU", "Price"], rows) : empty(nothing),
      rows.length === PAGE && row(h("a.button", { href: here({ ...filters, after: products.at(-1).sku }) }, "More"))),
    importer(),
  ];
}

export async function productPage({ id: sku }) {
  const [product, { photos }] = await Promise.all([get(path`products/${sku}`), get(path`gallery/${sku}`)]);
  const addPhotos = async (files) => {
    toast("Adding photos…");
    const { warnings } = await enrol(sku, files);
    toast(warnings[0] ?? "Added.", warnings.length > 0);
    reload();
  };
  const remove = async () => {
    if (!confirm("Remove this product and its photos? Its orders stay.")) return;
    await call("DELETE", path`gallery/${sku}`);
    await call("DELETE", path`products/${sku}`);
    location.assign(address("products"));
  };
  const tile = ({ id }) => h("figure.tile", {},
    h("img", { src: path`gallery/${sku}/${id}`, alt: "An enrolled photo" }),
    button("Remove", () => call("DELETE", path`gallery/${sku}/${id}`).then(reload)));
  return [
    heading(product.name, button("Remove product", remove, ".danger")),
    card(`SKU ${sku}`, form("form.row", (values) => save(sku, values).then(() => { toast("Saved."); reload(); }),
      productFields(product), submit("Save"))),
    card("Photos",
      h("p.faint", {}, photos.length
        ? "Each shows the part of a photo that was taken to be the product. Remove any that shows something else."
        : "It cannot be recognised yet. Add five or more photos, from every side that a shopper may turn to the camera."),
      h("div.tiles", {}, photos.map(tile)),
      dropZone("Drop photos here", "image/jpeg,image/png", addPhotos, true)),
  ];
}
