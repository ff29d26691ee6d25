// Building pages. Everything that is not an element goes in as text, so users' words stay words.

export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  fill(element, children);
  return Object.assign(element, properties);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

let toastTimer;
export function toast(message, isError = false) {
  const element = fill(document.querySelector("#toast"), message);
  element.className = isError ? "bad" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), isError ? 12000 : 3000);
}

// An event handler that runs once at a time, and shows its error.
export function action(work) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await work(event);
    } catch (error) {
      toast(error.message, true);
    } finally {
      busy = false;
    }
  };
}

export const button = (label, work, style = "") =>
  h(`button${style}`, { type: "button", onclick: action(work) }, label);
export const submit = (label) => h("button.primary", {}, label);
export const form = (tag, work, ...children) =>
  h(tag, { onsubmit: action((event) => work(Object.fromEntries(new FormData(event.target)))) }, children);
export const field = (label, name, properties = {}, tag = "input") =>
  h("label", {}, label, h(tag, { name, required: true, ...properties }));
export const options = (pairs) => pairs.map(([value, text]) => h("option", { value }, text));
export const choice = (label, name, pairs, value = pairs[0][0]) =>
  h("label", {}, label, h("select", { name, value, ariaLabel: label }, options(pairs)));
export const check = (label, properties) =>
  h("label.check", {}, h("input", { type: "checkbox", ...properties }), label);
export const card = (title, ...children) => h("section.card", {}, title && h("h2", {}, title), children);
export const row = (...children) => h("div.row", {}, children);
export const heading = (title, ...tools) => row(h("h1", {}, title), tools);
export const empty = (...children) => h("div.empty", {}, children);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, {}, text);
export const link = (text, ...parts) => h("a", { href: address(...parts) }, text);
export const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const reload = () => dispatchEvent(new Event("hashchange"));

// A heading that starts with "~" is of a column that phones leave out.
export function table(headings, rows) {
  const cell = (tag) => (content, n) => h(headings[n].startsWith("~") ? `${tag}.wide` : tag, {}, content);
  const head = h("thead", {}, h("tr", {}, headings.map((text) => text.replace("~", "")).map(cell("th"))));
  const body = h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map(cell("td")))));
  return h("div.scroll", {}, h("table", {}, head, body));
}

export function dropZone(label, accept, receive, multiple = false) {
  const take = action(async (event) => {
    zone.classList.remove("over");
    const files = [...(event.dataTransfer ?? event.target).files];
    input.value = "";
    if (files.length) await receive(files);
  });
  const input = h("input", { type: "file", accept, multiple, onchange: take });
  const zone = h("label.drop", { ondrop: take }, label, input);
  zone.ondragover = (event) => { event.preventDefault(); zone.classList.add("over"); };
  zone.ondragleave = () => zone.classList.remove("over");
  return zone;
}

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
export const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
export const money = (amount, currency) => (amount === null ? "no price" : `${amount} ${currency ?? ""}`);
export const decimal = (typed) => typed.trim().replace(/,(\d{1,2})$/, ".$1");
export const items = (order) => order.items.map((item) => `${item.quantity} × ${item.name}`).join(", ");

export function status(order) {
  if (order.test) return badge("Test");
  if (order.voided) return badge("Voided");
  const looks = { settled: ["Settled", "good"], needs_review: ["Review", "warn"], pending: ["Pending"] };
  return badge(...looks[order.status]);
}

export function outline(context, polygon, colour) {
  const { width, height } = context.canvas;
  context.beginPath();
  polygon.forEach(([x, y]) => context.lineTo(x * width, y * height));
  context.closePath();
  Object.assign(context, { strokeStyle: colour, fillStyle: `${colour}22`, lineWidth: width / 320 });
  context.fill();
  context.stroke();
}
