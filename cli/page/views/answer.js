// The chosen call in words and as a table, and the rules that would apply its winners.

const layoutOf = (report) => `${report.ranks} ranks, ${report.ppn} per node`;
const callOf = (report) => `${report.collective}${report.collective === "barrier" ? "" : ` of ${size(report.bytes)}`} on ${layoutOf(report)}`;

function basisOf({ basis, doublings_beyond: doublings }) {
  if (basis === "beyond" && doublings === 0) return "timings before the change";
  return { measured: "its timing", between: "timings around it", beyond: `timings, carried ${times(2 ** doublings)} further`, physics: "the model" }[basis];
}

function remarkOn(row) {
  const runs = row.effective_algorithm === row.algorithm ? "" : `\n     runs ${row.effective_algorithm}`;
  return (row.in_library ? "" : " †") + runs + (row.timings_alone ? "\n     known by its timings alone" : "");
}

function describeWinner({ predictions, library, right_only_if: conditions }) {
  const usual = predictions.find((row) => row.algorithm === "default");
  const gain = (row) => {
    if (!usual) return "";
    return usual.time_us < 1.005 * row.time_us ? ", as fast as the default" : `, ${times(usual.time_us / row.time_us)} as fast as the default`;
  };
  const [best] = predictions;
  const loadable = predictions.find((row) => row.in_library);
  const parts = [`The fastest is ${best.algorithm}: ${time(best.time_us)} (90% interval ${time(best.low_us)} to ${time(best.high_us)})${gain(best)}.`];
  if (loadable && loadable !== best) parts.push(`${library} lacks it; its fastest is ${loadable.algorithm}: ${time(loadable.time_us)}${gain(loadable)}.`);
  const sound = predictions.find((row) => row.in_library && !conditions[row.algorithm]);
  const condition = conditions[loadable?.algorithm];
  if (condition && sound) {
    parts.push(`A rule for ${loadable.algorithm} is right only if ${condition}; the fastest for any program is ${sound.algorithm}: ${time(sound.time_us)}${gain(sound)}.`);
  }
  if (usual) parts.push(`By default, ${library} runs ${usual.effective_algorithm}.`);
  return parts.join(" ");
}

function offerRules(view, report, fetchRules) {
  const outcome = document.createElement("p");
  outcome.setAttribute("role", "status");
  view.offer("Save rules file", async () => {
    outcome.textContent = "Choosing the rules…";
    const rules = report.rules ?? (await fetchRules(report.rules_request));
    if (rules.error) return (outcome.textContent = `No rules file: ${rules.error.message}`);
    const files = { [report.rules_file]: rules.table, ...rules.companion_texts };
    for (const [name, text] of Object.entries(files)) save(name, new Blob([text], { type: "text/plain" }));
    outcome.textContent = `Saved ${Object.keys(files).join(" and ")}, for ${report.collective} on ${layoutOf(report)}. `
      + "It is right for any program, and keeps the default wherever a gain is in doubt. ";
    for (const warning of rules.warnings) outcome.append(`Note: ${warning}. `);
    if (!rules.activate) return;
    outcome.append("To use it, with each file's full path: ");
    element("code", rules.activate, outcome);
  });
  view.section.append(outcome);
}

function drawAnswer(parent, report, fetchRules) {
  const { predictions, library } = report;
  const view = new View(parent, callOf(report), "");
  if (!predictions.length) return element("p", "No algorithm can be priced for this call.", view.section);
  element("p", describeWinner(report), view.section, { class: "lead" });
  const caveats = report.warnings.length + report.assumed.length;
  if (caveats) element("a", `Warnings and assumptions: ${caveats}`, element("p", "", view.section), { href: "#trust" });
  const usual = predictions.find((row) => row.algorithm === "default");
  table("Every algorithm's forecast", [
    ["Algorithm", (row) => row.algorithm, "name", remarkOn],
    ["Time", (row) => time(row.time_us), "number"],
    ["90% interval", (row) => `${time(row.low_us)} – ${time(row.high_us)}`, "number"],
    ["Gain", (row) => times(usual && row.time_us > 0 ? usual.time_us / row.time_us : null), "number"],
    ...("busbw_gbytes" in predictions[0] ? [["busbw, GB/s", (row) => row.busbw_gbytes.toPrecision(3), "number"], ["Protocol", (row) => row.protocol ?? ""]] : []),
    ["Rests on", basisOf, "basis"],
  ], predictions, view.section);
  element("p", `Gain is over the default. ${report.library_only ? `Only the algorithms of ${library} are listed.` : `† Not in ${library}.`}`, view.section);
  offerRules(view.offerCsv(predictions), report, fetchRules);
}
