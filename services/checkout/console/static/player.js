// Plays a visit's stored frames: all of them with the tracks drawn on, or one leg close up.

import { path } from "./api.js";
import { useEffect, useKeys, useRef, useState } from "./hooks.js";
import { seconds } from "./text.js";
import { Button, Canvas, Choice, html, outline } from "./ui.js";

const LOADED_AHEAD = 20;
const BOX_HOLD_MS = 260;
const LONGEST_PAUSE_MS = 300; // between frames; a settled order keeps only those round its reaches
const LOOP_MS = 600, LOOP_FRAMES = 12, LOOP_SLOWNESS = 1.5; // each side of the edge's crossing
const LOOP_PIXELS = 480, LOOP_MARGIN = 1.2;

// Steps through [seq, t_ms] frames as their pictures arrive.
function useFrames(visitId, camera, frames, playing, slowness = 1) {
  const [wanted, setIndex] = useState(0), [, redraw] = useState(), images = useRef(new Map());
  const index = Math.min(wanted, frames.length - 1);
  function image(at) {
    const src = path`orders/${visitId}/frames/${camera}/${frames[at % frames.length][0]}`;
    const arrived = () => redraw({});
    if (!images.current.has(src)) images.current.set(src, Object.assign(new Image(), { src, onload: arrived, onerror: arrived }));
    return images.current.get(src);
  }
  const picture = image(index), canStep = playing && image(index + 1).complete;
  useEffect(() => {
    if (!playing) return;
    for (let ahead = 1; ahead < LOADED_AHEAD; ahead++) image(index + ahead);
    const gap = (frames[index + 1]?.[1] ?? Infinity) - frames[index][1];
    const pause = Math.max(Math.min(gap * slowness, frames.length > 2 ? LONGEST_PAUSE_MS : 1000), 15);
    const timer = canStep && setTimeout(() => setIndex((index + 1) % frames.length), pause);
    return () => clearTimeout(timer);
  }, [index, camera, playing, canStep]);
  return { index, picture, setIndex };
}

// `boxes` are where the hand and its goods are, in fractions of the frame.
export function Loop({ visitId, camera, frames, time, boxes, label }) {
  const near = frames.filter(([, t]) => Math.abs(t - time) <= LOOP_MS);
  const shown = near.filter((_, n) => n % Math.ceil(near.length / LOOP_FRAMES) === 0);
  return shown.length > 0 && html`<${Enlarged} ...${{ visitId, camera, boxes, label }} frames=${shown} />`;
}

function Enlarged({ visitId, camera, frames, boxes, label }) {
  const { picture } = useFrames(visitId, camera, frames, true, LOOP_SLOWNESS);
  function draw(context) {
    const size = [picture.naturalWidth, picture.naturalHeight], all = boxes.length ? boxes : [[0, 0, 1, 1]];
    if (!size[0]) return;
    const low = size.map((side, n) => side * Math.min(...all.map((box) => box[n])));
    const high = size.map((side, n) => side * Math.max(...all.map((box) => box[n + 2])));
    const side = Math.min(LOOP_MARGIN * Math.max(high[0] - low[0], high[1] - low[1]), boxes.length ? Math.min(...size) : Math.max(...size));
    const corner = size.map((whole, n) => (side > whole ? (whole - side) / 2
      : Math.min(Math.max((low[n] + high[n] - side) / 2, 0), whole - side)));
    context.drawImage(picture, ...corner, side, side, 0, 0, LOOP_PIXELS, LOOP_PIXELS);
  }
  return html`<${Canvas} class="loop" width=${LOOP_PIXELS} height=${LOOP_PIXELS} aria-label=${label} draw=${draw} />`;
}

export function Player({ visitId, evidence, nameOf }) {
  const cameras = Object.keys(evidence.frames).filter((name) => evidence.frames[name].length);
  const [camera, setCamera] = useState(cameras[0]), [playing, setPlaying] = useState(false);
  const frames = evidence.frames[camera], { index, picture, setIndex } = useFrames(visitId, camera, frames, playing);
  const time = frames[index][1];
  function stopAt(at) {
    setPlaying(false);
    setIndex(Math.min(Math.max(at, 0), frames.length - 1));
  }
  useKeys({ " ": () => setPlaying(!playing), ArrowLeft: () => stopAt(index - 1), ArrowRight: () => stopAt(index + 1) });

  function draw(context) {
    const { canvas } = context;
    if (!picture.naturalWidth) return;
    canvas.height = Math.round((canvas.width * picture.naturalHeight) / picture.naturalWidth);
    context.drawImage(picture, 0, 0, canvas.width, canvas.height);
    outline(context, evidence.setup.cameras[camera].shelf, "#28aaff");
    for (const track of evidence.tracks.filter((one) => one.camera === camera)) {
      const seen = track.sightings.findLast((one) => one.t_ms <= time);
      if (!seen || time - seen.t_ms > BOX_HOLD_MS || time > track.sightings.at(-1).t_ms) continue;
      const [x1, y1, x2, y2] = seen.box, sku = track.identity?.sku;
      outline(context, [[x1, y1], [x2, y1], [x2, y2], [x1, y2]], track.crossings.length ? "#3cc85a" : "#ffaa00");
      Object.assign(context, { fillStyle: "#fff", font: "bold 22px system-ui", shadowColor: "#000", shadowBlur: 5 });
      context.fillText(sku ? nameOf(sku) : "unknown", x1 * canvas.width, Math.max(y1 * canvas.height - 8, 24));
      context.shadowBlur = 0;
    }
  }

  return html`<${Canvas} width="960" aria-label="The visit's footage" draw=${draw} />
    <div class="row"><${Button} run=${() => setPlaying(!playing)} hotkey="Space">${playing ? "Pause" : "Play"}<//>
      <input class="grow" type="range" aria-label="Frame" max=${frames.length - 1} value=${index}
        onInput=${({ target }) => stopAt(+target.value)} /><small>${seconds(time)}</small>
      ${cameras.length > 1 && html`<${Choice} label="Camera" onChange=${({ target }) => setCamera(target.value)}
        options=${cameras.map((id) => [id, evidence.setup.cameras[id].name ?? id])} />`}
      <a class="button" download="visit.mp4" href=${path`orders/${visitId}/clips/${camera}`}>MP4</a></div>`;
}
