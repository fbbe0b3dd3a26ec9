// Choosing among views, following links into them, and marking the place in the contents.
const openers = new Map();

for (const choice of document.querySelectorAll(".choice")) {
  const views = [...choice.querySelectorAll(":scope > .view")];
  const labels = [...choice.querySelectorAll(":scope > fieldset label")];
  const search = choice.querySelector(":scope > fieldset [type=search]");

  function select(chosen) {
    labels[chosen].control.checked = true;
    views.forEach((view, at) => (view.hidden = at !== chosen));
  }

  function filter() {
    const query = search.value.trim();
    const matches = matcher(query);
    labels.forEach((label) => (label.hidden = !matches(`${label.textContent} ${label.dataset.keywords}`)));
    const found = labels.filter((label) => !label.hidden);
    search.nextElementSibling.textContent = query ? `${found.length} of ${labels.length} match.` : "";
    const exact = found.find((label) => folded(label.textContent) === folded(query));
    const best = exact ?? found.find((label) => label.control.checked) ?? found[0];
    if (best) select(labels.indexOf(best));
  }

  search?.addEventListener("input", filter);
  labels.forEach((label, at) => {
    label.control.addEventListener("change", () => select(at));
    openers.set(views[at], () => {
      if (label.hidden) {
        search.value = "";
        filter();
      }
      select(at);
      label.parentElement.scrollTop += label.getBoundingClientRect().top - label.parentElement.getBoundingClientRect().top - 40;
    });
  });
}

function follow(hash) {
  const target = document.getElementById(hash.slice(1));
  const view = target?.closest(".view");
  if (!view) return;
  openers.get(view)();
  (target === view ? view.parentElement : target).scrollIntoView();
  target.focus({ preventScroll: true });
}

// A click on the link that the address already has changes no hash, yet must open its view.
addEventListener("click", (event) => {
  const link = event.target.closest?.('a[href^="#"]');
  if (link) setTimeout(follow, 0, link.hash);
});
addEventListener("hashchange", () => follow(location.hash));
follow(location.hash);

const entries = [...document.querySelectorAll("nav a")];
function markPlace() {
  const isReached = (entry) =>
    document.getElementById(entry.hash.slice(1)).getBoundingClientRect().top < innerHeight / 3;
  const current = entries.findLast(isReached) ?? entries[0];
  if (!current || current.ariaCurrent) return;
  entries.forEach((entry) => (entry.ariaCurrent = entry === current ? "location" : null));
  current.parentElement.scrollLeft = current.offsetLeft - 60;
}
addEventListener("scroll", markPlace, { passive: true });
markPlace();
