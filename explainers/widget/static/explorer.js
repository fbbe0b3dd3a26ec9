// The controls, and the exchange with the kernel. No prediction is computed here.

const IDLE_MS = 300;
const SEARCH_FROM = 16;
const GUIDE =
  "Each curve shows the prediction as that input alone changes, all on one scale. " +
  "It is faint where the value would be unusual for such a row. Grey bars show the data.";

// Keeps one request with the kernel at a time, and merges those that come up meanwhile.
function connect(model, onIdle) {
  let [waiting, changes, sent, timer] = [null, new Map(), null, null];
  const flush = () => {
    clearTimeout(timer);
    if (sent) return;
    if (!waiting) return void (timer = setTimeout(onIdle, IDLE_MS));
    sent = { ...waiting, changes: [...changes.values()], id: Math.random() };
    [waiting, changes] = [null, new Map()];
    model.send(sent);
  };
  return {
    ask(request, change) {
      if (request.reset) changes.clear();
      if (change) changes.set(change.control, change);
      waiting = { ...waiting, ...request };
      // A change must not wait for slow work that it would make stale.
      if (change || request.reset) delete waiting.judge;
      flush();
    },
    answered(id) {
      const request = sent?.id === id ? sent : null;
      if (request) sent = null;
      return request;
    },
    flush,
    stop: () => clearTimeout(timer),
    hasWaiting: () => waiting !== null,
    isAhead: (control) => changes.has(control),
    isChanging: () => changes.size > 0 || sent?.changes.length > 0 || Boolean(sent?.reset),
  };
}

function buildControl(control, number, parent, set) {
  const card = element("div", "ex-control", parent);
  const top = element("div", "ex-top", card);
  const title = element("span", "ex-title", top, control.title);
  title.title = control.title;
  const flag = element("span", "ex-flag", top, "unusual");
  flag.title = "Rows like this one rarely have such a value.";
  const undo = element("button", "ex-undo", top, "↺");
  undo.title = undo.ariaLabel = `Back to ${control.first}`;
  undo.onclick = () => set({});
  const field = element(control.kind === "menu" ? "select" : "input", "ex-field", top);
  field.ariaLabel = control.title;
  const parts = { card, field, flag, undo, number, control };
  if (control.kind === "menu") {
    for (const text of control.stops) element("option", "", field, text);
    // Stands for a value that the data never has.
    parts.other = element("option", "", field);
    parts.other.disabled = true;
    field.onchange = () => set({ stop: field.selectedIndex });
  } else {
    field.placeholder = "missing";
    field.size = Math.max(5, control.first.length, control.stops.at(-1)?.length ?? 0);
    field.oninput = () => (parts.isTyping = true);
    const commit = () => {
      if (parts.isTyping) set({ text: field.value });
      parts.isTyping = false;
    };
    field.addEventListener("blur", commit);
    field.addEventListener("keydown", ({ key }) => key === "Enter" && commit());
  }
  if (control.kind === "text") return parts;
  parts.svg = shape("svg", { class: "ex-curve" }, card);
  const stopAt = ({ clientX }) => {
    const { left, width } = parts.svg.getBoundingClientRect();
    const [share, count] = [(clientX - left) / width, control.stops.length];
    const place = control.kind === "menu" ? share * count - 0.5 : share * (count - 1);
    return Math.min(count - 1, Math.max(0, Math.round(place)));
  };
  parts.svg.onclick = (event) => set({ stop: stopAt(event) });
  if (control.kind === "slider") {
    const slider = (parts.slider = element("input", "ex-slider", card));
    Object.assign(slider, { type: "range", min: 0, max: control.stops.length - 1 });
    slider.ariaLabel = `${control.title} slider`;
    slider.oninput = () => {
      field.value = slider.ariaValueText = control.stops[slider.value];
      set({ stop: Number(slider.value) });
    };
  }
  const foot = element("div", "ex-foot", card);
  const showEnds = () => {
    const { stops, kind } = control;
    const texts = kind === "slider" ? [stops[0], stops.at(-1)] : stops.length <= 7 ? stops : [];
    foot.className = `ex-foot ex-${kind}-foot`;
    foot.replaceChildren(...texts.map((text) => element("span", "", null, text)));
  };
  parts.svg.onmouseleave = showEnds;
  parts.svg.onmousemove = (event) => {
    const stop = stopAt(event);
    const distance = ([place]) => Math.abs(place - stop) + !Number.isInteger(place) * 1e9;
    const curves = (parts.curves || []).filter((points) => points.length);
    const points = curves.map((own) => own.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
    if (!points.length) return;
    foot.className = "ex-foot";
    foot.textContent = `${control.stops[points[0][0]]}: ${points.map((p) => p[2]).join(", ")}`;
  };
  showEnds();
  return parts;
}

function showValue(parts, [text, place, isMissing]) {
  const { control, field, slider, other } = parts;
  if (other) {
    Object.assign(other, { textContent: text, hidden: place !== null });
    field.selectedIndex = place ?? control.stops.length;
  } else if (!parts.isTyping) field.value = isMissing ? "" : text;
  if (slider) {
    if (place !== null) slider.value = Math.round(place);
    slider.ariaValueText = text;
    slider.classList.toggle("ex-unset", place === null);
  }
}

function verdictOf(view, controls) {
  const unusual = controls.filter((_, at) => view.judged[at]?.unusual).map(({ title }) => title);
  if (unusual.length) {
    const more = unusual.length > 5 ? ` and ${unusual.length - 5} more` : "";
    return ["ex-warning", `Unusual for such a row: ${unusual.slice(0, 5).join(", ")}${more}.`];
  }
  if (view.judged.includes(false)) return ["", "Checking whether this row is plausible…"];
  return ["", view.judged.some(Boolean) ? "No value is unusual for such a row." : ""];
}

function render({ model, el }) {
  const { controls, models, outputs } = model.get("_layout");
  // The last two classes keep a notebook from reading "$x$" as mathematics.
  const root = element("div", "ex-explorer tex2jax_ignore mathjax_ignore", el);
  const bar = element("div", "ex-toolbar", root);
  const quantity = element("span", "ex-quantity", bar);
  const chooser = element("select", "ex-output", outputs.length > 1 ? bar : null);
  for (const output of outputs) element("option", "", chooser, output);
  const search = element("input", "ex-search", controls.length >= SEARCH_FROM ? bar : null);
  Object.assign(search, { type: "search", placeholder: `Find among ${controls.length} inputs` });
  [chooser.ariaLabel, search.ariaLabel] = ["Output", "Find an input"];
  const reset = element("button", "ex-reset", bar, "Reset");
  const body = element("div", "ex-body", root);
  const [list, side] = [element("div", "ex-controls", body), element("div", "ex-side", body)];
  const [status, refusal] = [element("p", "", side), element("p", "ex-error", side)];
  const falls = element("div", "ex-models", side);
  [status.role, refusal.role] = ["status", "alert"];
  const notes = element("p", "ex-notes", root);

  let error = null;
  const isUnjudged = () => model.get("_view").judged.includes(false);
  const kernel = connect(model, () => isUnjudged() && kernel.ask({ judge: true }));
  const ask = (request, change) => {
    kernel.ask(request, change);
    root.classList.toggle("ex-busy", kernel.isChanging());
  };
  const cards = controls.map((control, number) =>
    buildControl(control, number, list, (change) => ask({}, { control: number, ...change })),
  );

  function draw() {
    const view = model.get("_view");
    const isChanged = view.values.map(([text], at) => text !== controls[at].first);
    const estimates = view.curves.filter(Boolean).flat(2).map(([, value]) => value);
    const cutoffs = cutoffsOf(view);
    const up = scaleOf([...estimates, ...cutoffs]);
    [quantity.textContent, chooser.selectedIndex] = [view.quantity, view.output];
    reset.disabled = !isChanged.includes(true);
    drawWaterfalls(falls, view, models, isChanged.includes(true));
    cards.forEach((parts, at) => {
      if (!kernel.isAhead(at)) showValue(parts, view.values[at]);
      parts.card.classList.toggle("ex-changed", isChanged[at]);
      parts.card.classList.toggle("ex-unusual", Boolean(view.judged[at]?.unusual));
      parts.card.classList.toggle("ex-refused", Boolean(error?.controls.includes(at)));
      parts.curves = view.curves[at];
      if (!parts.svg) return;
      const [own, rare] = [view.values[at][1], new Set(view.judged[at]?.places)];
      drawCurve(parts.svg, parts.control, parts.curves, { up, models, cutoffs, own, rare });
      if (parts.curves === null) {
        shape("text", { x: 0, y: "45%" }, parts.svg).textContent = "The model refuses some values.";
      }
    });
    [status.className, status.textContent] = verdictOf(view, controls);
    refusal.textContent = error ? `That change was not made. ${error.text}` : "";
    notes.textContent = [GUIDE, ...view.notes].join(" ");
  }

  const onView = () => {
    if (!kernel.isChanging()) (draw(), kernel.flush());
  };
  const onMessage = ({ answered }) => {
    const request = kernel.answered(answered);
    if (!request) return;
    if (request.changes.length || request.reset) error = model.get("_view").error;
    draw();
    if (request.judge && isUnjudged() && !kernel.hasWaiting()) kernel.ask({ judge: true });
    else kernel.flush();
    root.classList.toggle("ex-busy", kernel.isChanging());
  };
  model.on("change:_view", onView);
  model.on("msg:custom", onMessage);

  // Only the controls in sight get curves, which keeps a change quick on wide data.
  const inSight = new Set();
  const watcher = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        inSight[isIntersecting ? "add" : "delete"](cards.findIndex(({ card }) => card === target));
      }
      if (inSight.size) ask({ sight: [...inSight].sort((a, b) => a - b) });
    },
    { root: list },
  );
  for (const { card } of cards) watcher.observe(card);
  search.oninput = () => {
    const wanted = search.value.trim().toLowerCase();
    for (const { card, control } of cards) {
      card.hidden = !`${control.title} ${control.name}`.toLowerCase().includes(wanted);
    }
  };
  // Otherwise JupyterLab takes keys for its own shortcuts. It must be set on what has the focus.
  for (const node of root.querySelectorAll("input, select, button")) {
    node.dataset.lmSuppressShortcuts = "true";
  }
  chooser.onchange = () => ask({ output: chooser.selectedIndex });
  reset.onclick = () => ask({ reset: true });
  draw();
  kernel.flush();
  return () => {
    watcher.disconnect();
    kernel.stop();
    model.off("change:_view", onView);
    model.off("msg:custom", onMessage);
  };
}

export default { render };
