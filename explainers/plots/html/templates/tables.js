// Tables are filled in when they are opened, from the data that their download also uses.
const ROWS_AT_ONCE = 200;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
/** Return a test for text that has every word of a query, whatever its case and accents. */
function matcher(query) {
  const words = folded(query).split(/\s+/);
  return (text) => words.every((word) => folded(text).includes(word));
}

const counted = (count) => count.toLocaleString("en");
const decoded = (columns) =>
  columns.map((c) => ({ ...c, cells: c.levels ? c.cells.map((code) => c.levels[code]) : c.cells }));

function cellText(cell, isRounded) {
  if (typeof cell !== "number") return cell ?? "";
  const size = Math.abs(cell);
  if (!isRounded) return String(Number.isInteger(cell) ? cell : +cell.toPrecision(size < 1e5 ? 7 : 12));
  if (size >= 999.95 && size < 1e12) return counted(Math.round(cell));
  if (Number.isInteger(cell) && size < 1e12) return String(cell);
  return size < 1e-4 ? cell.toExponential(2) : cell.toPrecision(4);
}

// A spreadsheet runs a cell that starts with one of these signs, and an apostrophe stops it. Where
// the separator is a semicolon or a tab, a cell can also start in the middle of a text.
const FORMULA_START = /(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g;

function csvField(cell) {
  if (typeof cell !== "string") return cell ?? "";
  const safe = /^-\d+(\.\d+)?$/.test(cell) ? cell : cell.replace(FORMULA_START, "$1'");
  return `"${safe.replaceAll('"', '""')}"`;
}

function download(columns, name) {
  const rows = (columns[0]?.cells ?? []).map((_, row) => columns.map((c) => c.cells[row]));
  const lines = [columns.map((c) => c.name), ...rows].map((row) => `${row.map(csvField).join(",")}\r\n`);
  const link = document.createElement("a");
  // The byte order mark tells Excel that this is UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = `${(name.match(/[\p{L}\p{N}]+/gu) ?? ["table"]).join("-").slice(0, 80)}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function tableOf(columns, rows) {
  const table = document.createElement("table");
  table.classList.toggle("crowded", columns.length > 7);
  table.classList.toggle("short", rows.length <= 20);
  const head = table.createTHead().insertRow();
  const body = table.createTBody();
  const lines = rows.map(() => body.insertRow());
  for (const { name, cells, rounded } of columns) {
    const side = cells.every((cell) => typeof cell !== "string") ? "number" : "";
    const heading = document.createElement(name ? "th" : "td");
    head.append(Object.assign(heading, { textContent: name, className: side }));
    rows.forEach((row, at) => {
      const text = cellText(cells[row], rounded);
      Object.assign(lines[at].insertCell(), { textContent: text, className: text.length > 40 ? "long" : side });
    });
  }
  return table;
}

function fill(holder) {
  if (holder.querySelector("table")) return;
  const spec = JSON.parse(holder.querySelector("script").textContent);
  const columns = decoded(spec.columns);
  const all = [...(columns[0]?.cells ?? []).keys()];
  const search = holder.querySelector("input");
  const rowText = (row) => columns.map((c) => cellText(c.cells[row], c.rounded)).join(" ");

  function show() {
    const query = search?.value.trim();
    const matches = matcher(query ?? "");
    const found = query ? all.filter((row) => matches(rowText(row))) : all;
    holder.querySelector(".scroll").replaceChildren(tableOf(columns, found.slice(0, ROWS_AT_ONCE)));
    const matched = query ? `${counted(found.length)} of ${counted(all.length)} rows match.` : "";
    const cut = `The first ${ROWS_AT_ONCE} are shown; the download has all ${counted(all.length)} rows.`;
    holder.querySelector("[role=status]").textContent = `${matched} ${found.length > ROWS_AT_ONCE ? cut : ""}`.trim();
  }

  show();
  search?.addEventListener("input", show);
  const view = holder.closest(".view")?.querySelector(".name").textContent ?? "";
  holder.querySelector("button").addEventListener("click", () =>
    download(spec.download ? decoded(spec.download) : columns, `${view} ${holder.dataset.name}`),
  );
}

for (const holder of document.querySelectorAll(".table")) {
  const details = holder.closest("details");
  if (details && !details.open) details.addEventListener("toggle", () => fill(holder));
  else fill(holder);
}

// Paper shows what a screen folds away to save room.
for (const details of document.querySelectorAll(".folded")) {
  let wasOpen;
  addEventListener("beforeprint", () => ([wasOpen, details.open] = [details.open, true]));
  addEventListener("afterprint", () => (details.open = wasOpen));
}
