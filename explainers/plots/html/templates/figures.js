// A chart is drawn when it comes near the screen, and again when the width or the scheme changes.
const templates = JSON.parse(document.getElementById("templates").textContent);
const prefersDark = matchMedia("screen and (prefers-color-scheme: dark)");
const isTouch = matchMedia("(pointer: coarse)");
const figures = [...document.querySelectorAll(".figure")];
const near = new Set();

/** Run plotly.js when the first chart needs it, so that it does not hold up the first screen. */
function plotly() {
  if (!window.Plotly) {
    const text = document.getElementById("plotly").textContent;
    document.head.append(Object.assign(document.createElement("script"), { text }));
  }
  return window.Plotly;
}

/** Return a figure's data and layout for a width. A template of its own wins over the page's. */
function specOf(figure, width, scheme) {
  const { data, layout, narrow, frames } = JSON.parse(figure.nextElementSibling.textContent);
  const template = templates[scheme] ?? templates.light;
  return { data, frames, layout: { template, ...layout, ...(width < WIDE ? narrow : {}), width } };
}

function draw(figure) {
  const [width, scheme] = [figure.clientWidth, prefersDark.matches ? "dark" : "light"];
  const state = `${width} ${scheme} ${isTouch.matches}`;
  if (!width || figure.dataset.state === state) return;
  figure.dataset.state = state;
  const spec = specOf(figure, width, scheme);
  const config = { displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]], showTips: false };
  if (isTouch.matches) {
    // A finger scrolls the page or asks for a tooltip. It never moves the axes.
    Object.assign(config, { displayModeBar: false, doubleClick: false, showAxisDragHandles: false });
    Object.assign(spec.layout, { dragmode: false, hoverdistance: 40 });
  }
  plotly().newPlot(figure, { ...spec, config });
}

const drawNear = () => near.forEach(draw);
const watcher = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) near[isIntersecting ? "add" : "delete"](target);
    drawNear();
  },
  { rootMargin: "300px" },
);
figures.forEach((figure) => watcher.observe(figure));
new ResizeObserver(() => requestAnimationFrame(drawNear)).observe(document.querySelector("main"));
prefersDark.addEventListener("change", drawNear);
isTouch.addEventListener("change", drawNear);
