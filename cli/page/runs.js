// The form that replays a recorded run on the chosen machine.

const TRACE_OPENING = '{"format":"collcast-trace';

/** A trace of ours is binary, so each byte travels as the letter of its number. */
async function recordOf(file) {
  if (file.size > MOST_LOG_BYTES) throw new Error(`it is above the server's limit of ${size(MOST_LOG_BYTES)}; give it to collcast whatif`);
  if ((await file.slice(0, TRACE_OPENING.length).text()) !== TRACE_OPENING) return textOf(file);
  return Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join("");
}

function offerRunForm(controls) {
  const form = byId("run");
  const question = new Question(form, byId("run-status"), byId("run-views"));
  const replay = async () => {
    const [file] = byId("run-file").files;
    clearViews(byId("run-views"));
    if (!file) return;
    try {
      const { machine, in_network } = requestOf(controls);
      const profile = { name: file.name, text: await recordOf(file) };
      question.put("whatif", { ...requestOf(form), machine: machineNamed(machine), in_network, profile }, (run) => drawReplay(byId("run-views"), file.name, run));
    } catch (error) {
      question.markOld(`Cannot read ${file.name}: ${error.message}.`);
    }
  };
  form.addEventListener("change", replay);
  form.addEventListener("submit", (event) => event.preventDefault());
  controls.addEventListener("change", ({ target }) => [controls, controls.machine, controls.in_network].includes(target) && replay());
  byId("replay").hidden = false;
  return replay;
}
