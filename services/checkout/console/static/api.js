// Calls to the REST API, as the signed-in user.

export const session = { user: null };
export const isAdmin = () => session.user.role === "admin";

// path`orders/${id}` escapes what is put into it.
export const path = (texts, ...values) => `/v1/${String.raw(texts, ...values.map(encodeURIComponent))}`;

export function query(values) {
  return `?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
}

export async function call(method, url, body, extraHeaders = {}) {
  const isJson = body && !(body instanceof Blob || body instanceof FormData);
  const headers = { "X-Cabinet-Console": "1", ...extraHeaders };
  if (isJson) headers["Content-Type"] = "application/json";
  const response = await fetch(url, { method, headers, body: isJson ? JSON.stringify(body) : body });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  const message = answer?.detail ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = (url) => call("GET", url);

// Every page of a list that is ordered by `key`.
export async function getAll(name, key) {
  const limit = 500, all = [];
  for (;;) {
    const page = (await get(`/v1/${name}${query({ after: all.at(-1)?.[key], limit })}`))[name];
    all.push(...page);
    if (page.length < limit) return all;
  }
}

export function enrol(sku, photos) {
  const body = new FormData();
  photos.forEach((photo) => body.append("photos", photo, photo.name ?? "crop.jpg"));
  return call("POST", path`gallery/${sku}`, body);
}
