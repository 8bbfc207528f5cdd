// A log's timings, marked with what `diagnose` says of each.

const VERDICT_MARKS = {
  ok: { colour: "#0072b2", pointStyle: "circle", pointRadius: 3 },
  slow: { colour: "#d55e00", pointStyle: "triangle", pointRadius: 7 },
  fast: { colour: "#009e73", pointStyle: "rectRot", pointRadius: 5 },
};

const seriesOf = (row) => [row.collective, row.algorithm, row.ranks && `on ${row.ranks} ranks`, row.ranks_per_node && `(${row.ranks_per_node} per node)`].filter(Boolean).join(" ");

function drawJudgedSeries(parent, title, rows, reference) {
  const bySize = [...rows].sort((a, b) => a.bytes - b.bytes);
  const expected = bySize.filter((row) => row.expected_us !== null).map((row) => timed(reference, { bytes: row.bytes, time_us: row.expected_us }));
  const marks = Object.entries(VERDICT_MARKS).map(([verdict, { colour, ...shape }]) =>
    dots(verdict, rows.filter((row) => row.verdict === verdict).map((row) => timed(verdict, row, row.cause ? `; ${row.cause}` : "")), colour, shape));
  const slow = rows.filter((row) => row.verdict === "slow");
  new View(parent, `Verdicts: ${title}`, `${slow.length} of ${rows.length} timings ${slow.length === 1 ? "is" : "are"} slow.`)
    .chart([...marks, line(reference, expected, INK, { borderWidth: 1, borderDash: DASHES[1] })].filter(({ data }) => data.length), { x: sizeAxis(), y: timeAxis() })
    .offerCsv(rows);
}

/** `earlier` names the run that the log was compared with, if any. */
function drawVerdicts(parent, diagnosis, earlier) {
  if (!diagnosis) return;
  const { verdicts, summary } = diagnosis;
  const view = new View(parent, "Is it slow?", earlier ? `The other run is ${earlier}.` : "");
  for (const text of summary) element("p", text, view.section, { class: "lead verdict" });
  list(notesOf(diagnosis), view.section);
  view.offerCsv(verdicts).numbers("The verdict on each timing", [
    ["Call", seriesOf],
    ["Size", (row) => size(row.bytes), "number"],
    ["Time", (row) => time(row.time_us), "number"],
    ["Expected", (row) => time(row.expected_us), "number"],
    ["Verdict", (row) => row.verdict],
    ["Cause", (row) => row.cause ?? ""],
  ], verdicts);
  // Charts go to the series that have slow timings, or else to the first.
  const slow = unique(verdicts.filter((row) => row.verdict === "slow").map(seriesOf));
  const mostCharts = 5;
  for (const title of slow.length ? slow.slice(0, mostCharts) : verdicts.slice(0, 1).map(seriesOf)) {
    drawJudgedSeries(parent, title, verdicts.filter((row) => seriesOf(row) === title), earlier ?? "expected");
  }
}
