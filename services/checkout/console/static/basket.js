// An order's lines, as a person changes them before deciding.

import { button, empty, fill, h, money, options, row, table } from "./ui.js";

// In whole ten-thousandths, so that the preview has no rounding error. The server's total is the bill.
function sum(lines) {
  const places = Math.max(0, ...lines.map(([price]) => price.split(".")[1]?.length ?? 0));
  const units = lines.reduce((total, [price, count]) => total + Math.round(price * 1e4) * count, 0);
  return (units / 1e4).toFixed(lines.length ? places : 2);
}

export function basket(order, setup) {
  const net = new Map([
    ...order.put_in.map((units) => [units.sku, -units.quantity]),
    ...order.items.map((item) => [item.sku, item.quantity]),
  ]);
  const billed = (sku) => order.items.find((item) => item.sku === sku);
  const products = new Map(Object.entries(setup.products));
  const nameOf = (sku) => products.get(sku)?.name ?? billed(sku)?.name ?? sku;
  const priceOf = (sku) => products.get(sku)?.price ?? billed(sku)?.unit_price ?? null;
  const element = h("div"), total = h("span.total");
  const adder = h("select.grow", { ariaLabel: "Add a product" },
    options([["", "Add a product…"], ...setup.skus.map((sku) => [sku, nameOf(sku)])]));
  // A button confirms the choice: arrow keys and typing change a closed list's value at every press.
  const addChosen = () => adder.value && add(adder.value, 1);
  adder.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), addChosen(), adder.blur());

  function add(sku, count) {
    net.set(sku, (net.get(sku) ?? 0) + count);
    draw();
  }

  function draw() {
    const lines = [...net].filter(([, count]) => count);
    const stepper = (sku, count) => row(button("−", () => add(sku, -1)),
      count > 0 ? count : `${-count} put in`, button("+", () => add(sku, 1)));
    const rows = lines.map(([sku, count]) => [nameOf(sku), money(priceOf(sku), ""), stepper(sku, count)]);
    const charged = lines.filter(([sku, count]) => count > 0 && priceOf(sku) && order.kind !== "restock");
    fill(element, rows.length ? table(["Product", "Price", "Taken"], rows) : empty("Nothing was taken."));
    fill(total, money(sum(charged.map(([sku, count]) => [priceOf(sku), count])), order.currency));
  }

  const side = (sign) =>
    Object.fromEntries([...net].filter(([, n]) => n * sign > 0).map(([sku, n]) => [sku, n * sign]));
  draw();
  return {
    element: [element, row(adder, button("Add", addChosen))],
    total, add, nameOf,
    focus: () => adder.focus(),
    lines: () => ({ items: side(1), put_in: side(-1) }),
  };
}
