// One reach at a time: its two legs close up, beside the likeliest products.

import { isUnnamed, legsOf, onLeg, WAYS } from "./answers.js";
import { get, path } from "./api.js";
import { useKeys, useLoad, useState } from "./hooks.js";
import { Picker } from "./picker.js";
import { Loop } from "./player.js";
import { seconds } from "./text.js";
import { Button, Check, html } from "./ui.js";

const CANDIDATES = 3;
const TITLES = { brought: "In", took: "Out" };

function Photo({ sku }) {
  const { data } = useLoad(() => get(path`gallery/${sku}`), [sku]);
  return html`<img alt="" src=${data?.photos.length ? path`gallery/${sku}/${data.photos[0].id}` : null} />`;
}

// The track's likeliest products, then others seen in the visit, then the range's first.
function candidatesOf({ track }, { tracks, setup }) {
  const others = tracks.map(({ identity }) => identity?.sku).filter(Boolean);
  const own = tracks[track]?.identity?.candidates.map(({ sku }) => sku) ?? [];
  return [...new Set([...own, ...others, ...setup.skus.slice(0, CANDIDATES)])].slice(0, CANDIDATES);
}

function Answer({ answer, visitId, evidence, nameOf, change, find, isCurrent }) {
  const { sku, count, track } = answer, seen = evidence.tracks[track], isShown = evidence.footage !== "erased" && seen;
  const score = (one) => seen?.identity?.candidates.find((candidate) => candidate.sku === one)?.score;
  const picture = (src, caption) => html`<figure class="tile"><img alt="" src=${src} />${caption}</figure>`;
  return html`<div class="answer" aria-current=${isCurrent}>
    <div class="row"><strong class="grow">
      ${isUnnamed(answer) ? "Which product?" : count ? `${count} × ${nameOf(sku)}` : "Nothing"}</strong>
      <button aria-label="One fewer" disabled=${!count} onClick=${() => change({ count: count - 1 })}>−</button>
      <button aria-label="One more" disabled=${!sku} onClick=${() => change({ count: count + 1 })}>+</button></div>
    <div class="tiles">${isShown && picture(path`orders/${visitId}/crops/${track}`, "Seen")}
      ${candidatesOf(answer, evidence).map((one, n) => html`<${Button} key=${one} class="tile"
        aria-pressed=${count > 0 && one === sku} run=${() => change({ sku: one, count: count || 1 })}>
        <${Photo} sku=${one} />${nameOf(one)}<small>${score(one) >= 0 && `${Math.round(score(one) * 100)}% `}<kbd>${n + 1}</kbd></small><//>`)}
      ${isShown && seen.maps.map(({ title }, n) => picture(path`orders/${visitId}/maps/${track}/${n}`, title))}</div>
    <div class="row"><${Button} hotkey="0" run=${() => change({ count: 0 })}>Nothing<//>
      <${Button} hotkey="s" run=${() => find("swap")}>Another<//><${Button} hotkey="a" run=${() => find("add")}>Add<//></div>
    ${isShown && sku && count > 0 && html`<${Check} label="Add this picture to its photos" checked=${!!answer.teach}
      onChange=${({ target }) => change({ teach: target.checked })} />`}
  </div>`;
}

export function Reaches({ order, evidence, answers, setAnswers, start, nameOf, learnName }) {
  const [place, setPlace] = useState(start), [finding, setFinding] = useState(null);
  const current = answers[place], reach = order.reaches[current.reach];

  function change(at, changed) {
    setPlace(at);
    setAnswers(answers.with(at, { ...answers[at], ...changed }));
  }

  function pick(product) {
    const same = answers.findIndex((one) => onLeg(one, current) && one.sku === product.sku && one.count);
    learnName(product);
    setFinding(null);
    if (finding === "swap" || !current.count || isUnnamed(current)) change(place, { sku: product.sku, count: current.count || 1 });
    else if (same >= 0) change(same, { count: answers[same].count + 1 });
    else {
      setAnswers(answers.toSpliced(place + 1, 0, { reach: current.reach, way: current.way, sku: product.sku, count: 1 }));
      setPlace(place + 1);
    }
  }

  const more = () => current.sku && change(place, { count: current.count + 1 });
  useKeys({
    ...Object.fromEntries(candidatesOf(current, evidence).map((sku, n) => [n + 1, () => change(place, { sku, count: current.count || 1 })])),
    0: () => change(place, { count: 0 }), "+": more, "=": more,
    "-": () => change(place, { count: Math.max(current.count - 1, 0) }),
    j: () => setPlace(Math.min(place + 1, answers.length - 1)), k: () => setPlace(Math.max(place - 1, 0)),
    a: () => setFinding("add"), s: () => setFinding("swap"), t: () => change(place, { teach: !current.teach }),
  });

  function leg(way) {
    const own = [...answers.entries()].filter(([, one]) => onLeg(one, { reach: current.reach, way }));
    const time = way === "took" ? reach?.leaves_ms : reach?.enters_ms;
    const boxes = reach && [
      ...legsOf(reach, way, evidence).map(({ box }) => box).filter(Boolean),
      ...own.flatMap(([, { track }]) => evidence.tracks[track]?.sightings.map(({ box }) => box) ?? []),
    ];
    return html`<section key=${`${current.reach} ${way}`} aria-label=${TITLES[way]}>
      <h2>${TITLES[way]}${reach && html` <small>at ${seconds(time)}</small>`}</h2>
      ${reach && html`<${Loop} visitId=${order.visit_id} camera=${reach.camera} frames=${evidence.frames[reach.camera] ?? []}
        time=${time} boxes=${boxes} label=${`${TITLES[way]}, close up`} />`}
      ${own.map(([at, answer]) => html`<${Answer} ...${{ answer, evidence, nameOf }} visitId=${order.visit_id}
        isCurrent=${at === place} change=${(changed) => change(at, changed)} find=${(how) => { setPlace(at); setFinding(how); }} />`)}
    </section>`;
  }

  const tabs = [...order.reaches.keys(), null].map((number) => {
    const open = answers.some((one) => one.reach === number && isUnnamed(one));
    return html`<button aria-pressed=${number === current.reach} onClick=${() => setPlace(answers.findLastIndex((one) => one.reach === number))}>
      ${number === null ? "In no reach" : `Reach ${number + 1}`}${open && " ?"}</button>`;
  });
  return html`${order.reaches.length > 0 && html`<div class="row">${tabs}<small class="wide"><kbd>j</kbd> <kbd>k</kbd> move</small></div>`}
    <div class="legs">${Object.keys(WAYS).map(leg)}</div>
    ${finding && html`<${Picker} range=${evidence.setup.skus.map((sku) => ({ sku, name: nameOf(sku) }))}
      pick=${pick} close=${() => setFinding(null)} />`}`;
}
