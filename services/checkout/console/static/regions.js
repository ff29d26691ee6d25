// Draws a camera's shelf and ignore regions on a frame from it.

import { call } from "./api.js";
import { toast, useLayoutEffect, useRef, useState } from "./hooks.js";
import { Button, Canvas, DropZone, html, outline } from "./ui.js";

const MARGIN = 0.1; // of the picture on each side, for a shelf that lies past its edge
const GRAB_PIXELS = 18;
const toCanvas = (point) => point.map((value) => (value + MARGIN) / (1 + 2 * MARGIN));

function pointAt({ target, clientX, clientY }) {
  const box = target.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (clientY - box.top) / box.height]
    .map((share) => +(share * (1 + 2 * MARGIN) - MARGIN).toFixed(3));
}

export function RegionEditor({ frame, name, camera, edit }) {
  const [src, setSrc] = useState(frame), [picture, setPicture] = useState(null);
  const [started, setStarted] = useState(null), dragged = useRef(null);
  useLayoutEffect(() => { Object.assign(new Image(), { src, onload: ({ target }) => setPicture(target) }); }, [src]);
  const polygons = [camera.shelf, ...camera.ignore], drawing = polygons[started] ? started : null;
  const change = ([shelf, ...ignore]) => edit({ ...camera, shelf, ignore });
  const put = ([polygon, corner], point) => change(polygons.with(polygon, polygons[polygon].toSpliced(corner, 1, point)));
  const start = (place) => { change(polygons.toSpliced(place, 1, [])); setStarted(place); };

  function draw(context) {
    const { canvas } = context, [edge] = toCanvas([0]), span = 1 - 2 * edge;
    canvas.height = picture ? Math.round((canvas.width * picture.naturalHeight) / picture.naturalWidth) : 540;
    const inner = [edge * canvas.width, edge * canvas.height, span * canvas.width, span * canvas.height];
    context.fillStyle = "#555";
    if (picture) context.drawImage(picture, ...inner); else context.fillRect(...inner);
    polygons.forEach((polygon, place) => {
      const points = polygon.map(toCanvas), colour = place ? "#ff5a4f" : "#28aaff";
      outline(context, points, colour);
      context.fillStyle = colour;
      points.forEach(([x, y]) => context.fillRect(x * canvas.width - 6, y * canvas.height - 6, 12, 12));
    });
  }

  function press(event) {
    const point = pointAt(event), { width, height } = event.target.getBoundingClientRect();
    const isNear = ([x, y]) => Math.hypot((x - point[0]) * width, (y - point[1]) * height) < GRAB_PIXELS;
    const polygon = polygons.findIndex((corners) => corners.some(isNear));
    if (polygon >= 0) dragged.current = [polygon, polygons[polygon].findIndex(isNear)];
    else if (drawing !== null) put((dragged.current = [drawing, polygons[drawing].length]), point);
    event.target.setPointerCapture(event.pointerId);
  }

  async function propose([[, video]]) {
    const { shelf, frame: jpeg } = await call("POST", "/v1/regions", video);
    setSrc(URL.createObjectURL(new Blob([Uint8Array.from(atob(jpeg), (letter) => letter.charCodeAt(0))])));
    change([shelf, ...camera.ignore]);
    toast("Check that the edge lies on the shelves' front, then save.");
  }

  const release = () => { dragged.current = null; };
  return html`<p class="faint">${!picture && "No frame has come from this camera yet; drop a picture from it below. "}
      ${drawing === null ? "Drag a corner to move it. " : "Click each corner in turn, then save. "}
      What leaves the blue shelf is taken; red is ignored. Corners may lie outside the picture.</p>
    <${Canvas} class="editor" width="960" aria-label=${`Regions of camera ${name}`} draw=${draw} onPointerDown=${press}
      onPointerMove=${(event) => dragged.current && put(dragged.current, pointAt(event))} onPointerUp=${release} onPointerCancel=${release} />
    <div class="row"><${Button} run=${() => start(0)}>Draw the shelf<//>
      <${Button} run=${() => start(polygons.length)}>Add an ignore region<//>
      <${Button} run=${() => change([camera.shelf])}>Clear ignore regions<//></div>
    <${DropZone} label="Propose the shelf from a video of a reach into the farthest shelf" receive=${propose} />
    <${DropZone} label="Draw on a picture of your own" accept="image/*" receive=${([[, file]]) => setSrc(URL.createObjectURL(file))} />`;
}
