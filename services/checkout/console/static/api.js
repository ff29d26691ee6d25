// Calls to the REST API, as the signed-in user.

import { store } from "./store.js";

export const user = store(undefined); // null once it is known that nobody is signed in
export const isAdmin = () => user.value?.role === "admin";
export const ONLY_NEW = { "If-None-Match": "*" };

// path`orders/${id}` escapes what is put into it.
export const path = (texts, ...values) => `/v1/${String.raw(texts, ...values.map(encodeURIComponent))}`;

export function query(values) {
  return `?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
}

export async function call(method, url, body, extraHeaders = {}) {
  const isJson = body && !(body instanceof Blob || body instanceof FormData);
  const headers = { "X-Cabinet-Console": "1", ...extraHeaders };
  if (isJson) headers["Content-Type"] = "application/json";
  const response = await fetch(url, { method, headers, body: isJson ? JSON.stringify(body) : body })
    .catch(() => Promise.reject(new Error("The server cannot be reached.")));
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  if (response.status === 401) user.set(null);
  const message = answer?.detail ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = (url) => call("GET", url);

// Every page of a list that is ordered by `key`.
export async function getAll(name, key, filters = {}) {
  const limit = 500, all = [];
  for (;;) {
    const page = (await get(`/v1/${name}${query({ ...filters, after: all.at(-1)?.[key], limit })}`))[name];
    all.push(...page);
    if (page.length < limit) return all;
  }
}

// Posts [name, blob] pairs to a gallery.
export function postPhotos(url, photos) {
  const body = new FormData();
  photos.forEach(([name, blob]) => body.append("photos", blob, name));
  return call("POST", url, body);
}

// Changes a cabinet's set-up as it stands now, one change after another, so that none undoes another.
let changing = Promise.resolve();
export function changeCabinet(id, edit) {
  return (changing = changing.catch(() => {}).then(async () => {
    const cabinet = await get(path`cabinets/${id}`);
    edit(cabinet);
    await call("PUT", path`cabinets/${id}`, cabinet);
  }));
}
