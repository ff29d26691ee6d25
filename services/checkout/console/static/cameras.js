// A cabinet's cameras. Changes to one are a draft until it is saved.

import { call, path, query } from "./api.js";
import { toast } from "./hooks.js";
import { RegionEditor } from "./regions.js";
import { address, idFor } from "./text.js";
import { badge, Button, Card, Choice, DropZone, Field, Form, html } from "./ui.js";

const MODES = [["video", "Video while the door is open"], ["snapshot", "A photo before and after"]];
export const newCamera = (name) => ({ name, shelf: [[0, 0.8], [1, 0.8], [1, 1.08], [0, 1.08]], ignore: [], mode: "video" });

async function testReplay(cabinetId, camera, video) {
  toast("Sending the video…");
  const id = `test-${Date.now()}-${crypto.getRandomValues(new Uint32Array(1))}`;
  await call("POST", "/v1/visits", { visit_id: id, cabinet_id: cabinetId, test: true });
  await call("POST", path`visits/${id}/video` + query({ camera }), video);
  await call("POST", path`visits/${id}/close`, { frames: {} });
  location.assign(address("orders", id));
}

export function Cameras({ id, cameras, change, drafts, setDrafts }) {
  async function add({ name }, form) {
    const key = idFor(name, "camera");
    await change((now) => {
      if (now.cameras[key]) throw new Error(`There is already a camera "${key}".`);
      now.cameras[key] = newCamera(name.trim());
    });
    form.reset();
  }

  function card([key, stored]) {
    const draft = drafts[key], camera = draft ?? stored, name = stored.name ?? key;
    const setDraft = (next) => setDrafts((all) => ({ ...all, [key]: next }));
    async function save() {
      await change((now) => { now.cameras[key] = camera; });
      setDrafts((all) => (all[key] === draft ? { ...all, [key]: null } : all));
    }
    async function test([[, video]]) {
      if (draft && !confirm("Save this camera's changes, and test them?")) return;
      if (draft) await save();
      await testReplay(id, key, video);
    }
    const remove = () => confirm(`Remove camera "${name}"?`) && change((now) => delete now.cameras[key]).then(() => setDraft(null));
    return html`<${Card} key=${key} title=${html`Camera "${name}" ${draft && badge("Unsaved", "warn")}`}>
      <p class="faint">Its firmware calls it <code>${key}</code>.</p>
      <${RegionEditor} frame=${path`cabinets/${id}/frames/${key}`} name=${name} camera=${camera} edit=${setDraft} />
      <div class="row end"><${Choice} label="Mode" options=${MODES} value=${camera.mode}
          onChange=${({ target }) => setDraft({ ...camera, mode: target.value })} />
        <${Button} class="primary" disabled=${!draft} run=${save}>Save camera<//>
        ${draft && html`<${Button} run=${() => setDraft(null)}>Discard changes<//>`}
        ${Object.keys(cameras).length > 1 && html`<${Button} class="danger" run=${remove}>Remove camera<//>`}</div>
      <${DropZone} label="Test the regions on a video from this camera. Nothing is charged." receive=${test} /><//>`;
  }

  return html`${Object.entries(cameras).map(card)}
    <${Card}><${Form} run=${add} submit="Add camera"><${Field} label="Another camera's name" name="name" maxlength="100" /><//><//>`;
}
