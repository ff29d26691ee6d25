// Draws a camera's shelf and ignore regions on a frame from it.

import { path } from "./api.js";
import { button, dropZone, fill, h, outline, row } from "./ui.js";

const MARGIN = 0.1; // of the picture on each side, for a shelf that lies past its edge
const GRAB_PIXELS = 18;

// Edits `camera` in place.
export function regionEditor(cabinetId, name, camera) {
  const canvas = h("canvas.editor", { width: 960, height: 540, ariaLabel: `Regions of camera ${name}` });
  const picture = h("img", { src: path`cabinets/${cabinetId}/frames/${name}`, onload: draw });
  const hint = h("p.faint");
  const toCanvas = (point) => point.map((value) => (value + MARGIN) / (1 + 2 * MARGIN));
  let drawing = null, dragged = null;

  function draw() {
    const context = canvas.getContext("2d"), known = picture.naturalWidth > 0;
    canvas.height = known ? Math.round((canvas.width * picture.naturalHeight) / picture.naturalWidth) : 540;
    const [start] = toCanvas([0]), span = 1 - 2 * start;
    const frame = [start * canvas.width, start * canvas.height, span * canvas.width, span * canvas.height];
    context.fillStyle = "#555";
    if (known) context.drawImage(picture, ...frame); else context.fillRect(...frame);
    for (const polygon of [camera.shelf, ...camera.ignore]) {
      const points = polygon.map(toCanvas), colour = polygon === camera.shelf ? "#28aaff" : "#ff5a4f";
      outline(context, points, colour);
      context.fillStyle = colour;
      points.forEach(([x, y]) => context.fillRect(x * canvas.width - 6, y * canvas.height - 6, 12, 12));
    }
    fill(hint, known ? "" : "No frame has come from this camera yet; drop a picture from it below. ",
      drawing ? "Click each corner in turn, then save. " : "Drag a corner to move it. ",
      "What leaves the blue shelf is taken; red is ignored. Corners may lie outside the picture.");
  }

  function pointAt(event) {
    const box = canvas.getBoundingClientRect();
    const shares = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    return shares.map((share) => +(share * (1 + 2 * MARGIN) - MARGIN).toFixed(3));
  }

  canvas.onpointerdown = (event) => {
    const point = pointAt(event), { width, height } = canvas.getBoundingClientRect();
    dragged = [camera.shelf, ...camera.ignore].flat().find(([x, y]) =>
      Math.hypot((x - point[0]) * width, (y - point[1]) * height) < GRAB_PIXELS);
    if (!dragged && drawing) drawing.push((dragged = point));
    canvas.setPointerCapture(event.pointerId);
    draw();
  };
  canvas.onpointermove = (event) => dragged && (dragged.splice(0, 2, ...pointAt(event)), draw());
  canvas.onpointerup = canvas.onpointercancel = () => { dragged = null; };

  const tool = (label, work) => button(label, () => { work(); draw(); });
  draw();
  return [
    hint, canvas,
    row(tool("Draw the shelf", () => { drawing = camera.shelf = []; }),
      tool("Add an ignore region", () => camera.ignore.push((drawing = []))),
      tool("Clear ignore regions", () => { camera.ignore = []; drawing = null; })),
    dropZone("Draw on a picture of your own", "image/*", ([file]) => { picture.src = URL.createObjectURL(file); }),
  ];
}
