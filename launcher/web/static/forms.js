// Sends each form that has a `data-verb`. Its parameters are its `data-params`, those of the button that was
// pressed, and its named fields. A refusal is shown in the form, and what was typed stays. It goes at the next form that is
// sent, at a press on it or at Escape, and it outlasts a form that leaves the page.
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

let refused = null;

function showRefusal(form, text) {
  refused = form.querySelector(".refusal");
  refused.textContent = text;
  keepRefusalInView();
}

function keepRefusalInView() {
  if (refused && !refused.isConnected) document.getElementById("toasts").append(refused);
}

function clearRefusal() {
  if (refused?.closest("#toasts")) refused.remove();
  else refused?.replaceChildren();
  refused = null;
}

document.addEventListener("mosaic:refreshed", keepRefusalInView);
document.addEventListener("click", (event) => event.target === refused && !getSelection().toString() && clearRefusal());
document.addEventListener("keydown", (event) => event.key === "Escape" && clearRefusal());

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
  try {
    if (!form.dataset.confirm || (await isConfirmed(form.dataset.confirm, event.submitter?.textContent ?? "Go on"))) {
      clearRefusal();
      const sent = new Map([...form.querySelectorAll("textarea")].map((field) => [field, field.value]));
      const answer = await send(form, event.submitter);
      resetExceptLaterWords(form, sent);
      finish(form, answer);
    }
  } catch (error) {
    showRefusal(form, error.message);
  }
  form.ariaBusy = null;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) {
    event.target.form?.requestSubmit();
  }
});

// The same words have the same key until they are sent or typed anew, also after a reload. Other words never have.
function keyOf(form, params) {
  const name = nameOfKey(form);
  localStorage[name] ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  const words = JSON.stringify({ ...params, now: undefined });
  let hash = 0;
  for (let at = 0; at < words.length; at++) hash = (Math.imul(hash, 31) + words.charCodeAt(at)) >>> 0;
  return `${localStorage[name]}-${hash}`;
}

function nameOfKey(form) {
  return `key of ${form.id} on ${document.body.dataset.uid}`;
}

document.addEventListener("input", ({ target }) => target.form && localStorage.removeItem(nameOfKey(target.form)));

async function send(form, button) {
  const params = { ...JSON.parse(form.dataset.params), ...JSON.parse(button?.dataset.params ?? "{}") };
  for (const field of form.querySelectorAll("[name]")) {
    const unsent = "edit" in form.dataset ? field.defaultValue : "";
    if (textOf(field) !== unsent) params[field.name] = await valueOf(field);
  }
  form.dispatchEvent(new CustomEvent("mosaic:sending", { detail: params, bubbles: true }));
  if ("keyed" in form.dataset) params.key = keyOf(form, params);
  const body = JSON.stringify({ params, project: form.dataset.project });
  const response = await fetch(`${document.body.dataset.root}/do/${form.dataset.verb}`, { method: "POST", body }).catch(() => null);
  if (!response) throw new Error(NO_ANSWER);
  if (response.headers.get("content-type") !== "application/json") throw new Error(await problemOf(response));
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error.message);
  return answer;
}

// A phone puts a space after each word that it completes.
function textOf(field) {
  return field.matches("input") ? field.value.trim() : field.value;
}

async function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.type === "number") return field.valueAsNumber;
  if (field.type === "file") return Promise.all([...field.files].map(attachment));
  if ("lines" in field.dataset) return field.value.split("\n").filter((line) => line.trim());
  return "list" in field.dataset ? field.value.split(/[\s,]+/).filter(Boolean) : textOf(field);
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
  localStorage.removeItem(nameOfKey(form));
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
