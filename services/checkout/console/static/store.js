// A value that outlives pages. A component that calls `use` is drawn again when it changes.

import { useLayoutEffect, useState } from "./vendor/hooks.js";

export function store(value) {
  const listeners = new Set();
  return {
    value,
    set(next) {
      this.value = next;
      listeners.forEach((listener) => listener({}));
    },
    use() {
      const [, redraw] = useState();
      useLayoutEffect(() => (listeners.add(redraw), () => listeners.delete(redraw)), []);
      return this.value;
    },
  };
}
