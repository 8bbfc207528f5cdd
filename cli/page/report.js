"use strict";

// Okabe and Ito's colours, which colour-blind readers can tell apart; dashes and shapes repeat the difference.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999", "#b8ad14"];
const DASHES = [[], [7, 4], [2, 3]];
const SHAPES = ["circle", "rect", "triangle", "rectRot"];
const INK = "#1c2126";

const byId = (id) => document.getElementById(id);
const unique = (values) => [...new Set(values)];
const scaled = (value, step, units) => {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(value) / Math.log(step) + 1e-9)));
  return `${Number((value / step ** power).toPrecision(3))} ${units[power]}`;
};
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const time = (us) => scaled(us * 1000, 1000, ["ns", "µs", "ms", "s"]);

function element(tag, text, parent) {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = text;
  return node;
}

/** A logarithmic axis, with ticks at the powers of `base` if that is given. */
function logAxis(title, format, base) {
  const atPowers = (axis) => {
    axis.ticks = [];
    for (let value = 1; value <= axis.max; value *= base) if (value >= axis.min) axis.ticks.push({ value });
  };
  const isRound = (value) => /^[125]e/.test(value.toExponential());
  const atRoundValues = (axis) => {
    const wide = axis.max / axis.min > 1000;
    axis.ticks = axis.ticks.filter(({ value }) => (wide ? value.toExponential().startsWith("1e") : isRound(value) || axis.max / axis.min < 5));
  };
  return { type: "logarithmic", title: { display: true, text: title }, ticks: { callback: format, maxRotation: 0 }, afterBuildTicks: base ? atPowers : atRoundValues };
}
const sizeAxis = () => ({ ...logAxis("Size in bytes", size, 16), bounds: "data" });
const timeAxis = () => logAxis("Time", time);

function draw(title, caption, datasets, scales, plugins = []) {
  const section = element("section", "", byId("charts"));
  element("h2", title, section);
  element("p", caption, section);
  if (!datasets.length) return;
  const frame = element("div", "", section);
  frame.className = "chart";
  const canvas = element("canvas", "", frame);
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", title);
  new Chart(canvas, {
    type: "scatter",
    data: { datasets },
    plugins,
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      scales,
      plugins: {
        legend: { position: "bottom", labels: { boxWidth: 22, boxHeight: 8, filter: (item) => item.text } },
        tooltip: { filter: (item) => item.raw.text, callbacks: { label: (item) => item.raw.text } },
      },
    },
  });
}

const line = (label, data, colour, more = {}) =>
  ({ label, data, showLine: true, borderColor: colour, backgroundColor: colour, borderWidth: 2, pointRadius: data.length > 1 ? 0 : 4, ...more });
const dots = (label, data, colour, more = {}) => ({ label, data, borderColor: colour, backgroundColor: colour, pointRadius: 2.5, ...more });
const timed = (name, row, note = "") =>
  ({ x: Math.max(1, row.bytes), y: row.time_us, text: `${name}: ${time(row.time_us)} at ${size(row.bytes)}${note}` });

/** A forecast's line, and its interval as a band that only hovering otherwise shows. */
function forecastLines(name, rows, colour, dash, withBand) {
  const curve = line(name, rows.map((row) => timed(name, row, ` (90%: ${time(row.low_us)} to ${time(row.high_us)})`)), colour, { borderDash: dash });
  const edge = (key, fill) =>
    line("", rows.map((row) => ({ x: Math.max(1, row.bytes), y: row[key] })), colour + "1c", { borderWidth: 0, pointRadius: 0, fill, order: 1 });
  return withBand ? [curve, edge("low_us", false), edge("high_us", "-1")] : [curve];
}

const fastestBySize = (rows) =>
  unique(rows.map((row) => row.bytes)).map((bytes) => rows.filter((row) => row.bytes === bytes).reduce((a, b) => (b.time_us < a.time_us ? b : a)));

function drawAlgorithms(report, styleOf) {
  const names = unique([...report.curves, ...report.measured].map((row) => row.algorithm));
  const winners = unique(fastestBySize(report.curves).map((row) => row.algorithm));
  const datasets = names.flatMap((name) => {
    const { colour, dash, shape } = styleOf(name);
    const rows = report.curves.filter((row) => row.algorithm === name);
    const measured = report.measured.filter((row) => row.algorithm === name).map((row) => timed(`${name}, measured (${row.statistic})`, row));
    return [...(rows.length ? forecastLines(name, rows, colour, dash, winners.includes(name)) : []),
            dots(rows.length ? "" : name, measured, colour, { pointStyle: shape, pointRadius: 3.5 })];
  });
  draw(`${report.collective} on ${report.ranks} ranks, ${report.ppn} per node`,
       "Lines are forecasts, bands the winners' 90% intervals, and dots measurements.", datasets, { x: sizeAxis(), y: timeAxis() });
}

function drawWinners(report, styleOf) {
  const datasets = unique(report.winners.map((cell) => cell.algorithm)).map((name) =>
    dots(name, report.winners.filter((cell) => cell.algorithm === name).map((cell) => ({
      x: Math.max(1, cell.bytes), y: cell.ranks, gain: cell.gain,
      text: `${name}: ${cell.gain.toFixed(2)}× the speed of the default at ${size(cell.bytes)} on ${cell.ranks} ranks`,
    })), styleOf(name).colour + "80", { pointStyle: styleOf(name).dash.length ? "circle" : "rect", pointRadius: styleOf(name).dash.length ? 13 : 19, pointHoverRadius: 19, borderWidth: 0 }));
  const gains = {
    afterDatasetsDraw({ ctx, data, scales }) {
      Object.assign(ctx, { fillStyle: INK, font: "11px sans-serif", textAlign: "center", textBaseline: "middle" });
      for (const cell of data.datasets.flatMap((dataset) => dataset.data).filter(({ gain }) => gain >= 1.05)) {
        ctx.fillText(cell.gain.toFixed(cell.gain < 10 ? 1 : 0), scales.x.getPixelForValue(cell.x), scales.y.getPixelForValue(cell.y));
      }
    },
  };
  draw("The fastest algorithm", `Numbers give its gain over the default of ${report.library}.`, datasets,
       { x: { ...sizeAxis(), min: report.collective === "barrier" ? 0.5 : 4, max: 2 ** 26 }, y: { ...logAxis("Ranks", String, 2), min: 1.4, max: 1450 } }, [gains]);
}

function drawOffload(report) {
  const isOffload = (row) => row.algorithm.startsWith("innetwork");
  const offload = fastestBySize(report.curves.filter(isOffload));
  const host = fastestBySize(report.curves.filter((row) => !isOffload(row)));
  const datasets = offload.length
    ? [...forecastLines("best on the hosts", host, COLOURS[0], [], true), ...forecastLines(report.in_network, offload, COLOURS[1], DASHES[1], true)] : [];
  const absence = report.in_network ? `${report.in_network} cannot take this call.` : "This machine has no reducing switches; add some with --in-network.";
  draw("Host against in-network", offload.length ? "With 90% intervals. The switches' line ends at their size limit." : absence, datasets, { x: sizeAxis(), y: timeAxis() });
}

function drawTimeline({ timeline, bytes }) {
  if (!timeline) return draw("Timeline", "This schedule has too many messages to draw.", [], {});
  const endpoint = (index) => (index < timeline.ranks ? String(index) : "switch");
  const strokes = (test) => timeline.spans.filter(test).flatMap((span) => {
    const text = `${span.activity} of ${size(span.bytes)}, ${endpoint(span.from)} → ${endpoint(span.to)}: ${time(span.end_us - span.begin_us)}`;
    return [{ x: span.begin_us, y: span.from, text }, { x: span.end_us, y: span.to, text }, { x: span.end_us, y: NaN }];
  });
  const datasets = [
    line("critical path", strokes((span) => span.critical), COLOURS[5], { borderWidth: 3.5 }),
    line("reduce", strokes((span) => span.activity === "reduce"), COLOURS[2], { borderWidth: 6 }),
    line("copy", strokes((span) => span.activity === "copy"), COLOURS[6], { borderWidth: 6 }),
    line("message", strokes((span) => span.activity === "message"), COLOURS[0] + "70", { borderWidth: 1 }),
  ];
  draw(`Timeline of ${timeline.algorithm}`, `${size(bytes)} on ${timeline.ranks} ranks.`, datasets, {
    x: { title: { display: true, text: "Time since the call began" }, min: 0, ticks: { callback: time } },
    y: { title: { display: true, text: "Rank" }, reverse: true, bounds: "data", ticks: { precision: 0, callback: endpoint } },
  });
}

function drawLevel(level) {
  const models = Object.entries(level.models);
  const times = models.flatMap(([, rows]) => rows.map((row) => row.time_us));
  const marks = level.switches.map((mark, index) =>
    line(index ? "" : "protocol switch", [Math.min(...times), Math.max(...times)].map((y) => ({ x: mark.bytes, y, text: `${mark.label} at ${mark.bytes} B` })),
         COLOURS[6], { borderWidth: 1, borderDash: [4, 4] }));
  const lines = models.map(([name, rows], index) => line(name, rows.map((row) => timed(name, row)), COLOURS[index], { borderDash: DASHES[index], order: -index }));
  const measured = level.measured.length ? [dots("measured", level.measured.map((row) => timed("measured", row)), INK, { order: -9, pointRadius: 2 })] : [];
  draw(`One message, ${level.name}`, level.assumed ? "Assumed: this level was not measured." : "One way. The models agree on a lone message, and part where messages overlap.",
       [...measured, ...lines, ...marks], { x: sizeAxis(), y: timeAxis() });
  if (!level.measured.length) return;
  const residuals = models.map(([name, rows], index) => {
    const modelled = new Map(rows.map((row) => [row.bytes, row.time_us]));
    return dots(name, level.measured.map((row) => {
      const percent = 100 * (modelled.get(row.bytes) / row.time_us - 1);
      return { x: row.bytes, y: percent, text: `${name}: ${percent.toFixed(1)}% at ${size(row.bytes)}` };
    }), COLOURS[index], { pointStyle: SHAPES[index], order: -index, pointRadius: 4 - index });
  });
  draw(`Residuals, ${level.name}`, "How far each model is above the measurement.", residuals,
       { x: sizeAxis(), y: { title: { display: true, text: "Error in %" } } });
}

function show(report) {
  Object.values(Chart.instances).forEach((chart) => chart.destroy());
  byId("charts").replaceChildren();
  byId("notes").replaceChildren();
  document.title = byId("title").textContent = `collcast: ${report.machine}`;
  byId("description").textContent = report.description;
  const names = unique([...report.winners, ...report.curves, ...report.measured].map((row) => row.algorithm)).filter((name) => name !== "default");
  const styleOf = (name) => {
    const index = names.indexOf(name);
    return index < 0 ? { colour: INK, dash: DASHES[2], shape: "cross" }
      : { colour: COLOURS[index % COLOURS.length], dash: DASHES[Math.floor(index / COLOURS.length) % 2], shape: SHAPES[index % SHAPES.length] };
  };
  drawAlgorithms(report, styleOf);
  drawWinners(report, styleOf);
  drawOffload(report);
  drawTimeline(report);
  const known = report.levels.filter((level) => !level.assumed);
  (known.length ? known : report.levels).forEach(drawLevel);
  for (const note of [...report.warnings, ...report.assumed.map((text) => `Assumed: ${text}`)]) element("li", note, byId("notes"));
}

async function offerControls() {
  const form = byId("controls");
  const ask = async (route, request) => (await fetch(`v1/${route}`, { method: "POST", body: JSON.stringify(request) })).json();
  const offer = (name, values, blank) => form[name].replaceChildren(...(blank ? [new Option(blank, "")] : []), ...values.map((value) => new Option(value)));
  const [presets, { algorithms }] = await Promise.all([ask("presets", {}), ask("algorithms", {})]);
  const offerAlgorithms = () => offer("algorithm", algorithms.filter((each) => each.collective === form.collective.value).map((each) => each.name), "the fastest");
  offer("machine", [...presets.named, ...presets.presets.map((preset) => preset.name)]);
  offer("collective", unique(algorithms.map((each) => each.collective)));
  offer("in_network", presets.in_network, "as the machine has");
  offerAlgorithms();
  let latest = 0;
  const refresh = async () => {
    const turn = ++latest;
    const given = [...form.elements].filter((input) => input.value);
    const reply = await ask("report", Object.fromEntries(given.map((input) => [input.name, input.type === "number" ? Number(input.value) : input.value])));
    if (turn !== latest) return;
    byId("problem").textContent = reply.error ? reply.error.message : "";
    if (!reply.error) show(reply);
  };
  form.collective.addEventListener("change", offerAlgorithms);
  form.addEventListener("change", refresh);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  await refresh();
}

const embedded = JSON.parse(byId("data").textContent);
if (embedded) show(embedded);
else offerControls();
