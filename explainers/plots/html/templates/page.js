const template = JSON.parse(document.getElementById("template").textContent);
const config = { displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "resetScale2d"]] };
const main = document.querySelector("main");
const inView = new Set();

const specOf = (figure) => JSON.parse(figure.nextElementSibling.textContent);
const layoutOf = (spec) => (main.clientWidth < WIDE ? spec.narrow : spec.wide);

function draw(figure) {
  if (figure.dataset.width === String(main.clientWidth)) return;
  figure.dataset.width = main.clientWidth;
  const spec = specOf(figure);
  const layout = { ...layoutOf(spec), template, width: main.clientWidth };
  // On a phone, dragging should scroll the page.
  if (main.clientWidth < WIDE) layout.dragmode = false;
  figure.style.height = `${layout.height}px`;
  Plotly.newPlot(figure, spec.data, layout, config);
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) inView.add(target);
      else inView.delete(target);
    }
    inView.forEach(draw);
  },
  { rootMargin: "200px" },
);

for (const figure of document.querySelectorAll(".figure")) {
  // Holding each figure's room from the start keeps the links to sections true.
  figure.style.height = `${layoutOf(specOf(figure)).height}px`;
  watcher.observe(figure);
}

addEventListener("resize", () => inView.forEach(draw));

for (const select of document.querySelectorAll("select")) {
  select.addEventListener("change", () => {
    const views = select.closest("section").querySelectorAll(".view");
    views.forEach((view, number) => (view.hidden = number !== select.selectedIndex));
  });
}
