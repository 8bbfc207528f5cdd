// Each algorithm against size, and the hosts against reducing switches.

function describeMeasured({ measured, measured_layouts: layouts, collective }) {
  if (measured.length) return " Dots are measurements.";
  if (!layouts.length) return "";
  return ` This layout was not measured; ${collective} was on ${layouts.slice(0, 6).map(layoutOf).join("; ")}.`;
}

function drawAlgorithms(parent, report) {
  const fastest = fastestBySize(report.curves);
  const winners = unique(fastest.map((row) => row.algorithm));
  const datasets = unique([...winners, ...[...report.curves, ...report.measured].map((row) => row.algorithm)]).flatMap((name) => {
    const { colour, dash, shape } = styleOf(name);
    const rows = report.curves.filter((row) => row.algorithm === name);
    const measured = report.measured.filter((row) => row.algorithm === name).map((row) => timed(`${name}, measured (${row.statistic})`, row));
    const isBold = winners.includes(name) || name === "default";
    return [...(rows.length ? [forecastLine(name, rows, colour, { borderDash: dash, borderWidth: isBold ? 2.5 : 1 })] : []),
            ...(measured.length ? [dots(rows.length ? "" : name, measured, colour, { pointStyle: shape, pointRadius: 3.5, order: -1 })] : [])];
  });
  const usualAt = (bytes) => report.curves.find((row) => row.bytes === bytes && row.algorithm === "default")?.time_us ?? null;
  new View(parent, `${report.collective} by size, on ${layoutOf(report)}`,
           `Bold lines win at some size; the band is the winner's 90% interval.${describeMeasured(report)}`)
    .chart([...datasets, ...band(fastest, "low_us", "high_us", COLOURS[6])], { x: sizeAxis(), y: timeAxis() })
    .offerCsv([...report.curves.map((row) => ({ kind: "forecast", ...row })), ...report.measured.map((row) => ({ kind: "measured", ...row }))])
    .numbers("The winner at each size", [
      ["Size", (row) => size(row.bytes), "number"],
      ["Fastest", (row) => row.algorithm, "name"],
      ["Time", (row) => time(row.time_us), "number"],
      ["Default", (row) => time(usualAt(row.bytes)), "number"],
      ["Gain", (row) => times(usualAt(row.bytes) && usualAt(row.bytes) / row.time_us), "number"],
    ], fastest);
}

function drawOffload(parent, report) {
  if (!report.in_network) return;
  const isOffload = (row) => /^(innetwork|collnet)/.test(row.effective_algorithm) || (row.effective_algorithm === "nvls" && report.ranks > report.ppn);
  const offload = fastestBySize(report.curves.filter(isOffload));
  const host = fastestBySize(report.curves.filter((row) => !isOffload(row)));
  const title = "Host against in-network";
  if (!offload.length) {
    const reasons = [...report.predictions.map((row) => row.note), ...report.warnings].filter((text) => /not offloaded|collnet|innetwork/.test(text ?? ""));
    const why = unique(reasons.map((text) => sentence(text.replace(/^(skipped|not offloaded): /, "")))).join(" ") || `No algorithm for ${report.collective} uses them.`;
    return new View(parent, title, `The switches of ${report.in_network} gain nothing here. ${why}`);
  }
  const [onHosts, inSwitches] = [host, offload].map((rows) => rows.find((row) => row.bytes === report.bytes));
  const gain = onHosts && inSwitches ? `At ${size(report.bytes)} the switches are ${times(onHosts.time_us / inSwitches.time_us)} as fast as the best without them. ` : "";
  new View(parent, title, `${gain}The bands are 90% intervals. The switches' line ends at their size limit.`)
    .chart([...forecastWithBand("best on the hosts", host, COLOURS[0]), ...forecastWithBand(report.in_network, offload, COLOURS[1], { borderDash: DASHES[1] })],
           { x: sizeAxis(), y: timeAxis() })
    .offerCsv([...host, ...offload]);
}
