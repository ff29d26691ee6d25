// How often the system is wrong, as audits, reviews and imported baskets measure it.

import { call, get, isAdmin, query } from "./api.js";
import { useLoad, useState } from "./hooks.js";
import { Queue } from "./queue.js";
import { money } from "./text.js";
import { Card, Choice, DropZone, html, Table } from "./ui.js";

const percent = (share) => (share === null ? "—" : `${+(100 * share).toFixed(2)}%`);
const rate = ({ checked, share, interval }) =>
  (checked ? `${percent(share)} (${interval.map(percent).join(" to ")}; ${checked} checked)` : "not measured yet");

function Accuracy() {
  const [cabinet, setCabinet] = useState(""), [compared, setCompared] = useState(null);
  const fleet = useLoad(() => get("/v1/accuracy"), [compared]).data;
  const { data } = useLoad(() => get(`/v1/accuracy${query({ cabinet_id: cabinet })}`), [cabinet, compared]);
  if (!data || !fleet) return null;
  const sums = (way) => Object.entries(data[way]).map(([currency, sum]) => `${money(sum, currency)} ${way}`);
  const lost = [...sums("undercharged"), ...sums("overcharged")], cabinets = Object.entries(fleet.cabinets);
  return html`<${Card} title="The last 90 days, with 95% intervals">
      <div class="row"><${Choice} label="Cabinet" value=${cabinet} onChange=${({ target }) => setCabinet(target.value)}
        options=${[["", "The whole fleet"], ...cabinets.map(([id]) => [id, id])]} /></div>
      <p>Wrong among settled orders: <strong>${rate(data.wrong)}</strong></p>
      <p>Right basket among all visits: ${rate(data.agreement)}</p>
      ${lost.length > 0 && html`<p>In those that were checked: ${lost.join(", ")}</p>`}
      <${Table} headings=${["Minimum confidence", "Would settle", "Wrong among those"]} rows=${data.thresholds
        .map(({ min_confidence, settled_share, wrong }) => [min_confidence, min_confidence, percent(settled_share), rate(wrong)])} /><//>
    ${cabinets.length > 1 && html`<${Card} title="By cabinet"><${Table} headings=${["Cabinet", "Wrong among settled orders"]}
      rows=${cabinets.map(([id, { wrong }]) => [id, id, rate(wrong)])} /><//>`}
    ${isAdmin() && html`<${Card} title="Compare with your other system">
      <${DropZone} label="Drop a CSV file with the columns visit or reference, sku and quantity"
        receive=${async ([[, file]]) => setCompared(await call("POST", "/v1/truths.csv", file))} />
      ${compared && html`<p>${compared.agreed} agree, and ${compared.disagreed} do not.</p>
        ${Object.entries(compared.left_out).map(([visit, cause]) => html`<p class="bad">Left out ${visit}: ${cause}</p>`)}`}<//>`}`;
}

export const AuditPage = () => html`<${Queue} section="audit" /><${Accuracy} />`;
