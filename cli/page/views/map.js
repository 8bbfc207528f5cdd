// The winner for each size and rank count.

const winnerOf = (cell) => cell.algorithm + (cell.in_library ? "" : "†");
const gainOf = (cell) => (cell.gain >= 1.05 ? `${cell.gain.toFixed(cell.gain < 10 ? 1 : 0)}×` : "");

function mapAsSvg(title, sizes, rankCounts, cellAt) {
  const [width, height] = [130, 40];
  const add = (parent, tag, attributes, text = "") => {
    const node = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return node;
  };
  const svg = add(new DocumentFragment(), "svg", { width: width * (sizes.length + 1), height: height * (rankCounts.length + 2), "font-family": "sans-serif", "font-size": 11, "text-anchor": "middle" });
  const write = (column, row, text) => add(svg, "text", { x: width * (column + 0.5), y: height * row }, text);
  add(svg, "title", {}, title);
  add(svg, "rect", { width: "100%", height: "100%", fill: "#fff" });
  add(svg, "text", { x: 10, y: 26, "font-size": 16, "text-anchor": "start" }, title);
  sizes.forEach((bytes, column) => write(column + 1, 1.7, size(bytes)));
  rankCounts.forEach((ranks, row) => {
    write(0, row + 2.6, `${ranks} ranks`);
    sizes.forEach((bytes, column) => {
      const cell = cellAt(ranks, bytes);
      if (!cell) return;
      add(svg, "rect", { x: width * (column + 1), y: height * (row + 2), width: width - 2, height: height - 2, fill: styleOf(cell.algorithm).colour, "fill-opacity": 0.3 });
      write(column + 1, row + 2.4, winnerOf(cell));
      write(column + 1, row + 2.8, gainOf(cell));
    });
  });
  return new XMLSerializer().serializeToString(svg);
}

function drawMap(parent, report) {
  const { winners, library } = report;
  const ascending = (key) => unique(winners.map((cell) => cell[key])).sort((a, b) => a - b);
  const [sizes, rankCounts] = [ascending("bytes"), ascending("ranks")];
  const cellAt = (ranks, bytes) => winners.find((cell) => cell.ranks === ranks && cell.bytes === bytes);
  const view = new View(parent, `The fastest ${report.collective}, at ${report.ppn} per node`,
                        `A number is the gain over the default of ${library}, where that is 5% or more.${report.library_only ? "" : ` † Not in ${library}.`}`, true);
  const grid = element("table", "", scroller(view.title, view.section), { class: "map" });
  const head = grid.createTHead().insertRow();
  for (const heading of ["Ranks", ...sizes.map(size)]) element("th", heading, head, { scope: "col" });
  const body = grid.createTBody();
  for (const ranks of rankCounts) {
    const row = element("tr", "", body, { class: ranks === report.ranks ? "asked" : "" });
    element("th", ranks, row, { scope: "row" });
    for (const cell of sizes.map((bytes) => cellAt(ranks, bytes))) {
      const box = element("td", cell ? "" : "–", row);
      if (!cell) continue;
      box.title = `${cell.algorithm}: ${time(cell.time_us)}; the default: ${time(cell.default_us)}`;
      for (const part of winnerOf(cell).split(/(?<=_)/)) box.append(part, document.createElement("wbr"));
      element("b", gainOf(cell), box);
      box.style.background = styleOf(cell.algorithm).colour + "4c";
    }
  }
  view.offer("Save SVG", () => save(fileName(view.title, "svg"), new Blob([mapAsSvg(view.title, sizes, rankCounts, cellAt)], { type: "image/svg+xml" })))
    .offerCsv(winners);
}
