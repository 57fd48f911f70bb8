
const PRINTED_LINE = 700; // pixels between the margins of A4
const TABLE_SHRINK = 0.75; // on paper, or more if the table would not fit
const figures = [];
let isPrinting = false;
let unfolded = [];

document.querySelectorAll(".table").forEach((element) => showTable(element, payload(element)));
document.querySelectorAll(".pairs").forEach(showPairs);

for (const button of document.querySelectorAll(".methods button")) {
  button.onclick = () => {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text); // for Ctrl+C, where a page may not use the clipboard
    navigator.clipboard?.writeText(text.innerText).catch(() => {});
  };
}

addEventListener("beforeprint", () => {
  isPrinting = true;
  unfolded = document.querySelectorAll("details:not([open])");
  for (const details of unfolded) details.open = true;
  for (const figure of figures) figure.fitPaper(PRINTED_LINE);
  for (const table of document.querySelectorAll("table")) {
    table.style.width = "min-content";
    // Long cells wrap sooner than the print gets smaller.
    if (TABLE_SHRINK * table.offsetWidth > PRINTED_LINE) table.style.setProperty("--cell-width", "15em");
    table.style.setProperty("--shrink", Math.min(TABLE_SHRINK, (0.97 * PRINTED_LINE) / table.offsetWidth));
    table.style.width = "";
  }
});

addEventListener("afterprint", () => {
  isPrinting = false;
  for (const details of unfolded) details.open = false;
  for (const table of document.querySelectorAll("table")) table.style.removeProperty("--cell-width");
  fitWindow();
});

let resizing;
function fitWindow() {
  clearTimeout(resizing);
  resizing = setTimeout(() => isPrinting || figures.forEach((figure) => figure.fitWindow()), 100);
}
addEventListener("resize", fitWindow);

// One at a time, so that the top of the page can be read while the rest is drawn.
(async () => {
  for (const element of document.querySelectorAll("figure")) {
    await new Promise((resume) => setTimeout(resume));
    figures.push(showFigure(element));
  }
  document.body.dataset.ready = "true";
})();
