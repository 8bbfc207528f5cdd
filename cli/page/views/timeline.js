// The chosen call, message by message.

function drawTimeline(parent, report) {
  const { timeline } = report;
  if (!timeline) return new View(parent, "Timeline", report.no_timeline);
  const endpoint = (index) => (index < timeline.ranks ? String(index) : "switch");
  // One row stands for all the ranks that are not shown, and switches take the rows below it.
  const firstSwitch = timeline.shown_ranks + (timeline.shown_ranks < timeline.ranks ? 1 : 0);
  const rowOf = (index) => (index < timeline.ranks ? Math.min(index, timeline.shown_ranks) : firstSwitch + index - timeline.ranks);
  const strokes = (test) => timeline.spans.filter(test).flatMap((span) => {
    const text = `${span.activity} of ${size(span.bytes)}, ${endpoint(span.from)} → ${endpoint(span.to)}: ${time(span.end_us - span.begin_us)}`;
    return [{ x: span.begin_us, y: rowOf(span.from), text }, { x: span.end_us, y: rowOf(span.to), text }, { x: span.end_us, y: NaN }];
  });
  const caption = [`${sentence(callOf(report))}`];
  if (timeline.shown_ranks < timeline.ranks) caption.push(`The first ${timeline.shown_ranks} ranks are drawn, and the whole critical path; one row stands for the other ranks.`);
  if (Math.abs(timeline.simulated_us / timeline.time_us - 1) > 0.02) {
    caption.push(`The model alone ends at ${time(timeline.simulated_us)}; the forecast is ${time(timeline.time_us)}.`);
  }
  new View(parent, `Timeline of ${timeline.algorithm}`, caption.join(" "))
    .chart([
      line("critical path", strokes((span) => span.critical), COLOURS[5], { borderWidth: 3.5 }),
      line("reduce", strokes((span) => span.activity === "reduce"), COLOURS[2], { borderWidth: 6 }),
      line("copy", strokes((span) => span.activity === "copy"), COLOURS[6], { borderWidth: 6 }),
      line("message", strokes((span) => span.activity === "message"), COLOURS[0] + "70", { borderWidth: 1 }),
    ], {
      x: { title: { display: true, text: "Time since the call began" }, min: 0, suggestedMax: timeline.simulated_us, ticks: { callback: time, maxRotation: 0 } },
      y: { title: { display: true, text: "Rank" }, reverse: true, bounds: "data", ticks: { precision: 0, callback: (row) => (row < timeline.shown_ranks ? row : row < firstSwitch ? "others" : "switch") } },
    })
    .offerCsv(timeline.spans);
}
