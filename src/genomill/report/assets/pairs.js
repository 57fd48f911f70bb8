
const MOST_SUGGESTIONS = 30;

// The columns that pairs.py has packed: 12 bytes a pair, with `a` and `b` as differences.
async function unpackPairs(chunk) {
  const text = atob(chunk.textContent);
  const packed = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  const bytes = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  const count = bytes.byteLength / 12;
  const [a, b] = [0, 4].map((start) => new Int32Array(bytes, start * count, count));
  for (let pair = 1; pair < count; pair++) {
    a[pair] += a[pair - 1];
    b[pair] += b[pair - 1];
  }
  const aligned = [10, 11].map((start) => new Uint8Array(bytes, start * count, count));
  return { a, b, ani: new Uint16Array(bytes, 8 * count, count), aligned };
}

// A genome's pairs; with `other`, only that one.
async function pairsOf(chunks, genome, other) {
  const found = [];
  const lower = Math.min(genome, other ?? genome);
  for (const chunk of chunks) {
    if (Number(chunk.dataset.first) > lower || (other !== undefined && Number(chunk.dataset.last) < lower)) continue;
    const { a, b, ani, aligned } = await unpackPairs(chunk);
    for (let pair = 0; pair < a.length; pair++) {
      if (a[pair] !== genome && b[pair] !== genome) continue;
      const [side, partner] = a[pair] === genome ? [0, b[pair]] : [1, a[pair]];
      if (partner === (other ?? partner)) found.push([partner, ani[pair] / 100, aligned[side][pair], aligned[1 - side][pair]]);
    }
  }
  return found;
}

function showPairs(element) {
  const { names, queries, absent } = payload(element);
  const chunks = element.querySelectorAll("script[data-first]");
  const controls = add(element, "div", { className: "controls" });
  const inputs = ["Genome", "Other genome"].map((label, number) => {
    const input = add(controls, "input", { type: "search", placeholder: label, ariaLabel: label, autocomplete: "off" });
    input.setAttribute("list", add(element, "datalist", { id: `genomes-${number}` }).id);
    return input;
  });
  const answer = add(element, "p", { role: "status" });
  const table = add(element, "div", { className: "table" });
  let latest;

  // The places of the genome that has this name, or is the only one with it as a part; or why not.
  // A query that is also a reference has two places.
  function chosen(input) {
    const wanted = input.value.trim().toLowerCase();
    if (!wanted) return undefined;
    const fitting = [...new Set(names.filter((name) => name.toLowerCase().includes(wanted)))];
    input.list.replaceChildren(...fitting.slice(0, MOST_SUGGESTIONS).map((name) => new Option(name, name)));
    const name = fitting.length === 1 ? fitting[0] : input.value;
    if (names.includes(name)) return [...new Set([names.indexOf(name), names.lastIndexOf(name)])];
    return `${fitting.length ? `${withCommas(fitting.length)} genomes have` : "No genome has"} "${input.value}" in the name.`;
  }

  // A sentence, and the rows of a table.
  async function lookUp(genome, other) {
    if (genome === undefined) return ["Name one genome to list its relatives, or two for their ANI."];
    const problem = [genome, other].find((choice) => typeof choice === "string");
    if (problem) return [problem];
    if (genome[0] === other?.[0]) return ["That is the same genome twice."];
    const name = names[genome[0]];
    const ways = genome.flatMap((one) => (other ?? [undefined]).map((another) => [one, another]));
    const found = (await Promise.all(ways.map((way) => pairsOf(chunks, ...way)))).flat();
    const byName = new Map(found.map((pair) => [names[pair[0]], pair]));
    byName.delete(name);
    const pairs = [...byName.values()].sort((one, another) => another[1] - one[1]);
    if (other === undefined) {
      const relatives = `${withCommas(pairs.length)} relative${pairs.length === 1 ? "" : "s"}`;
      return [`${name} has ${relatives}. Any other genome that it was compared with is ${absent}.`, pairs];
    }
    const both = `${name} and ${names[other[0]]}`;
    if (pairs.length) return [`${both}: ${pairs[0][1].toFixed(2)}% ANI.`, pairs];
    const areCompared = queries === names.length || ways.some(([one, another]) => one < queries !== another < queries);
    return [`${both}: ${areCompared ? absent : "not compared, since only queries were compared with references"}.`];
  }

  async function draw() {
    const [genome, other] = inputs.map(chosen).filter((choice) => choice !== undefined);
    const mine = (latest = lookUp(genome, other));
    const [sentence, pairs] = await mine;
    if (mine !== latest) return; // the user has typed on
    answer.textContent = sentence;
    table.replaceChildren();
    if (!pairs?.length) return;
    const name = names[genome[0]];
    const header = ["Other genome", "Genome", "ANI (%)", "Aligned part of the other (%)", "Aligned part of the genome (%)"];
    const rows = pairs.map(([partner, ani, own, others]) => [names[partner], name, ani, others, own]);
    showTable(table, { header, cells: header.map((_, place) => rows.map((row) => row[place])), title: name });
  }

  for (const input of inputs) input.oninput = draw;
  draw();
}
