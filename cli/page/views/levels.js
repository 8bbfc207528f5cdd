// One message at each distance, by each model.

function drawLevel(parent, level) {
  const models = Object.entries(level.models);
  const allTimes = models.flatMap(([, rows]) => rows.map((row) => row.time_us));
  const marks = level.switches.map((mark, index) =>
    line(index ? "" : "protocol switch", [Math.min(...allTimes), Math.max(...allTimes)].map((y) => ({ x: mark.bytes, y, text: `${mark.label} at ${mark.bytes} B` })),
         COLOURS[6], { borderWidth: 1, borderDash: [4, 4] }));
  const lines = models.map(([name, rows], index) => line(name, rows.map((row) => timed(name, row)), COLOURS[index], { borderDash: DASHES[index], order: -index }));
  const measured = level.measured.length ? [dots("measured", level.measured.map((row) => timed("measured", row)), INK, { order: -9, pointRadius: 2 })] : [];
  new View(parent, `One message, ${level.name}`, level.assumed ? "Assumed: this level was not measured." : "One way. The models agree on a lone message, and part where messages overlap.")
    .chart([...measured, ...lines, ...marks], { x: sizeAxis(), y: timeAxis() })
    .offerCsv([["measured", level.measured], ...models].flatMap(([source, rows]) => rows.map((row) => ({ source, ...row }))));
  if (!level.measured.length) return;
  const errors = models.map(([model, rows]) => {
    const modelled = new Map(rows.map((row) => [row.bytes, row.time_us]));
    return level.measured.map((row) => ({ model, bytes: row.bytes, error: modelled.get(row.bytes) / row.time_us - 1 }));
  });
  new View(parent, `Residuals, ${level.name}`, "How far each model is above the measurement.")
    .chart(errors.map((rows, index) =>
      dots(rows[0].model, rows.map((row) => ({ x: row.bytes, y: 100 * row.error, text: `${row.model}: ${percent(row.error)} at ${size(row.bytes)}` })),
           COLOURS[index], { pointStyle: SHAPES[index], order: -index, pointRadius: 4 - index })),
    { x: sizeAxis(), y: { title: { display: true, text: "Error in %" } } })
    .offerCsv(errors.flat());
}

function drawLevels(parent, { levels }) {
  const known = levels.filter((level) => !level.assumed);
  for (const level of known.length ? known : levels) drawLevel(parent, level);
}
