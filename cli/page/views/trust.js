// What the forecasts rest on, and how they compare with timings.

function drawCaveats(parent, { warnings, assumed, parameters }) {
  const guessed = parameters.filter((each) => each.origin === "assumed").map((each) => each.name);
  const view = new View(parent, "How far to trust it",
                        guessed.length ? `Assumed, and not measured: ${guessed.join(", ")}.` : "No parameter of this machine was assumed.");
  view.section.id = "trust";
  const notes = notesOf({ warnings, assumed });
  const mostShown = 8;
  list(notes.slice(0, mostShown), view.section);
  if (notes.length > mostShown) list(notes.slice(mostShown), folded(`${notes.length - mostShown} more`, view.section));
  view.numbers("Where each parameter came from", [
    ["Parameter", (row) => row.name],
    ["Origin", (row) => row.origin],
    ["Uncertainty", (row) => `±${percent(Math.expm1(row.uncertainty))}`, "number"],
    ["Source", (row) => row.source],
  ], parameters);
}

function drawAccuracy(parent, { accuracy }) {
  if (!accuracy) return;
  const { rows } = accuracy;
  const datasets = unique(rows.map((row) => row.algorithm)).map((name) =>
    dots(name, rows.filter((row) => row.algorithm === name).map((row) => ({
      x: row.measured_us, y: row.time_us,
      text: `${row.collective} ${name}, ${size(row.bytes)} on ${row.ranks} ranks: measured ${time(row.measured_us)}, forecast ${time(row.time_us)}, the model alone ${time(row.model_us)}`,
    })), styleOf(name).colour, { pointStyle: styleOf(name).shape }));
  const ends = [Math.min, Math.max].map((pick) => pick(...rows.map((row) => row.measured_us)));
  new View(parent, "Collectives: measured against forecast",
           `On ${rows.length} timings that the fit did not see, the median error is ${percent(accuracy.median_error)}, and ${percent(accuracy.coverage)} lie in their 90% intervals.` +
           (accuracy.by_second_fit ? " The machine was fitted to all the timings, so these forecasts are from a second fit that left out every other size." : ""))
    .chart([...datasets, line("exact", ends.map((value) => ({ x: value, y: value })), INK, { borderWidth: 1, order: 1 })], { x: timeAxis("Measured"), y: timeAxis("Forecast") })
    .offerCsv(rows)
    .numbers("The error of each algorithm", [
      ["Algorithm", (row) => row.label],
      ["Timings", (row) => row.points, "number"],
      ["Median error", (row) => percent(row.median_error), "number"],
      ["90th percentile", (row) => percent(row.p90_error), "number"],
    ], accuracy.by_algorithm);
}
