// A whole range in one drop: a price sheet, seen before it is imported, and pictures named by SKU.

import { call, changeCabinet, getAll, postPhotos, query } from "./api.js";
import { useLoad, useState } from "./hooks.js";
import { address, money } from "./text.js";
import { Button, Card, Choice, DropZone, Field, html, Table } from "./ui.js";
import { zipEntries } from "./zip.js";

const ENCODINGS = [["utf-8", "UTF-8"], ["windows-1252", "Windows (Western)"], ["utf-16", "Unicode text"]];
const ROLES = { sku: "SKU from", name: "Name from", price: "Price from", currency: "Currency from" };
const LITTER = /(^|\/)(\.[^/]*|thumbs\.db|desktop\.ini|__MACOSX\/.*)$/i;
const PREVIEWED_ROWS = 20, AT_ONCE = 2;

export function Readiness({ report }) {
  const rows = report.filter(({ ready }) => !ready)
    .map(({ sku, advice }) => [sku, html`<a href=${address("products", sku)}>${sku}</a>`, advice]);
  return html`<p>${report.length - rows.length} of ${report.length} products are ready.</p>
    ${rows.length > 0 && html`<${Table} headings=${["Product", "What would help"]} rows=${rows} />`}`;
}

function Preview({ read, options, setOptions }) {
  const bound = (name, value = "") => ({ value: options[name] ?? value, onChange: ({ target }) => setOptions({ ...options, [name]: target.value.trim() }) });
  const headings = read ? [...Object.values(read.columns), ...read.ignored].map((text) => [text, text]) : [];
  const changed = read?.products.filter(({ change }) => change !== "same") ?? [];
  return html`<div class="row"><${Choice} label="Saved as" options=${ENCODINGS} ...${bound("encoding", "utf-8")} />
      <${Field} label="Currency, if it has none" class="short" required=${false} onChange=${bound("currency").onChange} />
      ${read && Object.entries(ROLES).map(([role, label]) =>
        html`<${Choice} label=${label} options=${[["", "—"], ...headings]} ...${bound(`${role}_column`, read.columns[role])} />`)}</div>
    ${read?.ignored.length > 0 && html`<p class="faint">Ignored: ${read.ignored.join(", ")}. Tax and deposits belong to the payment system.</p>`}
    ${[read?.fault, ...(read?.doubts ?? [])].map((text) => text && html`<p class="bad">${text}</p>`)}
    ${read && !read.fault && html`<p>${changed.length} of its ${read.products.length} products are new or changed.</p>`}
    ${changed.length > 0 && html`<${Table} headings=${["SKU", "Name", "Price", ""]} rows=${changed.slice(0, PREVIEWED_ROWS)
      .map(({ sku, name, price, currency, change }) => [sku, sku, name, money(price, currency), change])} />`}`;
}

async function enrolAll(pictures, report) {
  const queue = pictures.values();
  await Promise.all(Array.from({ length: AT_ONCE }, async () => {
    for (const [file, read] of queue) {
      const sent = read().then((blob) => postPhotos("/v1/gallery", [[file, blob]]));
      report(await sent.then(({ files }) => files[0], (error) => ({ file, added: 0, left_out: error.message })));
    }
  }));
}

export function Onboarding({ done }) {
  const [sheet, setSheet] = useState(null), [pictures, setPictures] = useState([]), [options, setOptions] = useState({});
  const [cabinet, setCabinet] = useState(""), [run, setRun] = useState(null);
  const post = (more) => call("POST", `/v1/catalogue${query({ ...options, ...more })}`, sheet);
  const preview = useLoad(async () => sheet && { ...await post({ preview: true }), sheet, options }, [sheet, options]);
  const { data: cabinets = [] } = useLoad(() => getAll("cabinets", "id"));
  const read = preview.error ? null : preview.data;
  const mayStart = !sheet || (read?.sheet === sheet && read.options === options && !read.fault);

  async function receive(files) {
    const lists = files.map(([name, file]) => (/\.zip$/i.test(name) ? zipEntries(file) : [[name, async () => file]]));
    const entries = (await Promise.all(lists)).flat().filter(([name]) => !LITTER.test(name));
    const sheets = entries.filter(([name]) => /\.(csv|tsv)$/i.test(name) || (/\.txt$/i.test(name) && entries.length === 1));
    if (sheets.length > 1) throw new Error(`Both "${sheets[0][0]}" and "${sheets[1][0]}" could be the price sheet. Drop one.`);
    if (sheets.length) setSheet(await sheets[0][1]());
    setPictures((old) => [...old, ...entries.filter((entry) => !sheets.includes(entry))]);
  }

  async function start() {
    const imported = sheet ? (await post({ despite_doubts: true })).products : [], results = [], total = pictures.length;
    clear();
    setRun({ total, results });
    await enrolAll(pictures, (result) => { results.push(result); setRun({ total, results }); });
    const skus = new Set([...imported, ...results].map(({ sku }) => sku).filter(Boolean));
    if (cabinet) await changeCabinet(cabinet, (now) => now.skus.push(...skus));
    const report = (await getAll("gallery", "sku")).filter(({ sku }) => skus.has(sku));
    setRun({ total, results, report });
    await done();
  }

  function clear() {
    setSheet(null);
    setPictures([]);
    setOptions({});
  }

  return html`<${Card} title="Add a whole range">
    <${DropZone} multiple receive=${receive}
      label="Drop a CSV price sheet, and a folder or ZIP file of pictures that are named by SKU or lie in folders by SKU" />
    ${sheet && html`<${Preview} ...${{ read, options, setOptions }} />${preview.error && html`<p class="bad">${preview.error.message}</p>`}`}
    ${(sheet || pictures.length > 0) && html`<div class="row end">
      <${Choice} label="Put on sale in" value=${cabinet} onChange=${({ target }) => setCabinet(target.value)}
        options=${[["", "No cabinet yet"], ...cabinets.map(({ id, name }) => [id, name])]} />
      <${Button} class="primary" disabled=${!mayStart} run=${start}>
        Import ${[sheet && "the sheet", pictures.length && `${pictures.length} files`].filter(Boolean).join(" and ")}<//>
      <${Button} run=${clear}>Cancel<//></div>`}
    ${run && html`${run.report ? html`<p>Enrolled ${run.results.reduce((sum, { added }) => sum + added, 0)} photos.</p>`
        : html`<p><progress max=${run.total} value=${run.results.length} /> ${run.results.length} of ${run.total}</p>`}
      ${run.results.map(({ file, left_out }) => left_out && html`<p class="bad">Left out ${file}: ${left_out}</p>`)}
      ${run.report && html`<${Readiness} report=${run.report} />`}`}<//>`;
}
