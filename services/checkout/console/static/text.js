// Values as people read and type them.

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
export const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
export const money = (amount, currency) => (amount === null ? "no price" : `${amount} ${currency ?? ""}`.trim());
export const decimal = (typed) => typed.trim().replace(/,(\d{1,2})$/, ".$1");
export const items = (order) => order.items.map((item) => `${item.quantity} × ${item.name}`).join(", ");
export const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

const folded = (text) => text.normalize("NFKC").toLowerCase().trim();
export const matches = (typed, ...texts) => folded(texts.join(" ")).includes(folded(typed));

// The id that firmware uses for what people call `name`: "Büro 2" gives "buro-2".
export function idFor(name, kind) {
  const typed = name.trim();
  if (/^\w[\w.:@+=-]*$/.test(typed)) return typed;
  const plain = folded(typed).normalize("NFD").replace(/\p{M}/gu, "").replaceAll("ß", "ss");
  const sum = [...plain].reduce((total, letter) => (total * 31 + letter.codePointAt(0)) % 36 ** 4, 0);
  const words = plain.match(/[a-z0-9]+/g) ?? [];
  return (words.length && !/[^\P{L}a-z]/u.test(plain) ? words : [kind, ...words, sum.toString(36)]).join("-");
}

export const REASONS = {
  not_closed: "Never closed", frames_missing: "Frames missing", camera_silent: "Camera silent",
  camera_blinded: "Camera blinded", camera_frozen: "Camera frozen", footage_gap: "Gap in the footage",
  footage_refused: "Footage refused", unclear_movement: "Unclear movement", unseen_item: "Unseen item",
  unexplained_change: "Unexplained change", cameras_disagree: "Cameras disagree",
  unknown_product: "Unknown product", close_call: "Close call", out_of_range: "Out of range",
  unpriced_product: "No price", mixed_currencies: "Mixed currencies", surplus_return: "Surplus return",
  shape_changed: "Shape changed", suspect_return: "Suspect return", over_hold: "Over the hold",
  stage_failed: "A service failed", stage_silent: "A service was silent",
};
