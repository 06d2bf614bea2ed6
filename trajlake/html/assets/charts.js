"use strict";
// Draws each .chart from the JSON that follows it: see Chart in charts.py.
(() => {
  const theme = getComputedStyle(document.documentElement);
  const property = (name) => theme.getPropertyValue(`--${name}`).trim();
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
  const spaced = (name) => name.replaceAll("_", " ");
  const FONT_SIZE = 12.5;

  // Plotly reads tags and entities in every label and tooltip, so all text goes through this.
  const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `${FONT_SIZE}px ${property("sans")}`;
  const widthOf = (text) => ruler.measureText(text).width;

  // Names tend to differ at their ends, so the middle gives way.
  function fitted(text, width) {
    const letters = [...text];
    for (let keep = letters.length >> 1; keep > 1 && widthOf(text) > width; keep--) {
      text = `${letters.slice(0, keep).join("")}…${letters.slice(1 - keep).join("")}`;
    }
    return text;
  }

  const wrapped = (text) => (text.match(/.{1,38}(?:\s|$)|.{1,38}/gsu) ?? []).map(asText).join("<br>");
  const valuesOf = (spec, name) => spec.rows.map((row) => row[spec.columns.indexOf(name)]);
  const labelsOf = (spec) => spec.rows.map((row) =>
    spec.labels.map((name) => row[spec.columns.indexOf(name)] ?? `unknown ${name}`).join(" · "));
  const totalsOf = (spec) => spec.rows.map((row) =>
    sum(Object.keys(spec.series).map((name) => row[spec.columns.indexOf(name)] ?? 0)));

  function tooltipsOf(spec) {
    const isStacked = Object.keys(spec.series).length > 1;
    return labelsOf(spec).map((label, at) => {
      const lines = spec.columns.flatMap((name, column) =>
        spec.labels.includes(name) || (isStacked && spec.rows[at][column] === 0)
          ? [] : [wrapped(`${spaced(name)}: ${spec.texts[at][column]}`)]);
      const heading = spec.kind === "columns" ? `${spec.x_title} ${label}` : label;
      return [`<b>${wrapped(heading)}</b>`, ...lines].join("<br>");
    });
  }

  // Rounding must not turn nearly all into all.
  const percent = (share) => (share > 99 && share < 100 ? "&gt;99%" : `${Math.round(share)}%`);

  function bars(spec, width, rowsBeside) {
    const labels = labelsOf(spec), totals = totalsOf(spec), tooltips = tooltipsOf(spec);
    const places = labels.map((_, at) => at); // not the labels, of which two may read the same
    const widest = most(labels.map(widthOf)) + 1;
    const isBeside = widest < width * 0.42 || width > 480; // else each label goes above its bar
    const room = isBeside ? Math.min(widest, width * 0.52) : width - 8;
    const stretch = Math.min(2, Math.max(1, rowsBeside / labels.length)); // to fill the card
    const pitch = isBeside ? 27 * stretch : 44, thickness = isBeside ? 0.67 / Math.sqrt(stretch) : 18 / pitch;
    const traces = Object.entries(spec.series).map(([name, hue]) => {
      const values = valuesOf(spec, name).map((v, at) => (spec.share ? (100 * v) / (totals[at] || 1) : v));
      return {
        type: "bar", orientation: "h", y: places, x: values, width: thickness,
        marker: { color: property(hue) }, hovertext: tooltips, hoverinfo: "text",
        text: values.map((v) => (spec.share && (v / 100) * (width - (isBeside ? room : 0)) > 34 ? percent(v) : "")),
        textposition: "inside", insidetextanchor: "middle", textangle: 0, textfont: { size: 11 },
      };
    });
    const note = { showarrow: false, xanchor: "left", borderpad: 0 };
    const names = labels.map((label, y) => ({
      ...note, text: asText(fitted(label, room)), y, xref: "paper", x: 0,
      ...(isBeside ? { xanchor: "right", xshift: -8 } : { yshift: 19 }),
    }));
    const ends = spec.share ? [] : totals.map((x, y) => ({
      ...note, x, y, xshift: 5, font: { color: property("muted") },
      text: x.toLocaleString("en-US", { maximumFractionDigits: 1 }) + (spec.suffix ?? ""),
    }));
    return [traces, {
      height: Math.max(labels.length * pitch, 40) + (isBeside ? 4 : 12), hovermode: "closest",
      annotations: [...names, ...ends],
      margin: { l: isBeside ? room + 12 : 0, r: most(ends.map((end) => widthOf(end.text) + 8)), t: isBeside ? 2 : 10, b: 2 },
      xaxis: { visible: false, fixedrange: true, range: [0, spec.share ? 100 : most(totals) || 1] },
      yaxis: { visible: false, fixedrange: true, range: [labels.length - 0.5, -0.5] },
    }];
  }

  function columns(spec, width) {
    const peers = specs.filter((other) => other === spec || (spec.scale_group && other.scale_group === spec.scale_group));
    const count = most(peers.map((peer) => peer.rows.length)), top = most(peers.flatMap(totalsOf)) || 1;
    const longest = peers.find((peer) => peer.rows.length === count);
    const labels = labelsOf(longest).map((label) => label.split("–")[0]); // a bin is marked by its start
    const every = Math.ceil((count * (most(labels.map(widthOf)) + 14)) / (width - 50));
    const openBin = labels.at(-1)?.endsWith("+") ? count - 1 : Infinity; // always marked
    const ticks = labels.map((_, at) => at).filter((at) => at === openBin || (at % every === 0 && at + every <= openBin));
    const tooltips = tooltipsOf(spec);
    const traces = Object.entries(spec.series).map(([name, hue]) => ({
      type: "bar", x: spec.rows.map((_, at) => at), y: valuesOf(spec, name),
      marker: { color: property(hue), line: { width: 0 } }, hovertext: tooltips, hoverinfo: "text",
    }));
    const title = (text) => ({ text, standoff: 6, font: { size: 12, color: property("muted") } });
    const axis = { fixedrange: true, automargin: true, zeroline: false, tickfont: { size: 11.5, color: property("muted") } };
    const spare = Math.max(0, 8 - count) / 2; // so that a lone bar is not as wide as the chart
    return [traces, {
      height: 210, bargap: count > 150 ? 0 : 0.12, hovermode: "closest", margin: { l: 30, r: 20, t: 6, b: 38 },
      xaxis: {
        ...axis, title: title(spec.x_title), range: [-0.5 - spare, count - 0.5 + spare], showgrid: false, tickangle: 0,
        tickvals: ticks, ticktext: ticks.map((at) => asText(labels[at])), linecolor: property("unknown"),
      },
      yaxis: {
        ...axis, title: title(spec.y_title), range: [0, top * 1.05], gridcolor: property("line"),
        ...(top < 5 ? { dtick: 1 } : { nticks: 5 }),
      },
    }];
  }

  function tree(spec, width) {
    const totals = totalsOf(spec), tooltips = tooltipsOf(spec), branches = new Map();
    const all = `all · ${sum(totals).toLocaleString("en-US")}`;
    const nodes = [{ id: "all", parent: "", value: sum(totals), tooltip: all, label: all, hue: "card" }];
    const [outer, inner] = spec.labels.map((name) => valuesOf(spec, name));
    outer.forEach((name, at) => {
      if (!branches.has(name)) {
        const value = sum(totals.filter((_, row) => outer[row] === name));
        const label = `${name ?? "unknown"} · ${value.toLocaleString("en-US")}`;
        branches.set(name, `branch${at}`);
        nodes.push({
          id: `branch${at}`, parent: "all", value, tooltip: wrapped(label),
          label: `<b>${asText(fitted(label, 220))}</b>`, hue: name === null ? "sunken" : "count-soft",
        });
      }
      nodes.push({
        id: `leaf${at}`, parent: branches.get(name), value: totals[at], tooltip: tooltips[at],
        label: `${asText(fitted(inner[at] ?? "unknown", 180))}<br>${totals[at].toLocaleString("en-US")}`,
        hue: name === null || inner[at] === null ? "unknown" : "count-light",
      });
    });
    const each = (key) => nodes.map((node) => node[key]);
    return [[{
      type: "treemap", branchvalues: "total", ids: each("id"), parents: each("parent"), labels: each("label"),
      values: each("value"), hovertext: each("tooltip"), hoverinfo: "text", textinfo: "label",
      textfont: { color: property("ink") }, pathbar: { visible: false }, tiling: { pad: 2, squarifyratio: 1.6 },
      marker: {
        colors: each("hue").map(property), line: { width: 1, color: property("card") },
        pad: { t: 24, l: 3, r: 3, b: 3 }, cornerradius: 3,
      },
    }], {
      height: Math.min(width < 600 ? 720 : 440, 160 + 22 * outer.length), margin: { l: 0, r: 0, t: 0, b: 0 },
      uniformtext: { minsize: 12, mode: "hide" },
    }];
  }

  async function draw(element, spec) {
    const width = element.clientWidth, isNew = !element.dataset.width;
    if (!width || String(width) === element.dataset.width) return;
    element.dataset.width = width;
    const beside = specs.filter((_, at) => elements[at].parentNode.offsetTop === element.parentNode.offsetTop);
    const [traces, layout] = { bars, columns, tree }[spec.kind](spec, width, most(beside.map(({ rows }) => rows.length)));
    await Plotly.react(element, traces, {
      width, barmode: "stack", showlegend: false, dragmode: false,
      paper_bgcolor: property("card"), plot_bgcolor: property("card"),
      font: { family: property("sans"), size: FONT_SIZE, color: property("ink") },
      hoverlabel: { bgcolor: property("ink"), bordercolor: property("ink"), align: "left", font: { color: property("card") } },
      ...layout,
    }, { displayModeBar: false });
    if (isNew && spec.jump) {
      element.on("plotly_click", ({ points }) => { location.hash = spec.jump + labelsOf(spec)[points[0].pointIndex]; });
    }
    element.dataset.drawn = "";
  }

  const elements = [...document.querySelectorAll(".chart")];
  const specs = elements.map((element) => JSON.parse(element.nextElementSibling.textContent));
  // A task for each chart, so that the page answers while they are drawn.
  const drawAll = () => elements.forEach((element, at) => setTimeout(() => draw(element, specs[at])));
  new ResizeObserver(drawAll).observe(document.body);
  drawAll();
})();
