// Sends each form that has a `data-verb`. Its parameters are its `data-params`, those of the button that was
// pressed, and its named fields. A refusal is shown in the form, and what was typed stays.
//
// | attribute | meaning |
// |---|---|
// | `data-confirm` on the form | the question to ask first |
// | `data-keyed` on the form | the verb takes a key, so that sending again after a lost answer does nothing twice |
// | `data-done`, `data-then` on the form | what to say afterwards, and where to go. `{name}` is from the result |
// | `data-edit` on the form | the fields that were changed are sent, empty ones too, and no others |
// | `data-list`, `data-lines` on a field | its words, or its lines, are a list |
//
// A form gets the event `mosaic:sending`, whose `detail` is the parameters and may be changed, and then `mosaic:sent`.
import { isConfirmed } from "./confirm.js";
import { NO_ANSWER, problemOf, refresh, toast } from "./live.js";

const keys = new WeakMap();

// After a quick answer, the second half of a double click may fall on another button that has moved into that place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.verb) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const refusal = form.querySelector(".refusal");
  try {
    if (!form.dataset.confirm || (await isConfirmed(form.dataset.confirm, event.submitter?.textContent ?? "Go on"))) {
      refusal.textContent = "";
      const sent = new Map([...form.querySelectorAll("textarea")].map((field) => [field, field.value]));
      const answer = await send(form, event.submitter);
      resetExceptLaterWords(form, sent);
      finish(form, answer);
    }
  } catch (error) {
    refusal.textContent = error.message;
  }
  form.ariaBusy = null;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) {
    event.target.form?.requestSubmit();
  }
});

// Other words are another message, and need another key.
document.addEventListener("input", (event) => keys.delete(event.target.form));

async function send(form, button) {
  const params = { ...JSON.parse(form.dataset.params), ...JSON.parse(button?.dataset.params ?? "{}") };
  for (const field of form.querySelectorAll("[name]")) {
    const unsent = "edit" in form.dataset ? field.defaultValue : "";
    if (field.value !== unsent) params[field.name] = await valueOf(field);
  }
  if ("keyed" in form.dataset) {
    if (!keys.has(form)) keys.set(form, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    params.key = keys.get(form);
  }
  form.dispatchEvent(new CustomEvent("mosaic:sending", { detail: params, bubbles: true }));
  const body = JSON.stringify({ params, project: form.dataset.project });
  const response = await fetch(`${document.body.dataset.root}/do/${form.dataset.verb}`, { method: "POST", body }).catch(() => null);
  if (!response) throw new Error(NO_ANSWER);
  if (response.headers.get("content-type") !== "application/json") throw new Error(await problemOf(response));
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error.message);
  return answer;
}

async function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.type === "number") return field.valueAsNumber;
  if (field.type === "file") return Promise.all([...field.files].map(attachment));
  if ("lines" in field.dataset) return field.value.split("\n").filter((line) => line.trim());
  return "list" in field.dataset ? field.value.split(/[\s,]+/).filter(Boolean) : field.value;
}

function attachment(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",").at(-1) });
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });
}

// The person may have typed on while a slow call was under way.
function resetExceptLaterWords(form, sent) {
  const later = [...sent].map(([field, text]) => [field, field.value.replace(text, "")]);
  form.reset();
  for (const [field, words] of later) if (words) field.value = words;
}

function finish(form, { result, notes }) {
  const said = [form.dataset.done, ...notes, result?.note, ...(result?.warnings ?? [])].filter(Boolean);
  keys.delete(form);
  form.dispatchEvent(new CustomEvent("mosaic:sent", { detail: result, bubbles: true }));
  if (form.dataset.then) {
    sessionStorage.setItem("toasts", JSON.stringify(said));
    location.assign(form.dataset.then.replace("{name}", encodeURIComponent(result.name)));
  } else {
    said.forEach(toast);
    refresh();
  }
}

JSON.parse(sessionStorage.getItem("toasts") ?? "[]").forEach(toast);
sessionStorage.removeItem("toasts");
