// Two machines side by side, each with its own fastest algorithm.

function describeRatio(report, row) {
  const doubt = row.ratio_low < 0.999 && row.ratio_high > 1.001 ? " The interval holds 1, so either could be the faster." : "";
  return `At ${size(row.bytes)}, ${report.side} takes ${times(row.ratio)} the time of ${report.against} ` +
         `(90% interval ${times(row.ratio_low)} to ${times(row.ratio_high)}).${doubt}`;
}

function drawVersus(parent, report) {
  if (!report.against) return;
  const rows = report.comparisons;
  const theirs = rows.map((row) => ({ bytes: row.bytes, time_us: row.against_us, low_us: row.against_low_us, high_us: row.against_high_us }));
  const view = new View(parent, `${report.side} against ${report.against}`, `Each one's fastest ${report.collective} on ${report.ranks} ranks, with 90% intervals.`)
    .chart([...forecastWithBand(report.side, rows, COLOURS[0]), ...forecastWithBand(report.against, theirs, COLOURS[5], { borderDash: DASHES[1] })],
           { x: sizeAxis(), y: timeAxis() })
    .offerCsv(rows);
  if (report.differences?.length) {
    table("What differs", [["What differs", (row) => row.name], [report.side, (row) => String(row.here ?? "–")], [report.against, (row) => String(row.there ?? "–")]],
          report.differences, view.section);
  }
  const defined = rows.filter((row) => row.ratio !== null);
  const chosen = defined.find((row) => row.bytes === report.bytes);
  const points = defined.map((row) => ({ x: Math.max(1, row.bytes), y: row.ratio, text: describeRatio(report, row) }));
  new View(parent, "Ratio of their times", chosen && describeRatio(report, chosen))
    .chart([line("ratio", points, COLOURS[0]), ...band(defined, "ratio_low", "ratio_high", COLOURS[0]),
            line("equal", points.map(({ x }) => ({ x, y: 1 })), INK, { borderWidth: 1, borderDash: DASHES[2] })],
           { x: sizeAxis(), y: { ...logAxis("Below 1, the first is faster", (ratio) => `${ratio}×`), suggestedMin: 0.5, suggestedMax: 2, bounds: "data" } })
    .offerCsv(rows)
    .numbers("The ratio at each size", [
      ["Size", (row) => size(row.bytes), "number"],
      [report.side, (row) => `${time(row.time_us)} by ${row.algorithm}`],
      [report.against, (row) => `${time(row.against_us)} by ${row.against_algorithm}`],
      ["Ratio", (row) => times(row.ratio), "number"],
      ["90% interval", (row) => `${times(row.ratio_low)} – ${times(row.ratio_high)}`, "number"],
    ], rows);
}
