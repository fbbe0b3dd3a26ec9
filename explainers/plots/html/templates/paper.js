// Paper gets a still copy of every chart, whatever has been scrolled to, chosen or zoomed. A copy
// scales to the paper's width, and one too tall for a page is divided between its rows of panels.
const SHEET_HEIGHT = 860;

/** Return the heights between two rows of panels at which no text would be cut. */
function seamsOf(plot, { margin, height, ...layout }) {
  const pixel = (share) => margin.t + (1 - share) * (height - margin.t - margin.b);
  const panels = Object.entries(layout)
    .filter(([name, axis]) => /^yaxis\d*$/.test(name) && axis.domain)
    .map(([, { domain }]) => [pixel(domain[1]), pixel(domain[0])]);
  const origin = plot.getBoundingClientRect().top;
  const texts = [...plot.querySelectorAll("text")]
    .map((text) => text.getBoundingClientRect())
    .filter((box) => box.height)
    .map((box) => [box.top - origin, box.bottom - origin]);
  const seams = [];
  let [reached, widest] = [0, null];
  for (const span of [...panels, ...texts].sort((a, b) => a[0] - b[0])) {
    const gap = span[0] - reached;
    if (gap > (widest?.gap ?? 0)) widest = { gap, at: reached + gap / 2 };
    reached = Math.max(reached, span[1]);
    if (!panels.includes(span)) continue;
    if (widest && widest.at > margin.t + 60) seams.push(widest.at);
    widest = null;
  }
  return seams;
}

/** Return each sheet's strips, as [top, bottom]. Later sheets repeat the legend's strip. */
function sheetsOf(plot, layout) {
  const { height, margin } = layout;
  const seams = height > SHEET_HEIGHT && margin?.autoexpand === false ? seamsOf(plot, layout) : [];
  const sheets = [];
  for (let top = 0; top < height; ) {
    const legend = top ? [[0, margin.t]] : [];
    const later = [...seams, height].filter((seam) => seam > top);
    const bottom = later.findLast((seam) => seam - top <= SHEET_HEIGHT - (top && margin.t)) ?? later[0];
    sheets.push([...legend, [top, bottom]]);
    top = bottom;
  }
  return sheets;
}

function copyForPaper(figure) {
  const spec = specOf(figure, WIDE, "light");
  const plot = document.body.appendChild(document.createElement("div"));
  plot.style.cssText = `position: fixed; top: 0; left: -${2 * WIDE}px`;
  // Printing does not wait for promises. For charts that load nothing, plotly has drawn on return.
  const drawing = plotly().newPlot(plot, spec.data, structuredClone(spec.layout), { staticPlot: true });
  drawing.finally(() => Plotly.purge(plot));
  const sheets = sheetsOf(plot, spec.layout);
  const picture = new DOMParser().parseFromString(Plotly.Snapshot.toSVG(plot), "image/svg+xml").documentElement;
  ["width", "height", "class"].forEach((name) => picture.removeAttribute(name));
  for (const strips of sheets) {
    const sheet = Object.assign(document.createElement("div"), { className: "sheet" });
    for (const [top, bottom] of strips) {
      const strip = sheet.appendChild(document.importNode(picture, true));
      strip.setAttribute("viewBox", `0 ${top} ${WIDE} ${bottom - top}`);
      // One panel that is taller than a page shrinks to fit it.
      strip.style.cssText = `max-width: ${Math.min(1, SHEET_HEIGHT / (bottom - top)) * 680}px; margin: auto`;
    }
    figure.before(sheet);
  }
  plot.remove();
}

addEventListener("beforeprint", () => {
  for (const figure of figures) {
    if (figure.previousElementSibling?.matches(".sheet")) continue;
    try {
      copyForPaper(figure);
    } catch (error) {
      // One figure that cannot be copied must not cost the reader all that follow it.
      console.error(error);
    }
  }
});
