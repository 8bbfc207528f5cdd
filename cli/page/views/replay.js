// A trace or a profile, as `whatif` answers for it.

function drawShares(view, rows, axis) {
  const bars = rows.map(({ name, time_us }, index) =>
    line(name, [0, time_us].map((x) => ({ x, y: index, text: `${name}: ${time(time_us)}` })), COLOURS[index % COLOURS.length], { borderWidth: 18 }));
  view.chart(bars, {
    x: { title: { display: true, text: axis }, min: 0, ticks: { callback: (us) => time(us), maxRotation: 0 } },
    y: { reverse: true, min: -1, max: rows.length, ticks: { stepSize: 1, callback: (index) => rows[index]?.name } },
  }).offerCsv(rows);
}

function drawReplay(parent, name, run) {
  const view = new View(parent, `${name} on the machine above`, "");
  element("p", `${run.steps ? "A step" : "The run"} takes ${time(run.run_us)} (90% interval ${time(run.run_low_us)} to ${time(run.run_high_us)}). ` +
               `The speed-up from the change is ${times(run.speedup)} (${times(run.speedup_low)} to ${times(run.speedup_high)}).`, view.section, { class: "lead" });
  list([...(run.late_ranks ?? []).slice(0, 3).map((late) => `Rank ${late.rank} on ${late.host} keeps each other rank waiting for ${time(late.delay_us)}.`),
        ...(run.upgrades ?? []).map((each) => `The speed-up from ${each.change} would be ${times(each.speedup)}.`), ...notesOf(run)], view.section);
  if (!run.critical_path) {
    const calls = run.matter_most.map((call) => ({ name: `${call.collective} of ${size(call.bytes)} on ${call.ranks} ranks`, time_us: call.exposed_after_us ?? call.after_us }));
    return drawShares(new View(parent, "The calls that matter most", run.steps ? "The time that no computing hides." : "Their time in the network."), calls, "Time");
  }
  const { calls, ...parts } = run.critical_path;
  const rows = Object.entries(parts).map(([key, time_us]) => ({ name: key.replace("_us", ""), time_us }));
  drawShares(new View(parent, "The critical path", "The chain of computing and messages that sets the run's length."), rows, "Time on the path");
  drawShares(new View(parent, "The calls on the critical path", ""), calls, "Time on the path");
}
