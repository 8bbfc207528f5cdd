// Taking a view away: its picture, or its numbers.

function save(name, blob) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

const fileName = (title, ending) => `${title.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "")}.${ending}`;

/** Text is quoted, and marked where a spreadsheet would take it for a formula. */
function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = value.replace(/\p{Cc}/gu, " ");
  return `"${(/^\s*[=+\-@]/.test(text) ? "'" : "") + text.replaceAll('"', '""')}"`;
}

function toCsv(rows) {
  const keys = unique(rows.flatMap(Object.keys));
  return [keys, ...rows.map((row) => keys.map((key) => csvCell(row[key])))].map((cells) => cells.join(",") + "\n").join("");
}

/** The chart on white, under its title. */
function savePicture(title, canvas) {
  const scale = canvas.width / canvas.clientWidth;
  const picture = Object.assign(document.createElement("canvas"), { width: canvas.width, height: canvas.height + 32 * scale });
  const pen = picture.getContext("2d");
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, picture.width, picture.height);
  Object.assign(pen, { fillStyle: INK, font: `bold ${16 * scale}px system-ui, sans-serif` });
  pen.fillText(title, 8 * scale, 22 * scale, picture.width - 16 * scale);
  pen.drawImage(canvas, 0, 32 * scale);
  picture.toBlob((blob) => save(fileName(title, "png"), blob));
}
