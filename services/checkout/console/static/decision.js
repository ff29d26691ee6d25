// The bill that a reviewer's answers come to, as the server prices it, and the decision on it.

import { carried, isUnnamed } from "./answers.js";
import { call, path, postPhotos } from "./api.js";
import { toast, useAction, useEffect, useKeys, useLoad, useRef, useState } from "./hooks.js";
import { goToNext, lastDecided } from "./queue.js";
import { items, money } from "./text.js";
import { Button, Check, Empty, html, Table } from "./ui.js";

// So that a second tap cannot decide an order that nobody has looked at.
const SEEN_MS = 300, BETWEEN_DECISIONS_MS = 900;

export function Lines({ order, isSure, nameOf }) {
  const rows = [
    ...order.items.map((item) => [item.sku, `${item.quantity} × ${item.name}`, money(item.unit_price)]),
    ...order.put_in.map(({ sku, quantity }) => [sku, `${quantity} × ${nameOf(sku)}`, "put in"]),
  ];
  return html`${rows.length ? html`<${Table} headings=${["Product", "Each"]} rows=${rows} />`
    : html`<${Empty}>${isSure ? "Nothing was taken." : "Nothing is on the bill, but something may have been taken."}<//>`}
    <p class="total">${money(order.total, order.currency)}</p>`;
}

const billOf = (order) => JSON.stringify([items(order), order.put_in, order.total]);

async function teach(order, answers) {
  for (const { sku, track } of answers.filter((one) => one.teach && one.sku && one.count && one.track >= 0)) {
    const crop = await (await fetch(path`orders/${order.visit_id}/crops/${track}`)).blob();
    await postPhotos(path`gallery/${sku}?visit_id=${order.visit_id}`, [["crop.jpg", crop]])
      .catch((error) => toast(`The order is saved, but not the picture: ${error.message}`, true));
  }
}

export function Decision({ order, answers, nameOf, isAudit, queue, refresh }) {
  const [isVoid, setVoid] = useState(order.voided), [isArmed, setArmed] = useState(false);
  const url = path`orders/${order.visit_id}`, note = useRef(), asked = useRef();
  const resolution = { revision: order.revision, ...carried(order, answers), void: isVoid };
  const question = JSON.stringify(resolution), isReview = order.status === "needs_review";
  const quoted = useLoad(() => (asked.current = call("POST", `${url}/quote`, resolution)
    .then((quote) => ({ ...quote, question }))), [question]);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), Math.max(SEEN_MS, lastDecided.at + BETWEEN_DECISIONS_MS - Date.now()));
    return () => clearTimeout(timer);
  }, []);

  const decide = useAction(async (voiding) => {
    if (!isArmed) return;
    if (!voiding && !isVoid && answers.some(isUnnamed)) throw new Error("Say which product it was, or that it was nothing.");
    const shown = voiding ? null : (await asked.current).order;
    const what = voiding ? "Void this settled order?" : `Correct this order to ${money(shown.total, shown.currency)}?`;
    const isUpheld = isAudit && shown && billOf(shown) === billOf(order);
    if (!isReview && !isUpheld && !confirm(`${what}${order.shadow ? "" : " The payment system will be told."}`)) return;
    const body = { ...resolution, void: voiding || isVoid, total: shown?.total, note: note.current.value.trim() || null };
    const decided = await call("POST", `${url}/resolution`, body).catch(async (error) => {
      // The new total comes last, so that a key pressed on seeing it is not dropped.
      if (error.status === 409) await refresh().then(quoted.refresh);
      throw error;
    });
    Object.assign(lastDecided, { id: order.visit_id, at: Date.now() });
    toast(`${decided.voided ? "Voided" : `Settled for ${money(decided.total, decided.currency)}`}.${queue ? " Press u to change it." : ""}`);
    await teach(order, answers);
    await (queue ? goToNext(queue) : refresh());
  });
  const skip = useAction(() => goToNext(queue, order.visit_id));
  useKeys({ c: () => decide(false), v: () => decide(true), m: () => note.current.focus(), n: queue && skip });

  const faults = [quoted.error?.message, ...(quoted.data?.obstacles ?? [])].filter(Boolean);
  return html`<div class="bill" aria-busy=${quoted.data?.question !== question}>
      <${Lines} order=${quoted.data?.order ?? order} isSure=${!isReview} nameOf=${nameOf} /></div>
    ${faults.map((fault) => html`<p class="bad">${fault}</p>`)}
    ${order.voided && html`<${Check} label="Keep it voided" checked=${isVoid} onChange=${({ target }) => setVoid(target.checked)} />`}
    <div class="row"><input ref=${note} class="grow" placeholder="Note (m)" aria-label="Note" maxlength="200"
      onKeyDown=${({ key, target }) => key === "Enter" && target.blur()} /></div>
    <div class="row">
      <${Button} class="primary" hotkey="c" disabled=${!isArmed} run=${() => decide(false)}>${isReview || isAudit ? "Confirm" : "Correct"}<//>
      <${Button} class="danger" hotkey="v" disabled=${!isArmed} run=${() => decide(true)}>Void<//>
      ${queue && html`<${Button} hotkey="n" run=${skip}>Skip<//>`}</div>`;
}
