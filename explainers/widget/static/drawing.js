// Drawing numbers that the kernel has computed. Every text goes in as text, never as markup.

function element(tag, className, parent, text) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  if (text !== undefined) node.textContent = text;
  parent?.append(node);
  return node;
}

function shape(tag, attributes, parent) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  parent?.append(node);
  return node;
}

// Returns a function from a value to its share, in percent, of the range of all values.
function scaleOf(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (!(high - low > 1e-12 * Math.max(Math.abs(low), Math.abs(high)))) return () => 50;
  return (value) => (100 * (value - low)) / (high - low);
}

const cutoffsOf = (view) => view.models.map(({ cutoff }) => cutoff).filter((at) => at !== null);

function drawWaterfalls(parent, view, models, isChanged) {
  const totals = view.models.flatMap(({ bars }) => bars.map((bar) => bar.total));
  const x = scaleOf([...totals, ...cutoffsOf(view)]);
  const mark = (track, className, from, to = from) => {
    const node = element("div", className, track);
    node.style.left = `${x(Math.min(from, to))}%`;
    if (to !== from) node.style.width = `${Math.abs(x(to) - x(from))}%`;
    return node;
  };
  parent.replaceChildren();
  view.models.forEach(({ bars, first, cutoff, cutoffText }, number) => {
    const { label, color } = models[number];
    const [section, last] = [element("section", "ex-model", parent), bars.at(-1)];
    const heading = element("div", "ex-heading", section);
    element("span", "ex-prediction", heading, last.text).style.color = color;
    const remarks = [label];
    if (isChanged) remarks.push(`was ${first}`);
    if (cutoff !== null) {
      const side = last.total >= cutoff - 1e-12 ? "reaches" : "below";
      remarks.push(`${side} the cutoff of ${cutoffText}`);
    }
    element("span", "ex-remark", heading, remarks.join(" · "));
    const table = element("div", "ex-waterfall", section);
    for (const { name, hint, change, total, text } of bars) {
      const line = element("div", change === null ? "ex-step ex-end" : "ex-step", table);
      line.title = hint;
      element("span", "ex-name", line, name);
      element("span", "ex-number", line, text);
      const track = element("div", "ex-track", line);
      mark(track, "ex-average", bars[0].total);
      if (cutoff !== null) mark(track, "ex-cutoff", cutoff);
      if (change === null) mark(track, "ex-diamond", total).style.background = color;
      else mark(track, change < 0 ? "ex-bar ex-down" : "ex-bar ex-up", total - change, total);
    }
  });
}

// One input's what-if curve for each model. `up` is the scale that all inputs share.
function drawCurve(svg, control, curves, { up, models, cutoffs, own, rare }) {
  const count = control.stops.length;
  const isMenu = control.kind === "menu";
  const x = (place) => (isMenu ? (100 * (place + 0.5)) / count : (100 * place) / (count - 1));
  const y = (value) => 91 - 0.82 * up(value);
  const line = (x1, y1, x2, y2, more) =>
    shape("line", { x1: `${x1}%`, y1: `${y1}%`, x2: `${x2}%`, y2: `${y2}%`, ...more }, svg);
  const dot = (place, value, more) =>
    shape("circle", { cx: `${x(place)}%`, cy: `${y(value)}%`, ...more }, svg);
  svg.replaceChildren();
  control.density.forEach((height, bin, { length }) => {
    const box = { x: `${(100 * bin) / length}%`, width: `${100 / length}%` };
    const bar = { y: `${100 - 30 * height}%`, height: `${30 * height}%`, class: "ex-density" };
    shape("rect", { ...box, ...bar }, svg);
  });
  for (const at of cutoffs) line(0, y(at), 100, y(at), { class: "ex-cutoff-line" });
  if (isMenu && own !== null) line(x(own), 0, x(own), 100, { class: "ex-own-level" });
  (curves || []).forEach((points, number) => {
    const stroke = models[number].color;
    points.forEach(([place, value], at) => {
      const isRare = rare.has(place);
      if (!isMenu && at > 0) {
        const [before, from] = points[at - 1];
        const className = isRare || rare.has(before) ? "ex-line ex-rare" : "ex-line";
        line(x(before), y(from), x(place), y(value), { stroke, class: className });
      }
      if (isMenu || place === own) {
        const fill = isRare ? "var(--ex-paper)" : stroke;
        dot(place, value, { r: place === own ? 4.5 : 3, fill, stroke, class: "ex-dot" });
      }
    });
  });
}
