"use strict";

const PAGE_ROWS = 20;
// Okabe and Ito's colours, which colour-blind readers can tell apart, then darker ones.
const COLOURS = [
  "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#c9bd1f",
  "#332288", "#882255", "#117733", "#8c564b", "#000000", "#aa4499", "#44aa99", "#999933",
];
const AXIS = { automargin: true, gridcolor: "#e8ecf0", zerolinecolor: "#ccd3da", exponentformat: "SI" };
const THEME = {
  colorway: COLOURS,
  font: { family: "system-ui, sans-serif", color: "#1d2733" },
  margin: { l: 55, r: 35, t: 30, b: 45 },
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
  xaxis: { ...AXIS, minorloglabels: "complete" },
  yaxis: { ...AXIS, minorloglabels: "complete" },
};

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function payload(element) {
  return JSON.parse(element.querySelector("script").textContent);
}

function shown(value) {
  if (typeof value !== "number") return value === null ? "NA" : String(value);
  if (value !== 0 && Math.abs(value) < 1e-4) return value.toExponential(2);
  const digits = Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en-US", digits);
}

function showTable(element) {
  const { header, rows } = payload(element);
  const kinds = header.map((_, i) => (rows.some((row) => typeof row[i] === "number") ? "number" : ""));
  const controls = add(element, "div", { className: "controls" });
  const search = add(controls, "input", { type: "search", placeholder: "Search" });
  const position = add(controls, "span");
  const back = add(controls, "button", { textContent: "Previous" });
  const on = add(controls, "button", { textContent: "Next" });
  const table = add(element, "table");
  const titles = add(add(table, "thead"), "tr");
  const body = add(table, "tbody");
  let first = 0;
  if (rows.length <= 5) controls.remove();

  function draw(start) {
    const wanted = search.value.toLowerCase();
    const found = wanted ? rows.filter((row) => row.join("\t").toLowerCase().includes(wanted)) : rows;
    const last = Math.min((first = start) + PAGE_ROWS, found.length);
    body.replaceChildren();
    for (const row of found.slice(first, last)) {
      const line = add(body, "tr");
      row.forEach((value, i) => add(line, "td", { textContent: shown(value), className: kinds[i] }));
    }
    position.textContent = last ? `${shown(first + 1)} to ${shown(last)} of ${shown(found.length)}` : "No match";
    back.disabled = first === 0;
    on.disabled = last === found.length;
  }

  header.forEach((title, i) => {
    const cell = add(titles, "th", { textContent: title, className: kinds[i] });
    cell.onclick = () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of titles.children) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort((a, b) => (a[i] === null) - (b[i] === null) || sign * ((a[i] > b[i]) - (a[i] < b[i])));
      draw(0);
    };
  });
  search.oninput = () => draw(0);
  back.onclick = () => draw(first - PAGE_ROWS);
  on.onclick = () => draw(first + PAGE_ROWS);
  draw(0);
}

function showFigure(element) {
  const { title, data, layout, views } = payload(element);
  const menu = element.querySelector("select");
  const save = (format) => ({
    name: format,
    title: `Save as ${format.toUpperCase()}`,
    icon: format === "png" ? Plotly.Icons.camera : Plotly.Icons.disk,
    click: (plot) => Plotly.downloadImage(plot, { format, filename: title, scale: format === "png" ? 3 : 1 }),
  });
  const draw = () =>
    Plotly.react(
      element.querySelector(".plot"),
      data.concat(views[menu ? menu.selectedIndex : 0] || []),
      { height: 320, template: { layout: THEME }, ...structuredClone(layout) },
      { responsive: true, displaylogo: false, modeBarButtons: [[save("png"), save("svg")], ["zoom2d", "pan2d", "resetScale2d"]] },
    );
  if (menu) menu.onchange = draw;
  return draw();
}

document.querySelectorAll(".table").forEach(showTable);
Promise.all([...document.querySelectorAll("figure")].map(showFigure)).then(() => {
  document.body.dataset.ready = "true";
});
