// The box for a message: its files, which are picked or pasted, and a draft that outlasts a visit to another page.
import { kept, keptFiles } from "./kept.js";
import { toast } from "./live.js";

const form = document.getElementById("composer");
const draft = document.getElementById("draft");
const picker = document.getElementById("files");
let files = [];

function attach(wanted) {
  show(wanted);
  keptFiles.set(wanted).catch(() => toast("The browser cannot keep these files, so send them before you leave this page."));
}

function show(wanted) {
  files = wanted;
  const transfer = new DataTransfer();
  files.forEach((file) => transfer.items.add(file));
  picker.files = transfer.files;
  document.getElementById("attached").replaceChildren(...files.map(chip));
}

function chip(file) {
  const item = document.createElement("li");
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: `${file.name} ×` });
  button.ariaLabel = `Remove ${file.name}`;
  button.onclick = () => {
    attach(files.filter((other) => other !== file));
    draft.focus();
  };
  item.append(button);
  return item;
}

if (form) {
  draft.value ||= kept.get("draft of");
  form.ariaBusy = "true"; // Nothing is sent until its files are back.
  keptFiles.get().then((earlier) => show([...earlier, ...files])).finally(() => (form.ariaBusy = null));
  draft.addEventListener("input", () => kept.set("draft of", draft.value));
  picker.addEventListener("change", () => attach([...files, ...picker.files]));
  draft.addEventListener("paste", (event) => {
    const pasted = event.clipboardData;
    if (!pasted.files.length) return;
    if (!pasted.getData("text/plain")) event.preventDefault();
    attach([...files, ...pasted.files]);
  });
  form.addEventListener("mosaic:sent", () => {
    kept.set("draft of", draft.value);
    attach([]);
  });
}
