// A reviewer's answers, as plain data. Each is a number of one product, carried one way:
// {reach, way, sku, count, track, doubt}. `reach` is null for what no reach shows, `sku` is null for
// nothing (count 0) or for a thing still to be named, and `track` is its place in the evidence.

export const WAYS = { brought: "return", took: "take" };

export const isUnnamed = ({ sku, count }) => count > 0 && sku === null;
export const onLeg = (one, other) => one.reach === other.reach && one.way === other.way;

export function legsOf(reach, way, evidence) {
  return evidence.legs.filter(({ camera, type, t_ms }) =>
    camera === reach.camera && type === WAYS[way] && t_ms === (way === "took" ? reach.leaves_ms : reach.enters_ms));
}

function tally(skus) {
  const named = [...new Set(skus)].filter((sku) => sku !== null);
  return [
    ...named.map((sku) => ({ sku, count: skus.filter((one) => one === sku).length })),
    ...skus.filter((sku) => sku === null).map(() => ({ sku: null, count: 1 })),
  ];
}

// Gives each line the track that it was most likely read from.
function withTracks(lines, numbers, { tracks }) {
  const free = numbers.toSorted((a, b) => (tracks[b].chance ?? 1) - (tracks[a].chance ?? 1));
  return (lines.length ? lines : [{ sku: null, count: 0 }]).map((line) => {
    const alike = free.findIndex((number) => (tracks[number].identity?.sku ?? null) === line.sku);
    const [track] = free.splice(Math.max(alike, 0), 1), seen = tracks[track];
    const chance = seen ? seen.chance ?? 1 : 0;
    return { ...line, track, doubt: line.count ? 1 - chance * (seen?.identity?.confidence ?? 0) : chance };
  });
}

function netOf(answers) {
  const net = new Map();
  for (const { sku, count, way } of answers) net.set(sku, (net.get(sku) ?? 0) + (way === "took" ? count : -count));
  net.delete(null);
  return net;
}

// The answers that give the order as it stands.
export function firstAnswers(order, evidence) {
  const tracksOf = (way, wanted) => [...evidence.tracks.keys()].filter((number) =>
    evidence.tracks[number].crossings.some((one) => one.type === WAYS[way] && wanted(one, evidence.tracks[number])));
  const filmed = order.reaches.flatMap((reach, place) => Object.keys(WAYS).flatMap((way) => {
    const numbers = tracksOf(way, ({ t_ms }, { camera }) =>
      camera === reach.camera && reach.enters_ms <= t_ms && t_ms <= reach.leaves_ms);
    const unseen = Math.max(0, ...legsOf(reach, way, evidence).map((leg) => leg.unseen));
    const carried = reach[way].filter((sku) => sku !== null || order.status !== "settled");
    return withTracks(tally(carried), numbers, evidence)
      .map((line) => ({ ...line, reach: place, way, doubt: line.doubt + unseen }));
  }));
  const rest = netOf([
    ...order.items.map(({ sku, quantity }) => ({ sku, count: quantity, way: "took" })),
    ...order.put_in.map(({ sku, quantity }) => ({ sku, count: quantity, way: "brought" })),
    ...filmed.map((answer) => ({ ...answer, count: -answer.count })),
  ]);
  const others = Object.keys(WAYS).flatMap((way) => {
    const lines = [...rest].map(([sku, n]) => ({ sku, count: way === "took" ? n : -n })).filter(({ count }) => count > 0);
    const open = !filmed.length && order.status !== "settled";
    const unknown = order.events.filter(({ sku, type }) => open && sku === null && type === WAYS[way]);
    return withTracks([...lines, ...tally(unknown.map(() => null))], tracksOf(way, () => !filmed.length), evidence)
      .map((line) => ({ ...line, reach: null, way, doubt: filmed.length ? -1 : line.doubt + (way === "took") / 100 }));
  });
  return [...filmed, ...others];
}

// The place of the answer to look at first.
export function mostDoubtful(order, answers) {
  const blamed = order.reasons.find(({ reach }) => reach !== null)?.reach;
  const weights = answers.map((one) => 8 * isUnnamed(one) + 4 * (one.reach === blamed) + one.doubt);
  return weights.indexOf(Math.max(...weights));
}

// The part of a resolution that says what was carried.
export function carried(order, answers) {
  const units = (reach, way) => Object.fromEntries([...netOf(answers.filter((one) => onLeg(one, { reach, way })))]
    .map(([sku, count]) => [sku, Math.abs(count)]).filter(([, count]) => count));
  const answer = (reach) => ({ brought: units(reach, "brought"), took: units(reach, "took") });
  return { reaches: order.reaches.map((_, place) => answer(place)), elsewhere: answer(null) };
}
