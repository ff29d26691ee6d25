// Plays a visit's stored frames with its tracks drawn over them.

import { path } from "./api.js";
import { button, empty, fill, h, options, outline, row, seconds } from "./ui.js";

const LOADED_AHEAD = 30;
const BOX_HOLD_MS = 260;
const LEAD_MS = 800; // shown before an event
const LONGEST_PAUSE_MS = 300; // between frames; a settled order keeps only those round its events

export function player(order, evidence, signal) {
  const cameras = Object.keys(evidence.frames).filter((name) => evidence.frames[name].length);
  if (!cameras.length) {
    const why = { erased: "The footage has been erased.", trimmed: "Nothing happened, so no footage was kept." };
    return { element: empty(why[evidence.footage] ?? "There is no footage yet."), keys: {} };
  }
  let camera = cameras[0], index = 0, playing = true, images = new Map();
  const frames = () => evidence.frames[camera];
  const canvas = h("canvas", { width: 960, height: 540, ariaLabel: "The visit's footage" });
  const clock = h("small"), download = h("a.button", { download: "visit.mp4" }, "MP4");
  const slider = h("input.grow", { type: "range", ariaLabel: "Frame", oninput: () => stopAt(+slider.value) });
  const chooser = h("select", { ariaLabel: "Camera", hidden: cameras.length < 2 }, options(cameras.map((n) => [n, n])));
  const toggle = () => { playing = !playing; draw(); };
  const playButton = button("Pause", toggle);
  chooser.onchange = () => seek(chooser.value, frames()[index][1]);

  function image(at) {
    const src = path`orders/${order.visit_id}/frames/${camera}/${frames()[at][0]}`;
    if (!images.has(src)) images.set(src, h("img", { src, onload: () => at === index && draw() }));
    return images.get(src);
  }

  function draw() {
    const picture = image(index), time = frames()[index][1], context = canvas.getContext("2d");
    Object.assign(slider, { max: frames().length - 1, value: index });
    fill(clock, seconds(time));
    fill(playButton, playing ? "Pause" : "Play");
    download.href = path`orders/${order.visit_id}/clips/${camera}`;
    if (!picture.naturalWidth) return;
    canvas.height = Math.round((canvas.width * picture.naturalHeight) / picture.naturalWidth);
    context.drawImage(picture, 0, 0, canvas.width, canvas.height);
    outline(context, evidence.setup.cameras[camera].shelf, "#28aaff");
    for (const track of evidence.tracks.filter((one) => one.camera === camera)) {
      const seen = track.sightings.findLast((one) => one.t_ms <= time);
      if (!seen || time - seen.t_ms > BOX_HOLD_MS || time > track.sightings.at(-1).t_ms) continue;
      const [x1, y1, x2, y2] = seen.box, colour = track.crossings.length ? "#3cc85a" : "#ffaa00";
      outline(context, [[x1, y1], [x2, y1], [x2, y2], [x1, y2]], colour);
      Object.assign(context, { fillStyle: "#fff", font: "bold 22px system-ui", shadowColor: "#000", shadowBlur: 5 });
      context.fillText(track.identity?.sku ?? "unknown", x1 * canvas.width, Math.max(y1 * canvas.height - 8, 24));
      context.shadowBlur = 0;
    }
  }

  function stopAt(at) {
    playing = false;
    index = Math.min(Math.max(at, 0), frames().length - 1);
    draw();
  }

  function seek(name, time) {
    camera = chooser.value = cameras.includes(name) ? name : camera;
    index = Math.max(frames().findIndex(([, t]) => t >= time), 0);
    draw();
  }

  function tick() {
    if (signal.aborted) return;
    const count = frames().length, next = (index + 1) % count;
    for (let ahead = 0; ahead < LOADED_AHEAD; ahead++) image((index + ahead) % count);
    if (playing && image(next).complete) {
      index = next;
      draw();
    }
    const gap = (frames()[index + 1]?.[1] ?? Infinity) - frames()[index][1];
    setTimeout(tick, Math.max(Math.min(gap, count > 2 ? LONGEST_PAUSE_MS : 1000), 15));
  }

  const timeline = order.events.map((event) => button(
    `${seconds(event.t_ms)} · ${event.type} ${event.sku ?? "unknown"}`,
    () => { playing = true; seek(event.camera, event.t_ms - LEAD_MS); }));
  for (const reach of order.reaches.filter(({ brought, took }) => !brought.length && !took.length)) {
    timeline.push(button(`${seconds(reach.enters_ms)} · empty reach`,
      () => { playing = true; seek(reach.camera, reach.enters_ms - LEAD_MS); }));
  }
  const doubted = order.reaches[order.reasons.find((one) => one.reach !== null)?.reach];
  seek((doubted ?? order.events[0])?.camera, (doubted?.enters_ms ?? order.events[0]?.t_ms ?? 0) - LEAD_MS);
  tick();
  return {
    element: [canvas, row(playButton, slider, clock, chooser, download), row(timeline)],
    keys: { " ": toggle, ArrowLeft: () => stopAt(index - 1), ArrowRight: () => stopAt(index + 1) },
  };
}
