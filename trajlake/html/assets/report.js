"use strict";
// The list of runs. Only one page of it is ever in the document, which keeps it quick.
(() => {
  const byId = (id) => document.getElementById(id);
  const table = byId("listing");
  if (!table) return;
  const PAGE = 20;
  const CHOICES = { collection: "collections", harness: "harnesses", model: "models", variant: "variants", category: "categories", outcome: "outcomes" };
  const { columns, rows } = JSON.parse(byId("listing-data").textContent);
  const compareText = new Intl.Collator("en", { numeric: true }).compare;
  const number = (value) => value.toLocaleString("en-US");
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const fields = columns.map((name, at) => ({
    name, at, isNumber: rows.some((row) => typeof row[at] === "number"), values: new Set(rows.map((row) => row[at])),
  }));
  // A collection's name mostly repeats the harness and model, so it only filters.
  const shown = fields.filter(({ name, values }) => name !== "collection" && !(values.size === 1 && values.has(null)));
  const searchText = new Map(rows.map((row) => [row, row.filter((value) => typeof value === "string").join("\n").toLowerCase()]));
  const chosen = new Map();
  let matching = rows, page = 0;

  function show() {
    const start = page * PAGE, visible = matching.slice(start, start + PAGE);
    table.tBodies[0].replaceChildren(...visible.map((row) => {
      const line = make("tr");
      for (const { name, at, isNumber } of shown) {
        const value = row[at];
        line.append(make("td", {
          className: isNumber ? "number" : name === "outcome" ? value ?? "" : name,
          textContent: value === null ? "–" : isNumber ? number(value) : value,
          title: isNumber ? "" : value ?? "unknown",
        }));
      }
      return line;
    }));
    byId("shown").textContent = visible.length
      ? `${number(start + 1)}–${number(start + visible.length)} of ${number(matching.length)}` : "No run matches.";
    byId("previous").disabled = page === 0;
    byId("next").disabled = start + PAGE >= matching.length;
  }

  function filter() {
    const words = byId("filter").value.toLowerCase().split(/\s+/), choices = [...chosen];
    matching = rows.filter((row) =>
      choices.every(([at, value]) => row[at] === value) && words.every((word) => searchText.get(row).includes(word)));
    page = 0;
    show();
  }

  function sort({ at, isNumber }, heading) {
    const was = heading.getAttribute("aria-sort");
    const isDescending = was ? was === "ascending" : isNumber;
    const compare = isNumber ? (a, b) => a - b : compareText;
    // Unknown values go last in both directions.
    rows.sort(({ [at]: a }, { [at]: b }) =>
      a === null || b === null ? (a === null) - (b === null) : isDescending ? compare(b, a) : compare(a, b));
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
    filter();
  }

  table.tHead.insertRow().append(...shown.map((field) => {
    const heading = make("th", { scope: "col", className: field.isNumber ? "number" : "" });
    heading.append(make("button", { type: "button", textContent: field.name, onclick: () => sort(field, heading) }));
    if (field.name === "tokens") heading.setAttribute("aria-sort", "descending"); // as the query left them
    return heading;
  }));

  for (const { name, at, values } of fields.filter((field) => field.name in CHOICES && field.values.size > 1)) {
    const options = [...values].sort((a, b) => (a === null) - (b === null) || compareText(a, b));
    const select = make("select");
    select.setAttribute("aria-label", name);
    for (const text of [`All ${CHOICES[name]}`, ...options]) select.append(make("option", { textContent: text ?? "unknown" }));
    select.addEventListener("change", () => {
      if (select.selectedIndex) chosen.set(at, options[select.selectedIndex - 1]);
      else chosen.delete(at);
      filter();
    });
    byId("filters").append(select);
  }
  byId("filter").addEventListener("input", filter);
  byId("previous").addEventListener("click", () => { page--; show(); });
  byId("next").addEventListener("click", () => { page++; show(); });
  show();
})();
