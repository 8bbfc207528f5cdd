// Numbers as words, and words as elements. Users' text only ever becomes a text node.

const byId = (id) => document.getElementById(id);
const unique = (values) => [...new Set(values)];

function scaled(value, step, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(value) / Math.log(step) + 1e-9)));
  const number = value / step ** power;
  return `${number >= 1000 ? Math.round(number) : Number(number.toPrecision(3))} ${units[power]}`;
}
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const time = (us) => (us === null ? "–" : scaled(us * 1000, 1000, ["ns", "µs", "ms", "s"]));
const times = (ratio) => (ratio === null ? "–" : `${ratio.toPrecision(3)}×`);
const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
const notesOf = ({ warnings, assumed }) => [...warnings.map((text) => `Warning: ${text}`), ...assumed.map((text) => `Assumed: ${text}`)];

function element(tag, text, parent, attributes = {}) {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = text;
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function list(items, parent) {
  const bullets = element("ul", "", parent);
  for (const item of items) element("li", item, bullets);
}

/** A frame that the keyboard can scroll. */
const scroller = (label, parent) => element("div", "", parent, { class: "scroll", tabindex: 0, role: "region", "aria-label": label });

/** Each of `columns` is [heading, row => text, class, row => remark]; the class `name` adds the algorithm's colour. */
function table(label, columns, rows, parent) {
  const grid = element("table", "", scroller(label, parent));
  const head = grid.createTHead().insertRow();
  for (const [heading, , kind = ""] of columns) element("th", heading, head, { scope: "col", class: kind });
  const body = grid.createTBody();
  for (const row of rows) {
    const line = element("tr", "", body);
    for (const [, show, kind = "", remark] of columns) {
      const cell = element("td", "", line, { class: kind });
      if (kind === "name") element("span", "", cell, { class: "swatch" }).style.background = styleOf(show(row)).colour;
      cell.append(show(row));
      if (remark) element("small", remark(row), cell);
    }
  }
}

function folded(label, parent) {
  const details = element("details", "", parent);
  element("summary", label, details);
  return details;
}
