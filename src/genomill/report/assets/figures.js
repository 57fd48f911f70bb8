const HEIGHT = 320;
const LEGEND_ROW = 32;
const AXIS = {
  automargin: true,
  gridcolor: "#e8ecf0",
  zerolinecolor: "#ccd3da",
  exponentformat: "SI",
  separatethousands: true,
  minorloglabels: "complete",
  ticklabelstandoff: 3,
  title: { standoff: 10 },
};
const THEME = {
  colorway: COLOURS,
  font: { family: "system-ui, sans-serif", color: "#1d2733" },
  margin: { l: 55, r: 35, t: 30, b: 45 },
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", itemsizing: "constant" },
  xaxis: AXIS,
  yaxis: AXIS,
};

// plotly.js would crowd a long log axis with 2s and 5s, and put half a genome on a short count axis.
function ticksFor(traces, layout, letter) {
  const values = traces.flatMap((trace) => trace[letter] || []).filter((value) => value > 0);
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  if (layout[`${letter}axis`]?.type === "log") {
    const spans = (factor) => values.some((value) => factor * value < most);
    return spans(200) ? { dtick: 1 } : spans(5) ? { dtick: "D2" } : {};
  }
  const areCounts = letter === "y" && traces.every((trace) => trace.type === "bar") && values.every(Number.isInteger);
  return areCounts && most <= 4 ? { dtick: 1 } : {};
}

function showFigure(element) {
  const { title, data, layout, views } = payload(element);
  const plot = element.querySelector(".plot");
  const menu = element.querySelector("select");
  const save = (format) => ({
    name: format,
    title: `Save as ${format.toUpperCase()}`,
    icon: format === "png" ? Plotly.Icons.camera : Plotly.Icons.disk,
    click: (plot) => Plotly.downloadImage(plot, { format, filename: title, scale: format === "png" ? 3 : 1 }),
  });
  const modeBarButtons = [[save("png"), save("svg")], ["zoom2d", "pan2d", "resetScale2d"]];

  async function draw() {
    const traces = data.concat(views[menu ? menu.selectedIndex : 0] || []);
    const plan = { height: HEIGHT, template: { layout: THEME }, ...structuredClone(layout) };
    for (const letter of "xy") plan[`${letter}axis`] = { ...ticksFor(traces, layout, letter), ...plan[`${letter}axis`] };
    plot.style.height = `${plan.height}px`;
    await Plotly.react(plot, traces, plan, { responsive: true, displaylogo: false, modeBarButtons });
    // A legend of several rows would take its room from the plot.
    const legend = plan.legend?.orientation !== "v" && plot.querySelector(".legend .bg");
    const excess = legend ? legend.getBBox().height - LEGEND_ROW : 0;
    if (excess > 0) {
      plot.style.height = `${plan.height + excess}px`;
      await Plotly.relayout(plot, { height: plan.height + excess });
    }
  }

  if (menu) menu.onchange = draw;
  return draw();
}

// One at a time, so that the top of the page can be read while the rest is drawn.
(async () => {
  for (const figure of document.querySelectorAll("figure")) {
    await showFigure(figure);
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.ready = "true";
})();
