// The views of a report, in their order on the page.

function showReport(report, fetchRules) {
  const parent = byId("views");
  document.title = byId("title").textContent = `collcast: ${report.machine}`;
  byId("description").textContent = report.description;
  assignStyles(report.algorithms);
  drawAnswer(parent, report, fetchRules);
  drawAlgorithms(parent, report);
  drawVersus(parent, report);
  drawMap(parent, report);
  drawCaveats(parent, report);
  drawAccuracy(parent, report);
  drawVerdicts(parent, report.diagnosis);
  drawOffload(parent, report);
  drawTimeline(parent, report);
  drawLevels(parent, report);
}

/** A file has its report built in; the server's page has none, and asks for one. */
function start(embedded) {
  if (embedded) showReport(embedded);
  else offerControls();
}
