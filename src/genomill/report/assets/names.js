
const NAME_FONT = { size: 10, family: "Arial, Helvetica, sans-serif" };
const MOST_NAMES = 60;
const CELL = 3; // pixels; the plot is a grid of these
const POINT_RADIUS = 5;
const HEAP = 12;
const [FREE, CROSSED, TAKEN] = [0, 1, 2]; // a cell that a line crosses is used only if need be

// The names that fit beside their points without covering a point or each other, as a trace's
// values. Zooming in makes room for more.
function namesThatFit(plot) {
  const { xaxis, yaxis } = plot._fullLayout;
  const [across, down] = [xaxis._length, yaxis._length].map((length) => Math.floor(length / CELL));
  const taken = new Uint8Array(across * down);
  const cellsOf = function* ([left, top, width, height]) {
    for (let y = Math.floor(top / CELL); y < (top + height) / CELL; y++) {
      for (let x = Math.floor(left / CELL); x < (left + width) / CELL; x++) {
        yield x >= 0 && x < across && y >= 0 && y < down ? y * across + x : -1;
      }
    }
  };
  const take = (box) => [...cellsOf(box)].forEach((cell) => (taken[cell] = TAKEN));
  const isAtMost = (state, box) => {
    for (const cell of cellsOf(box)) if (!(taken[cell] <= state)) return false;
    return true;
  };
  for (const { x, y } of plot.data.filter((trace) => trace.mode === "lines")) {
    for (let n = 1; n < x.length; n++) {
      if (x[n - 1] === null || x[n] === null) continue;
      const [left, top, right, bottom] = [xaxis.d2p(x[n - 1]), yaxis.d2p(y[n - 1]), xaxis.d2p(x[n]), yaxis.d2p(y[n])];
      const step = Math.max(CELL / Math.hypot(right - left, bottom - top), 1e-3);
      for (let part = 0; part <= 1; part += step) {
        for (const cell of cellsOf([left + part * (right - left), top + part * (bottom - top), 1, 1])) taken[cell] = CROSSED;
      }
    }
  }
  const points = plot.data
    .filter((trace) => trace.mode === "markers" && trace.text && trace.visible !== "legendonly")
    .flatMap(({ x, y, text }) => text.map((name, n) => ({ name, x: x[n], y: y[n], left: xaxis.d2p(x[n]), top: yaxis.d2p(y[n]) })))
    .filter(({ left, top }) => left >= 0 && left <= xaxis._length && top >= 0 && top <= yaxis._length);
  for (const { left, top } of points) take([left - 4, top - 4, 8, 8]);
  // In a heap of points, no one could tell which one a name belongs to. So a heap gets one label.
  const heaps = new Map();
  for (const point of points) {
    const key = `${Math.floor(point.left / HEAP)} ${Math.floor(point.top / HEAP)}`;
    if (heaps.has(key)) heaps.get(key).push(point);
    else heaps.set(key, [point]);
  }
  const labels = [...heaps.values()].flatMap((heap) =>
    heap.length <= 2 ? heap : { ...heap[0], name: `${heap[0].name} and ${heap.length - 1} more` },
  );

  const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${NAME_FONT.size}px ${NAME_FONT.family}` });
  const named = { x: [], y: [], text: [], textposition: [] };
  for (const { name, x, y, left, top } of labels) {
    const [width, height, gap] = [ruler.measureText(name).width + 4, NAME_FONT.size + 3, POINT_RADIUS + CELL];
    const boxes = {
      "middle right": [left + gap, top - height / 2, width, height],
      "middle left": [left - gap - width, top - height / 2, width, height],
      "top center": [left - width / 2, top - gap - height, width, height],
      "bottom center": [left - width / 2, top + gap, width, height],
    };
    const sideThatIs = (state) => Object.keys(boxes).find((side) => isAtMost(state, boxes[side]));
    const textposition = sideThatIs(FREE) ?? sideThatIs(CROSSED);
    if (!textposition) continue;
    take(boxes[textposition]);
    for (const [key, value] of Object.entries({ x, y, text: name, textposition })) named[key].push(value);
    if (named.x.length === MOST_NAMES) break;
  }
  return named;
}

// Its markers are invisible, and only keep the names at a distance from the points.
function emptyNames() {
  const marker = { size: 2 * POINT_RADIUS, opacity: 0 };
  const textfont = { ...NAME_FONT, shadow: "0 0 2px white, 0 0 2px white, 0 0 2px white" };
  return { x: [], y: [], mode: "markers+text", marker, textfont, hoverinfo: "skip", showlegend: false };
}

function writeNames(plot, wanted) {
  const named = wanted ? namesThatFit(plot) : { x: [], y: [] };
  const values = Object.fromEntries(Object.entries(named).map(([key, list]) => [key, [list]]));
  Plotly.restyle(plot, values, plot.data.length - 1);
}
