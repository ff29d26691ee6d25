import { call, get, getAll, path, query } from "./api.js";
import { regionEditor } from "./regions.js";
import {
  action, address, badge, button, card, check, choice, decimal, dropZone, empty, field, fill, form, h, heading,
  link, options, reload, row, submit, table, toast, when,
} from "./ui.js";

const MODES = [["video", "Video while the door is open"], ["snapshot", "A photo before and after"]];
const newCamera = () => ({ shelf: [[0, 0.8], [1, 0.8], [1, 1.08], [0, 1.08]], ignore: [], mode: "video" });
const freshKeys = new Map(); // each is shown once, on the cabinet's page

function health(cabinet) {
  if (!cabinet.last_seen) return badge("Never seen");
  if (cabinet.silent) return badge("Silent", "bad");
  if (!cabinet.camera_faults.length) return badge("Well", "good");
  return [badge("Camera", "warn"), h("small.wide", {}, ` ${cabinet.camera_faults[0]}`)];
}

async function add({ id }) {
  const url = path`cabinets/${id.trim()}`;
  if (await get(url).catch(() => null)) throw new Error(`There is already a cabinet "${id}".`);
  const cabinet = await call("PUT", url, { skus: [], cameras: { top: newCamera() } });
  freshKeys.set(cabinet.id, cabinet.api_key);
  location.assign(address("cabinets", cabinet.id));
}

export async function cabinetsPage() {
  const rows = (await getAll("cabinets", "id")).map((cabinet) => [
    link(cabinet.id, "cabinets", cabinet.id), health(cabinet), cabinet.last_seen && when(cabinet.last_seen),
    cabinet.skus, cabinet.refill,
  ]);
  return [
    heading("Cabinets"),
    card("Add a cabinet", form("form.row", add, field("Cabinet id", "id", { placeholder: "lobby-1" }), submit("Add cabinet"))),
    card(null, rows.length ? table(["Cabinet", "Health", "~Last seen", "~Products", "To refill"], rows)
      : empty("No cabinets yet. Add one above; you will get the key for its firmware.")),
  ];
}

// Changes one part of the set-up as it stands now, so that an old page undoes nobody's work.
async function change(id, edit) {
  const cabinet = await get(path`cabinets/${id}`);
  edit(cabinet);
  await call("PUT", path`cabinets/${id}`, cabinet);
  toast("Saved.");
  reload();
}

function rangeCard(cabinet, stock, products) {
  const cell = (slot, name, value, read, placeholder = "") => h("input.short", {
    value: value ?? "", placeholder, inputMode: "decimal", ariaLabel: `${name} of ${slot.sku}`,
    onchange: action(async ({ target }) => {
      await call("PATCH", path`cabinets/${cabinet.id}/stock/${slot.sku}`, { [name]: target.value ? read(target.value) : null });
      const now = (await get(path`cabinets/${cabinet.id}/stock`)).stock.find(({ sku }) => sku === slot.sku);
      fill(target.closest("tr").querySelector("output"), now.refill);
      toast("Saved.");
    }),
  });
  const rows = stock.map((slot) => [
    slot.name ? link(slot.name, "products", slot.sku) : [slot.sku, " ", badge("No price", "warn")],
    cell(slot, "quantity", slot.quantity, String), cell(slot, "target", slot.target, String),
    h("output", {}, slot.refill),
    cell(slot, "price", slot.own_price ? slot.price : "", decimal, slot.own_price ? "" : slot.price ?? ""),
    button("Remove", () => change(cabinet.id, (now) => { now.skus = now.skus.filter((sku) => sku !== slot.sku); })),
  ]);
  const others = products.filter(({ sku }) => !cabinet.skus.includes(sku));
  const sell = (skus) => change(cabinet.id, (now) => now.skus.push(...skus));
  const nothing = products.length ? "It sells nothing yet. Add products below." : [link("Add a product", "products"), " first."];
  return card("Range and stock",
    rows.length ? table(["Product", "In stock", "Fill to", "Refill", "Price here", ""], rows) : empty(nothing),
    others.length > 0 && form("form.row", ({ sku }) => sell([sku]),
      choice("Product", "sku", others.map(({ sku, name }) => [sku, name])), submit("Add to range"),
      button("Add all", () => sell(others.map(({ sku }) => sku)))));
}

async function testReplay(cabinet, camera, video) {
  toast("Sending the video…");
  const id = `test-${Date.now()}-${crypto.getRandomValues(new Uint32Array(1))}`;
  await call("POST", "/v1/visits", { visit_id: id, cabinet_id: cabinet.id, test: true });
  await call("POST", path`visits/${id}/video` + query({ camera }), video);
  await call("POST", path`visits/${id}/close`, { frames: {} });
  location.assign(address("orders", id));
}

function cameraCard(cabinet, name, camera) {
  const mode = h("select", { ariaLabel: "Mode", value: camera.mode, onchange: () => { camera.mode = mode.value; } }, options(MODES));
  const remove = () => confirm(`Remove camera "${name}"?`) && change(cabinet.id, (now) => delete now.cameras[name]);
  return card(`Camera "${name}"`, regionEditor(cabinet.id, name, camera), h("p"),
    row(mode, button("Save camera", () => change(cabinet.id, (now) => { now.cameras[name] = camera; }), ".primary"),
      Object.keys(cabinet.cameras).length > 1 && button("Remove camera", remove, ".danger")),
    dropZone("Test the saved regions on a video from this camera. Nothing is charged.", "video/*,.mjpeg",
      ([video]) => testReplay(cabinet, name, video)));
}

function copyCard(cabinet, cabinets) {
  const others = cabinets.filter(({ id }) => id !== cabinet.id);
  const targets = h("select", { multiple: true, required: true, size: 6, ariaLabel: "Cabinets to copy to" },
    options(others.map(({ id }) => [id, id])));
  const copy = async ({ cameras, skus }) => {
    const to = [...targets.selectedOptions].map((option) => option.value);
    if (!confirm(`Replace these settings in ${to.length} cabinets?`)) return;
    await call("POST", path`cabinets/${cabinet.id}/copy`, { to, cameras: !!cameras, skus: !!skus });
    toast(`Copied to ${to.length} cabinets.`);
  };
  return others.length > 0 && card("Copy to other cabinets", form("form.row", copy, targets,
    button("Select all", () => [...targets.options].forEach((option) => { option.selected = true; })),
    check("Cameras and regions", { name: "cameras" }), check("Range", { name: "skus" }), submit("Copy")));
}

export async function cabinetPage({ id }) {
  const [cabinet, { stock }, products, cabinets] = await Promise.all([
    get(path`cabinets/${id}`), get(path`cabinets/${id}/stock`), getAll("products", "sku"), getAll("cabinets", "id"),
  ]);
  const summary = cabinets.find((one) => one.id === id), key = freshKeys.get(id);
  freshKeys.delete(id);
  const replaceKey = async () => {
    if (!confirm("The cabinet stops working until its firmware has the new key. Replace it?")) return;
    freshKeys.set(id, (await call("POST", path`cabinets/${id}/key`)).api_key);
    reload();
  };
  const addCamera = ({ name }) => change(id, (now) => { now.cameras[name.trim()] ??= newCamera(); });
  return [
    heading([id, " ", health(summary)], h("a.button", { href: address("orders") + query({ cabinet_id: id }) }, "Orders"),
      button("Replace key", replaceKey)),
    key && h("section.card.reasons", {}, h("p", {}, "Give this key to the cabinet's firmware. It is not shown again."), h("code", {}, key)),
    rangeCard(cabinet, stock, products),
    Object.entries(cabinet.cameras).map(([name, camera]) => cameraCard(cabinet, name, camera)),
    card(null, form("form.row", addCamera, field("Another camera's name", "name"), submit("Add camera"))),
    copyCard(cabinet, cabinets),
  ];
}
