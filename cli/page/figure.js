// The frame of a view, and the parts that its chart is made of.

class View {
  constructor(parent, title, caption, isWide = false) {
    this.title = title;
    this.caption = caption;
    this.section = element("section", "", parent, { class: isWide ? "wide" : "" });
    element("h2", title, this.section);
    if (caption) element("p", caption, this.section);
  }

  offer(label, action) {
    this.tools ??= element("div", "", this.section, { class: "tools" });
    element("button", label, this.tools, { type: "button", "aria-label": `${label}: ${this.title}` }).addEventListener("click", action);
    return this;
  }

  offerCsv(rows) {
    return this.offer("Save CSV", () => save(fileName(this.title, "csv"), new Blob([toCsv(rows)], { type: "text/csv" })));
  }

  chart(datasets, scales) {
    const canvas = element("canvas", "", element("div", "", this.section, { class: "chart" }), { role: "img", "aria-label": `Chart: ${this.title}. ${this.caption ?? ""}` });
    new Chart(canvas, {
      type: "scatter",
      data: { datasets },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "nearest", intersect: false },
        scales,
        plugins: {
          legend: { position: "bottom", labels: { boxWidth: 22, boxHeight: 2, padding: 8, filter: (item) => item.text } },
          tooltip: { filter: (item) => item.raw.text, callbacks: { label: (item) => item.raw.text } },
        },
      },
    });
    return this.offer("Save PNG", () => savePicture(this.title, canvas));
  }

  /** A table that opens on request, and is only then built. */
  numbers(label, columns, rows) {
    const details = folded(label, this.section);
    details.addEventListener("toggle", () => table(this.title, columns, rows, details), { once: true });
    return this;
  }
}

function clearViews(parent) {
  for (const canvas of parent.querySelectorAll("canvas")) Chart.getChart(canvas).destroy();
  parent.replaceChildren();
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
    axis.ticks = axis.ticks.filter(({ value }) => value >= axis.min && value <= axis.max && (wide ? value.toExponential().startsWith("1e") : isRound(value) || axis.max / axis.min < 5));
  };
  return { type: "logarithmic", title: { display: true, text: title }, ticks: { callback: format, maxRotation: 0 }, afterBuildTicks: base ? atPowers : atRoundValues };
}
const sizeAxis = () => ({ ...logAxis("Size", size, 16), bounds: "data" });
const timeAxis = (title = "Time") => logAxis(title, time);

const line = (label, data, colour, more = {}) =>
  ({ label, data, showLine: true, borderColor: colour, backgroundColor: colour, borderWidth: 2, pointRadius: data.length > 1 ? 0 : 4, ...more });
const dots = (label, data, colour, more = {}) => ({ label, data, borderColor: colour, backgroundColor: colour, pointRadius: 2.5, ...more });
const timed = (name, row, note = "") =>
  ({ x: Math.max(1, row.bytes), y: row.time_us, text: `${name}: ${time(row.time_us)} at ${size(row.bytes)}${note}` });

/** The space between two keys of `rows`, by size. */
function band(rows, low, high, colour) {
  const edge = (key, fill) =>
    line("", rows.map((row) => ({ x: Math.max(1, row.bytes), y: row[key] })), colour + "22", { borderWidth: 0, pointRadius: 0, fill, order: 1 });
  return [edge(low, false), edge(high, "-1")];
}

const forecastLine = (name, rows, colour, more) =>
  line(name, rows.map((row) => timed(name, row, ` (90%: ${time(row.low_us)} to ${time(row.high_us)})`)), colour, more);
const forecastWithBand = (name, rows, colour, more) => [forecastLine(name, rows, colour, more), ...band(rows, "low_us", "high_us", colour)];

/** The first row of each size; forecasts come fastest first. */
const fastestBySize = (rows) => rows.filter((row, index) => index === 0 || row.bytes !== rows[index - 1].bytes);
