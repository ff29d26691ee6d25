// The parts that pages are built of. Values go in as text, so users' words stay words.

import { useAction, useLayoutEffect, useQueue, useRef, useState } from "./hooks.js";
import { when } from "./text.js";
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);

// The second click of a double one is dropped: by then another thing may lie under the pointer.
export function Button({ run, hotkey, children, ...rest }) {
  const act = useAction(run);
  return html`<button type="button" onClick=${(event) => event.detail < 2 && act(event)} ...${rest}>
    ${children}${hotkey && html` <kbd>${hotkey}</kbd>`}</button>`;
}

export function Form({ run, submit, children, ...rest }) {
  const act = useAction(({ target }) => run(Object.fromEntries(new FormData(target)), target));
  return html`<form class="row" onSubmit=${act} ...${rest}>
    ${children}${submit && html`<button class="primary">${submit}</button>`}</form>`;
}

export const Field = ({ label, ...rest }) => html`<label>${label}<input required ...${rest} /></label>`;
export const Check = ({ label, ...rest }) => html`<label class="check"><input type="checkbox" ...${rest} />${label}</label>`;
export const Choice = ({ label, options, ...rest }) => html`<label>${label}<select aria-label=${label} ...${rest}>
  ${options.map(([value, text]) => html`<option key=${value} value=${value}>${text}</option>`)}</select></label>`;
export const Search = ({ label, value, set }) => html`<input type="search" placeholder=${label} aria-label=${label}
  value=${value} onInput=${({ target }) => set(target.value)} />`;
export const Card = ({ title, children }) => html`<section class="card">${title && html`<h2>${title}</h2>`}${children}</section>`;
export const Heading = ({ title, children }) => html`<div class="row"><h1>${title}</h1>${children}</div>`;
export const Empty = ({ children }) => html`<div class="empty">${children}</div>`;
export const badge = (text, tone = "") => html`<span class="badge ${tone}">${text}</span>`;
export const waiting = ({ error }) => error && html`<${Card}><${Empty}>${error.message}<//><//>`;

// Each row is its key, then its cells. A heading that starts with "~" is of a column that phones leave out.
export function Table({ headings, rows }) {
  const style = (n) => (headings[n].startsWith("~") ? "wide" : null);
  return html`<div class="scroll"><table>
    <thead><tr>${headings.map((text, n) => html`<th class=${style(n)}>${text.replace("~", "")}</th>`)}</tr></thead>
    <tbody>${rows.map(([key, ...cells]) => html`<tr key=${key}>
      ${cells.map((cell, n) => html`<td class=${style(n)}>${cell}</td>`)}</tr>`)}</tbody>
  </table></div>`;
}

// A value that is saved when it is left or entered. What was typed stays until it has been stored.
export function Cell({ value, save, ...rest }) {
  const [draft, setDraft] = useState(null), inTurn = useQueue();
  function commit() {
    if (!draft || draft.sent) return;
    const sent = { text: draft.text, sent: true };
    const settle = (next) => setDraft((now) => (now === sent ? next : now));
    setDraft(sent);
    inTurn(() => save(sent.text.trim()).then(() => settle(null), (error) => {
      settle({ text: sent.text, failed: true });
      throw error;
    }));
  }
  return html`<input class="short" inputmode="decimal" value=${draft?.text ?? value ?? ""} ...${rest}
      aria-invalid=${!!draft?.failed} aria-busy=${!!draft?.sent} onInput=${({ target }) => setDraft({ text: target.value })}
      onBlur=${commit} onKeyDown=${({ key }) => key === "Enter" && commit()} />
    ${draft?.failed && html` ${badge("Not saved", "bad")}`}`;
}

async function filesOf(entry) {
  const promised = (owner, method) => new Promise((resolve, reject) => owner[method](resolve, reject));
  if (entry.isFile) return [[entry.fullPath.slice(1), await promised(entry, "file")]];
  const reader = entry.createReader(), entries = [];
  for (let some; (some = await promised(reader, "readEntries")).length;) entries.push(...some);
  return (await Promise.all(entries.map(filesOf))).flat();
}

// Hands [name, file] pairs to `receive`. A drop made while it is at work waits its turn.
export function DropZone({ label, receive, ...rest }) {
  const [isOver, setOver] = useState(false), inTurn = useQueue();
  function take(event) {
    event.preventDefault();
    setOver(false);
    const entries = [...(event.dataTransfer?.items ?? [])].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    const files = [...(event.dataTransfer ?? event.target).files].map((file) => [file.webkitRelativePath || file.name, file]);
    if (!event.dataTransfer) event.target.value = "";
    inTurn(async () => files.length && receive(entries.length ? (await Promise.all(entries.map(filesOf))).flat() : files));
  }
  return html`<label class="drop ${isOver ? "over" : ""}" onDrop=${take} onDragLeave=${() => setOver(false)}
    onDragOver=${(event) => { event.preventDefault(); setOver(true); }}>
    ${label}<input type="file" onChange=${take} ...${rest} /></label>`;
}

export function Canvas({ draw, ...rest }) {
  const canvas = useRef();
  useLayoutEffect(() => { draw(canvas.current.getContext("2d")); });
  return html`<canvas ref=${canvas} ...${rest} />`;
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

export function status(order) {
  if (order.status === "pending") return badge("Pending");
  if (order.test) return badge("Test");
  if (order.voided) return badge("Voided");
  return order.status === "settled" ? badge("Settled", "good") : badge("Review", "warn");
}

export function holdEnd({ capture_by }) {
  if (!capture_by) return "No hold";
  return new Date(capture_by) < new Date() ? badge(`Hold expired ${when(capture_by)}`, "bad") : `Hold ends ${when(capture_by)}`;
}
