// The logs that a user pastes or drops: their verdicts, and a machine fitted to them.

const FITTED = "fitted to your logs";
const MOST_LOG_BYTES = 4 * 2 ** 20;

/** The server knows a fitted machine only by its content, which this tab keeps. */
const machineNamed = (name) => (name === FITTED && JSON.parse(sessionStorage.getItem(FITTED))) || name;

async function textOf(file) {
  if (file.size > MOST_LOG_BYTES) throw new Error(`it is above the server's limit of ${size(MOST_LOG_BYTES)}; give it to collcast diagnose`);
  const stream = file.name.endsWith(".gz") ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream();
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const text = new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
  if (!text.trim()) throw new Error("the file is empty");
  return text;
}

class Logs {
  constructor(controls) {
    this.controls = controls;
    this.form = byId("log");
    this.question = new Question(this.form, byId("log-status"), byId("verdicts"), "files");
    this.files = new Map();
  }

  all() {
    const pasted = this.form.files.value;
    return [...this.files, ...(pasted.trim() ? [["the pasted log", pasted]] : [])].map(([name, text]) => ({ name, text }));
  }

  /** A verdict on other logs, or by another machine, would pass for this one's. */
  withdraw(reason) {
    this.question.pending?.abort();
    clearViews(byId("verdicts"));
    byId("log-status").textContent = reason;
  }

  list() {
    const names = this.all().map(({ name }) => name);
    byId("log-names").textContent = this.files.size ? `Files: ${[...this.files.keys()].join(", ")}.` : "";
    offerChoices(this.form.against, names.length > 1 ? names : [], "none: judge all together");
  }

  async take(files) {
    byId("paste").open = true;
    const before = this.all().length;
    for (const file of [...files].sort((a, b) => a.lastModified - b.lastModified)) {
      try {
        this.files.set(file.name, await textOf(file));
      } catch (error) {
        this.list();
        return this.withdraw(`Cannot read ${file.name}: ${error.message}.`);
      }
    }
    this.list();
    // Two logs are most often a before and an after.
    const isPair = this.all().length === 2 && before < 2;
    if (isPair) this.form.against.selectedIndex = 1;
    const reply = await this.judge();
    if (!isPair || !reply?.error?.message.includes("no call in common")) return;
    this.form.against.selectedIndex = 0;
    this.judge();
  }

  facts() {
    const { files, against, machine, ...facts } = requestOf(this.form);
    return facts;
  }

  judge() {
    this.list();
    const logs = this.all();
    if (!logs.length) return this.withdraw("Paste a log, or drop its file on the page.");
    const against = logs.find(({ name }) => name === this.form.against.value);
    const { machine, in_network } = requestOf(this.controls);
    const request = { ...this.facts(), files: logs.filter((log) => log !== against), against,
                      ...(this.form.machine.checked ? { machine: machineNamed(machine), in_network } : {}) };
    clearViews(byId("verdicts"));
    return this.question.put("diagnose", request, (diagnosis) => drawVerdicts(byId("verdicts"), diagnosis, against?.name));
  }

  fit() {
    const files = this.all().filter(({ name }) => name !== this.form.against.value);
    if (!files.length) return this.withdraw("Paste a log, or drop its file on the page.");
    this.question.put("fit", { ...this.facts(), files }, (fitted) => {
      sessionStorage.setItem(FITTED, JSON.stringify(fitted.machine));
      const view = new View(byId("verdicts"), "Your machine", `It is fitted to ${fitted.points} timings, and the forecasts below now use it.`);
      list(notesOf(fitted), view.section);
      view.offer("Save machine", () => save("machine.json", new Blob([JSON.stringify(fitted.machine, null, 2)], { type: "application/json" })));
      this.form.machine.checked = false;
      setField(this.controls.machine, FITTED);
      this.controls.dispatchEvent(new Event("change"));
    });
  }
}

function offerLogForm(controls, collectives) {
  const logs = new Logs(controls);
  const { form } = logs;
  offerChoices(form.collective, collectives, "as the log says");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    logs.judge();
  });
  form.addEventListener("change", async ({ target }) => {
    if (target.type !== "file") return target !== form.files && logs.all().length && logs.judge();
    await logs.take(target.files);
    target.value = "";
  });
  form.files.addEventListener("input", ({ inputType }) => (inputType === "insertFromPaste" ? logs.judge() : logs.withdraw("The log has changed. Press Judge.")));
  byId("log-fit").addEventListener("click", () => logs.fit());
  byId("log-clear").addEventListener("click", () => {
    logs.files.clear();
    form.reset();
    logs.list();
    logs.withdraw("");
  });
  controls.addEventListener("change", ({ target }) => form.machine.checked && [controls.machine, controls.in_network].includes(target) && logs.judge());
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") logs.take(event.dataTransfer.files);
    });
  }
  logs.list();
  byId("paste").hidden = false;
  return logs;
}
