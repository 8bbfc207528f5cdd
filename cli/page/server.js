// A form whose answer comes from the server, and which never lets an old answer pass for a new one.

/** A lost server is reported as a refusal is. */
async function ask(route, request, signal) {
  try {
    const response = await fetch(`v1/${route}`, { method: "POST", body: JSON.stringify(request), signal });
    return await response.json();
  } catch {
    return { error: { message: "the server does not answer; is `collcast serve` still running?", isLost: true } };
  }
}

const fieldsOf = (form) => [...form.elements].filter((input) => input.name);

/** What is not a number goes as it was typed, so that the server says what is wrong with it. */
function valueOf(input) {
  if (input.type === "checkbox") return input.checked || null;
  const text = input.value.trim();
  if (!text) return input.required ? "" : null;
  const number = Number(/^\d{1,3}(,\d{3})+$/.test(text) ? text.replaceAll(",", "") : text);
  return input.inputMode === "numeric" && Number.isFinite(number) ? number : text;
}

const requestOf = (form) => Object.fromEntries(fieldsOf(form).map((input) => [input.name, valueOf(input)]).filter(([, value]) => value !== null));

class Question {
  /** `usualField` takes the blame for a refusal that names no field. */
  constructor(form, status, views, usualField = null) {
    Object.assign(this, { form, status, views, usualField });
  }

  clearFaults() {
    for (const note of this.form.querySelectorAll(".fault")) note.remove();
    for (const input of fieldsOf(this.form)) input.removeAttribute("aria-invalid");
  }

  /** False if the fault is of no field here. */
  blame({ field: named, message, isLost }) {
    const field = named ?? this.usualField;
    const input = field && !isLost && fieldsOf(this.form).find(({ name }) => name === field.match(/^\w*/)[0]);
    if (!input) return false;
    input.setAttribute("aria-invalid", "true");
    element("span", message.replace(`${field}: `, ""), input.parentElement, { class: "fault", role: "alert" });
    return true;
  }

  markOld(reason) {
    this.views.classList.add("stale");
    this.status.textContent = reason + (this.views.childElementCount ? " The charts below are old: they answer the question before." : "");
  }

  async put(route, request, show) {
    this.pending?.abort();
    const pending = (this.pending = new AbortController());
    this.clearFaults();
    this.markOld("Waiting for the server.");
    let seconds = 0;
    const clock = setInterval(() => (this.status.dataset.progress = ` ${++seconds} s so far.`), 1000);
    const reply = await ask(route, request, pending.signal);
    clearInterval(clock);
    delete this.status.dataset.progress;
    if (pending.signal.aborted) return null;
    if (reply.error) {
      this.markOld(this.blame(reply.error) ? "Mend the marked field." : sentence(reply.error.message));
      if (reply.error.isLost) element("button", "Try again", this.status).addEventListener("click", () => this.put(route, request, show));
      return reply;
    }
    clearViews(this.views);
    show(reply);
    this.views.classList.remove("stale");
    this.status.textContent = "";
    return reply;
  }
}
