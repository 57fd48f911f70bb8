"use strict";

const PAGE_SIZES = [20, 100, 1000];
const MOST_PRINTED = 80; // a longer table is printed as far as it is on show
const FORMULA = /^([=+\-@](?![\d.]*$)|[=@].)/; // what a spreadsheet would run, as in io/tsv.py
const naturally = new Intl.Collator("en", { numeric: true }).compare; // chr2 before chr10

let mainTable = null; // the one in which clicks elsewhere look things up

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function payload(element) {
  return JSON.parse(element.querySelector("script").textContent);
}

function withCommas(number) {
  return String(number).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

// One number of decimals for a column, except for values that it would leave with a single digit.
// That is four digits of the largest, and two decimals below 1,000, but no more than any value has.
function numberFormat(numbers) {
  const most = numbers.reduce((a, b) => Math.max(a, Math.abs(b)), 0.1);
  let decimals = most < 1000 ? Math.max(2, 4 - Math.ceil(Math.log10(most))) : 0;
  while (decimals > 0 && numbers.every((value) => Number(value.toFixed(decimals - 1)) === value)) decimals--;
  return (value) => {
    const fixed = value.toFixed(decimals);
    if (Number(fixed) === value || Math.abs(value) >= 10 ** (1 - decimals)) return fixed;
    return Math.abs(value) < 1e-3 ? value.toExponential(2) : value.toPrecision(3);
  };
}

// A column's `text(row)` is what is shown, but for the commas in numbers.
function columnsOf(header, cells) {
  const columns = header.map((title, place) => {
    const { labels, places } = cells[place];
    const values = labels ? places.map((label) => labels[label]) : cells[place];
    const numbers = values.filter((value) => typeof value === "number");
    const format = numberFormat(numbers);
    const text = (row) => (typeof values[row] === "number" ? format(values[row]) : String(values[row] ?? "NA"));
    const isEmpty = values.every((value) => value === null || value === "");
    return { title, values, text, isNumber: numbers.length > 0, isEmpty };
  });
  return columns.every((column) => column.isEmpty) ? columns : columns.filter((column) => !column.isEmpty);
}

function searchable(text) {
  return text.toLowerCase().replace(/(?<=\d),(?=\d)/g, "");
}

// A function that keeps the rows with every word of a query, and puts a row of just that name first.
function searcherOf(columns) {
  let lines; // cells are joined by colons, so that 19:1667000 finds a contig and a position
  return (rows, query) => {
    const wanted = searchable(query.trim());
    if (!wanted) return rows;
    lines ??= columns[0].values.map((_, row) => searchable(columns.map((column) => column.text(row)).join(":")));
    const words = wanted.split(/\s+/);
    const isNamed = (row) => lines[row].startsWith(`${wanted}:`);
    const found = rows.filter((row) => words.every((word) => lines[row].includes(word)));
    return found.filter(isNamed).concat(found.filter((row) => !isNamed(row)));
  };
}

// Missing values come last in either direction.
function sortRows(rows, { values }, sign) {
  const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : naturally(a, b));
  const isMissing = (row) => values[row] === null || values[row] === "";
  rows.sort((a, b) => isMissing(a) - isMissing(b) || sign * compare(values[a], values[b]));
}

function asTsv(columns, rows) {
  const field = (text) => {
    const safe = FORMULA.test(text) ? `'${text}` : text;
    return /[\t\r\n"]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  const cell = (column, row) => (typeof column.values[row] === "number" ? column.text(row) : field(column.text(row)));
  const lines = rows.map((row) => columns.map((column) => cell(column, row)));
  return [columns.map(({ title }) => field(title)), ...lines].map((line) => `${line.join("\t")}\n`).join("");
}

function showTable(element, { header, cells, title = "", total = 0, source = "", links = [], opens = "", is_main }) {
  const columns = columnsOf(header, cells);
  const rows = columns[0].values.map((_, row) => row);
  const matching = searcherOf(columns);
  const targets = new Map(links);
  const opener = columns.find((column) => opens && column.title === opens);
  const name = fileName(element, title);
  let [first, found, group] = [0, rows, null];

  const controls = add(element, "div", { className: "controls" });
  controls.append(...element.querySelectorAll("h3"));
  if (total > rows.length) {
    const rest = source ? ` ${source} has them all.` : "";
    const textContent = `Only the first ${withCommas(rows.length)} of ${withCommas(total)} rows are in this page.${rest}`;
    add(element, "p", { className: "cut", textContent });
  }
  const search = add(controls, "input", { type: "search", placeholder: "Search", ariaLabel: "Search", autocomplete: "off" });
  const closer = add(controls, "button", { className: "group", title: "Show all rows again", hidden: true });
  const position = add(controls, "span", { className: "position last", role: "status" });
  const size = add(controls, "select", { className: "page-size", ariaLabel: "Rows on a page", autocomplete: "off" });
  for (const value of PAGE_SIZES) add(size, "option", { value, textContent: `${withCommas(value)} rows` });
  const back = add(controls, "button", { textContent: "Previous" });
  const on = add(controls, "button", { textContent: "Next" });
  const saver = add(controls, "button", { className: "save", textContent: "TSV", ariaLabel: "Save TSV" });
  const table = add(add(element, "div", { className: "frame" }), "table");
  const titles = add(add(table, "thead"), "tr");
  const body = add(table, "tbody");
  search.hidden = position.hidden = rows.length <= 5 && !is_main;
  saver.title = "Save all rows that match, in this order";
  saver.classList.toggle("last", position.hidden);
  if (rows.length <= PAGE_SIZES[0]) for (const control of [size, back, on]) control.remove();

  function drawCell(line, row, column) {
    const [value, textContent] = [column.values[row], column.text(row)];
    if (column.isNumber) return add(line, "td", { textContent: withCommas(textContent), className: "number" });
    const cell = add(add(line, "td"), "span");
    const href = column === columns[0] && targets.get(value);
    if (href) add(cell, "a", { textContent, href });
    else if (column !== opener || !value) cell.textContent = textContent;
    else add(cell, "button", { textContent, title: "Open its cluster", onclick: () => mainTable.show(value, "") });
  }

  function drawPage(start, length = Number(size.value)) {
    const last = Math.min((first = start) + length, found.length);
    body.replaceChildren();
    for (const row of found.slice(first, last)) {
      const line = add(body, "tr");
      for (const column of columns) drawCell(line, row, column);
    }
    position.textContent = last ? `${withCommas(first + 1)} to ${withCommas(last)} of ${withCommas(found.length)}` : "No match";
    back.disabled = first === 0;
    on.disabled = last === found.length;
  }

  function draw() {
    closer.hidden = group === null;
    closer.textContent = `Cluster of ${group} ✕`;
    found = matching(group === null ? rows : rows.filter((row) => opener.values[row] === group), search.value);
    drawPage(0);
  }

  function show(cluster, query) {
    [group, search.value] = [cluster, query];
    draw();
    element.closest("section").scrollIntoView();
    search.focus({ preventScroll: true });
  }

  for (const column of columns) {
    const cell = add(titles, "th", { scope: "col", className: column.isNumber ? "number" : "" });
    cell.classList.toggle("code", column.title.includes("_"));
    add(cell, "button", { textContent: column.title });
    cell.onclick = () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of titles.children) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      sortRows(rows, column, sign);
      draw();
    };
  }
  search.oninput = size.onchange = draw;
  closer.onclick = () => show(null, "");
  back.onclick = () => drawPage(first - Number(size.value));
  on.onclick = () => drawPage(first + Number(size.value));
  saver.onclick = () => download(new Blob([asTsv(columns, found)]), `${name}.tsv`);
  addEventListener("beforeprint", () => found.length <= MOST_PRINTED && drawPage(0, MOST_PRINTED));
  addEventListener("afterprint", () => drawPage(first));
  if (is_main) mainTable = { show };
  draw();
}
