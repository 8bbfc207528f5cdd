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
  offerChoices(form.machine, machines);
  offerChoices(byId("machines"), machines);
  offerChoices(form.collective, unique(["allreduce", ...algorithms.map((each) => each.collective)]));
  offerChoices(form.in_network, presets.in_network, "as the machine has");

  const refresh = () => {
    const request = requestOf(form);
    const fetchRules = (options) => ask("select", { ...options, machine: request.machine });
    return question.put("report", request, (report) => showReport(report, fetchRules));
  };
  let shown = null;
  const followAddress = () => {
    // A link within the page changes the address too.
    if (location.search === shown) return;
    shown = location.search;
    form.reset();
    const saved = new URLSearchParams(location.search);
    for (const input of fieldsOf(form)) {
      if (input === form.algorithm) offerAlgorithms();
      if (saved.has(input.name)) setField(input, saved.get(input.name));
    }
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
  offerLogForm(form);
  followAddress();
}

function offerLogForm(controls) {
  const form = byId("log");
  const question = new Question(form, byId("log-status"), byId("verdicts"), "files");
  let name = "the log";
  const judge = () => {
    if (!form.files.value.trim()) return;
    const { machine, ...request } = requestOf(form);
    const { machine: chosen, in_network } = requestOf(controls);
    question.put("diagnose", { ...request, ...(machine ? { machine: chosen, in_network } : {}), files: [{ name, text: form.files.value }] },
                 (diagnosis) => drawVerdicts(byId("verdicts"), diagnosis));
  };
  const take = async (file) => {
    if (!file) return;
    byId("paste").open = true;
    const mostBytes = 4 * 2 ** 20;
    if (file.size > mostBytes) return question.markOld(`${file.name} is above the server's limit of ${size(mostBytes)}; give it to collcast diagnose.`);
    name = file.name;
    form.files.value = await file.text();
    judge();
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    judge();
  });
  form.addEventListener("change", ({ target }) => (target.type === "file" ? take(target.files[0]) : target !== form.files && judge()));
  form.files.addEventListener("input", ({ inputType }) => {
    name = "the log";
    if (inputType === "insertFromPaste") judge();
    else if (byId("verdicts").childElementCount) question.markOld("The log has changed.");
  });
  controls.addEventListener("change", ({ target }) => form.machine.checked && [controls.machine, controls.in_network].includes(target) && judge());
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files[0]);
    });
  }
  byId("paste").hidden = false;
}
