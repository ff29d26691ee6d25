// How pages load, save and listen to the keyboard.

import { user } from "./api.js";
import { store } from "./store.js";
import { useEffect, useLayoutEffect, useRef, useState } from "./vendor/hooks.js";

export { useEffect, useLayoutEffect, useRef, useState };
export const notice = store(null);

let noticeTimer;
export function toast(message, isError = false) {
  notice.set({ message, isError });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.set(null), isError ? 12000 : 4000);
}

export function useLatest(value) {
  const held = useRef();
  held.current = value;
  return held;
}

// Gives {data, error, refresh}. What was loaded stays until its successor has come.
export function useLoad(load, inputs = [], everyMs = 0) {
  const [state, setState] = useState({}), latest = useLatest(load), turn = useRef(0), person = user.use();
  async function refresh() {
    const mine = ++turn.current;
    const next = await latest.current().then((data) => ({ data, error: null }), (error) => ({ error }));
    if (mine === turn.current) setState((old) => ({ ...old, ...next }));
  }
  useLayoutEffect(() => {
    if (!person) return;
    refresh();
    const timer = everyMs && setInterval(refresh, everyMs);
    return () => clearInterval(timer);
  }, [person, everyMs, ...inputs]);
  return { ...state, refresh };
}

// An event handler that runs once at a time, and shows its error.
export function useAction(work) {
  const busy = useRef(false);
  return async (event) => {
    event?.preventDefault?.();
    if (busy.current) return;
    busy.current = true;
    try {
      await work(event);
    } catch (error) {
      toast(error.message, true);
    } finally {
      busy.current = false;
    }
  };
}

// Gives a function that runs jobs one after another, so that none is dropped or overtaken.
export function useQueue() {
  const last = useRef(Promise.resolve());
  return (job) => (last.current = last.current.then(job).catch((error) => toast(error.message, true)));
}

export function useKeys(keys) {
  const latest = useLatest(keys);
  useLayoutEffect(() => {
    function onKey(event) {
      const { key, target } = event, work = latest.current[key.length === 1 ? key.toLowerCase() : key];
      if (key === "Escape") target.blur();
      const typing = target.matches("input:not([type=checkbox], [type=range]), select, dialog *");
      const pressing = [" ", "Enter"].includes(key) && target.matches("a, button, input, summary");
      // A key held down must not run through the queue, deciding orders that nobody has seen.
      const held = event.repeat && !key.startsWith("Arrow");
      if (!work || !user.value || typing || pressing || held || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      work();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
