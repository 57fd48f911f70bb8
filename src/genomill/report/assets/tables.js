const PAGE_ROWS = 20;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function payload(element) {
  return JSON.parse(element.querySelector("script").textContent);
}

// One number of decimals for a column, except for values that it would leave with a single digit.
function numberFormat(numbers) {
  const most = numbers.reduce((a, b) => Math.max(a, Math.abs(b)), 0.1);
  const decimals = numbers.every(Number.isInteger) ? 0 : Math.max(0, 4 - Math.ceil(Math.log10(most)));
  const fixed = new Intl.NumberFormat("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  return (value) => {
    if (Number.isInteger(value) || Math.abs(value) >= 10 ** (1 - decimals)) return fixed.format(value);
    return Math.abs(value) < 1e-3 ? value.toExponential(2) : value.toPrecision(3);
  };
}

function columnsOf(header, rows) {
  const columns = header.map((title, place) => {
    const values = rows.map((row) => row[place]).filter((value) => value !== null && value !== "");
    const numbers = values.filter((value) => typeof value === "number");
    const format = numberFormat(numbers);
    const text = (value) => (typeof value === "number" ? format(value) : String(value ?? "NA"));
    return { title, place, text, isNumber: numbers.length > 0, isEmpty: values.length === 0 };
  });
  return columns.every((column) => column.isEmpty) ? columns : columns.filter((column) => !column.isEmpty);
}

function showTable(element) {
  const { header, rows, total, links } = payload(element);
  const columns = columnsOf(header, rows);
  const targets = new Map(links);
  const count = (number) => number.toLocaleString("en-US");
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
  back.hidden = on.hidden = rows.length <= PAGE_ROWS;
  if (total > rows.length) {
    const textContent = `The first ${count(rows.length)} of ${count(total)} rows; the result files have all.`;
    add(element, "p", { className: "muted", textContent });
  }

  function drawCell(line, value, column) {
    const textContent = column.text(value);
    if (column.isNumber) return add(line, "td", { textContent, className: "number" });
    const href = column.place === 0 && targets.get(value);
    add(add(add(line, "td"), "span"), href ? "a" : "span", href ? { textContent, href } : { textContent });
  }

  function draw(start) {
    const wanted = search.value.toLowerCase();
    const found = wanted ? rows.filter((row) => row.join("\t").toLowerCase().includes(wanted)) : rows;
    const last = Math.min((first = start) + PAGE_ROWS, found.length);
    body.replaceChildren();
    for (const row of found.slice(first, last)) {
      const line = add(body, "tr");
      for (const column of columns) drawCell(line, row[column.place], column);
    }
    position.textContent = last ? `${count(first + 1)} to ${count(last)} of ${count(found.length)}` : "No match";
    back.disabled = first === 0;
    on.disabled = last === found.length;
  }

  for (const { title, place: i, isNumber } of columns) {
    const cell = add(titles, "th", { textContent: title, className: isNumber ? "number" : "" });
    cell.classList.toggle("code", title.includes("_"));
    cell.onclick = () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of titles.children) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort((a, b) => (a[i] === null) - (b[i] === null) || sign * ((a[i] > b[i]) - (a[i] < b[i])));
      draw(0);
    };
  }
  search.oninput = () => draw(0);
  back.onclick = () => draw(first - PAGE_ROWS);
  on.onclick = () => draw(first + PAGE_ROWS);
  draw(0);
}

document.querySelectorAll(".table").forEach(showTable);
