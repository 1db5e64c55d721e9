// Runs in each page before its own scripts: lists what is on it, and acts on it.
(() => {
  const CHROME = new Set(["query", "reward-display", "sync-task-cover", "click-canvas"]);
  const NATIVE = "a,button,input,select,textarea";
  const ROLES = { A: "link", BUTTON: "button", SELECT: "select", TEXTAREA: "textarea" };
  const INPUTS = { checkbox: "checkbox", radio: "radio", button: "button", submit: "button" };
  const KEYS = { Enter: 13, Backspace: 8, ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39, ArrowDown: 40 };
  const SHORT_TIMER_MS = 1000;

  const listening = new WeakSet();
  const keyed = new WeakSet();
  const listen = EventTarget.prototype.addEventListener;
  EventTarget.prototype.addEventListener = function (type, ...rest) {
    if (this instanceof Element && (type === "click" || type === "mousedown")) listening.add(this);
    if (this instanceof Element && type.startsWith("key")) keyed.add(this);
    return listen.call(this, type, ...rest);
  };

  // A page is read once its short timers have fired, so that what is seen does not depend on load.
  const pending = new Set();
  const later = window.setTimeout.bind(window);
  const cancel = window.clearTimeout.bind(window);
  window.setTimeout = (work, delay = 0, ...rest) => {
    const id = later(work, delay, ...rest);
    if (delay <= SHORT_TIMER_MS) {
      pending.add(id);
      later(() => pending.delete(id), delay);
    }
    return id;
  };
  window.clearTimeout = (id) => {
    pending.delete(id);
    cancel(id);
  };
  window.alert = window.confirm = () => true;

  async function until(isReady, milliseconds) {
    const deadline = performance.now() + milliseconds;
    while (!isReady() && performance.now() < deadline) await new Promise((go) => later(go, 2));
  }

  const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const elements = [];

  function isShown(element) {
    return !CHROME.has(element.id) && element.checkVisibility({ visibilityProperty: true });
  }

  // A grip that is moved with the keys.
  const isSlider = (element) =>
    keyed.has(element) && element.tabIndex >= 0 && !element.matches(NATIVE) && !tidy(element.textContent);

  // What can be done with an element besides a click. Keys that only stand in for one are left out.
  function actionsOf(element) {
    const takesText = ["textbox", "textarea"].includes(nativeRole(element));
    return Object.entries({
      type: takesText,
      select: element.tagName === "SELECT",
      press: (takesText && keyed.has(element)) || isSlider(element),
      scroll: element.tagName === "TEXTAREA" && element.scrollHeight > element.clientHeight,
    }).flatMap(([action, isPossible]) => (isPossible ? [action] : []));
  }

  function nativeRole(element) {
    return element.tagName === "INPUT" ? (INPUTS[element.type] ?? "textbox") : ROLES[element.tagName];
  }

  function roleOf(element) {
    if (nativeRole(element)) return nativeRole(element);
    if (isSlider(element)) return "slider";
    const reacts = listening.has(element) || element.onclick || getComputedStyle(element).cursor === "pointer";
    const wraps = element.tagName === "LABEL" || element.querySelector(NATIVE);
    const holdsOthers = [...element.querySelectorAll("*")].some((inner) => listening.has(inner) || isSlider(inner));
    if (!reacts || wraps || holdsOthers) return null;
    return tidy(element.textContent) ? "link" : "button";
  }

  function labelOf(element) {
    const before = element.previousElementSibling;
    return element.labels?.[0] ?? (before?.tagName === "LABEL" && !before.control ? before : null);
  }

  function nameOf(element, role) {
    const hint = element.getAttribute("aria-label") || element.placeholder || element.title || element.alt;
    if (role !== "link" && role !== "button") return tidy(labelOf(element)?.textContent || hint);
    return tidy(element.textContent) || tidy(element.value || hint || element.id || element.getAttribute("class"));
  }

  function control(element, role, depth) {
    if (!elements.includes(element)) elements.push(element);
    const holdsText = role === "textbox" || role === "textarea" || role === "select";
    const chosen = element.selectedOptions && [...element.selectedOptions].map((option) => tidy(option.text));
    return {
      depth,
      role,
      number: elements.indexOf(element) + 1,
      name: nameOf(element, role),
      value: holdsText ? (chosen?.join(", ") ?? element.value) : null,
      actions: actionsOf(element),
      checked: element.checked === true,
      options: [...(element.options ?? [])].map((option) => tidy(option.text)),
    };
  }

  function walk(parent, depth, labels, nodes) {
    for (const child of parent.childNodes) {
      if (child instanceof Text) {
        const name = tidy(child.data);
        if (name && !labels.has(parent)) nodes.push({ depth, role: "text", name });
      } else if (child instanceof Element && isShown(child)) {
        const role = roleOf(child);
        if (role) {
          nodes.push(control(child, role, depth));
          continue;
        }
        const start = nodes.push({ depth, role: "group", name: child.localName });
        walk(child, depth + 1, labels, nodes);
        if (nodes.length === start) nodes.pop();
      }
    }
    return nodes;
  }

  async function state() {
    await until(() => WOB_DONE_GLOBAL || pending.size === 0, 2 * SHORT_TIMER_MS);
    const labels = new Set([...document.querySelectorAll("input,select,textarea")].map(labelOf));
    const utterance = core.getUtterance();
    return {
      task: utterance.utterance ?? utterance,
      nodes: walk(document.body, 0, labels, []),
      done: WOB_DONE_GLOBAL,
      reward: WOB_RAW_REWARD_GLOBAL,
    };
  }

  function fire(element, Kind, types) {
    const box = element.getBoundingClientRect();
    const at = { clientX: box.x + box.width / 2, clientY: box.y + box.height / 2 };
    for (const type of types) element.dispatchEvent(new Kind(type, { bubbles: true, cancelable: true, ...at }));
  }

  // False if the page turns the key down.
  function keyEvent(element, type, key) {
    const keyCode = KEYS[key] ?? (/^[a-z0-9 ]$/i.test(key) ? key.toUpperCase().charCodeAt(0) : 0);
    return element.dispatchEvent(new KeyboardEvent(type, { bubbles: true, cancelable: true, key, keyCode }));
  }

  window.harness = {
    async start(seed) {
      if (window.jQuery) jQuery.fx.off = true;
      Math.seedrandom(seed);
      core.setDataMode("train");
      core.EPISODE_MAX_TIME = 2 ** 31 - 1;
      core.startEpisodeReal();
      await until(() => WOB_TASK_READY, 10000);
      const first = await state();
      // Hidden controls count, since the tools stay the same for the whole episode.
      return { ...first, actions: [...new Set([...document.body.querySelectorAll("*")].flatMap(actionsOf))] };
    },
    click(number) {
      const element = elements[number - 1];
      fire(element, MouseEvent, ["mousedown"]);
      element.focus();
      fire(element, MouseEvent, element.disabled ? [] : ["mouseup", "click"]);
      return state();
    },
    type(number, text) {
      const element = elements[number - 1];
      element.focus();
      const taken = [...text].filter((key) => keyEvent(element, "keydown", key)).join("");
      if (!element.readOnly && !element.disabled && (taken || !text)) element.value = taken;
      fire(element, KeyboardEvent, ["input", "keyup", "change"]);
      return state();
    },
    select(number, text) {
      const element = elements[number - 1];
      element.focus();
      [...element.options].find((option) => tidy(option.text) === text).selected = true;
      fire(element, Event, ["input", "change"]);
      return state();
    },
    press(number, name) {
      const element = elements[number - 1];
      element.focus();
      for (const type of ["keydown", "keyup"]) keyEvent(element, type, name in KEYS ? name : `Arrow${name}`);
      return state();
    },
    scroll(number, end) {
      const element = elements[number - 1];
      element.scrollTop = end === "top" ? 0 : element.scrollHeight;
      // The browser's own event waits for the next frame.
      element.dispatchEvent(new Event("scroll"));
      return state();
    },
  };
})();
