// The controls under `collcast serve`. The address holds them, so a view can be reloaded or shared.

function offerChoices(select, values, blank) {
  const chosen = select.value;
  select.replaceChildren(...(blank ? [new Option(blank, "")] : []), ...values.map((value) => new Option(value)));
  if (values.includes(chosen)) select.value = chosen;
}

/** A choice that this server lacks is kept, so that it is refused and not quietly changed. */
function setField(input, value) {
  if (input.type === "checkbox") return (input.checked = value === "true");
  if (input.options && ![...input.options].some((option) => option.value === value)) input.add(new Option(value));
  input.value = value;
}

async function offerControls() {
  const form = byId("controls");
  const question = new Question(form, byId("status"), byId("views"));
  const [presets, forHosts, forGpus] = await Promise.all([ask("presets", {}), ask("algorithms", {}), ask("algorithms", { library: "nccl" })]);
  const fault = presets.error ?? forHosts.error ?? forGpus.error;
  if (fault) return question.markOld(sentence(fault.message));
  const algorithms = [...forHosts.algorithms, ...forGpus.algorithms];
  const machines = [...presets.named, ...presets.presets.map((preset) => preset.name)];
  const offerAlgorithms = () => offerChoices(form.algorithm, unique(algorithms.filter((each) => each.collective === form.collective.value).map((each) => each.name)), "the fastest");
  offerChoices(form.machine, [...machines, ...(sessionStorage.getItem(FITTED) ? [FITTED] : [])]);
  offerChoices(byId("machines"), machines);
  const collectives = unique(["allreduce", ...algorithms.map((each) => each.collective)]);
  offerChoices(form.collective, collectives);
  offerChoices(form.in_network, presets.in_network, "as the machine has");

  const refresh = () => {
    const request = { ...requestOf(form), machine: machineNamed(form.machine.value) };
    const fetchRules = (options) => ask("select", { ...options, machine: request.machine, in_network: request.in_network });
    return question.put("report", request, (report) => showReport(report, fetchRules));
  };
  const logs = offerLogForm(form, collectives);
  const replay = offerRunForm(form);
  let shown = null;
  const followAddress = () => {
    // A link within the page changes the address too.
    if (location.search === shown) return;
    if (byId("verdicts").childElementCount) logs.withdraw("You went to another view. Press Judge to see the verdict again.");
    shown = location.search;
    form.reset();
    const saved = new URLSearchParams(location.search);
    for (const input of fieldsOf(form)) {
      if (input === form.algorithm) offerAlgorithms();
      if (saved.has(input.name)) setField(input, saved.get(input.name));
    }
    replay();
    refresh();
  };
  form.collective.addEventListener("change", offerAlgorithms);
  form.addEventListener("change", () => {
    history.pushState(null, "", `?${new URLSearchParams(requestOf(form))}`);
    shown = location.search;
    refresh();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("popstate", followAddress);
  form.hidden = false;
  followAddress();
}
