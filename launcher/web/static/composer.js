// The box for a message: its files, which are picked or pasted, and a draft that outlasts a visit to another page.

const form = document.getElementById("composer");
const draft = document.getElementById("draft");
const picker = document.getElementById("files");
const draftKey = `draft of ${document.body.dataset.thread}`;
let files = [];

function attach(wanted) {
  files = wanted;
  const transfer = new DataTransfer();
  files.forEach((file) => transfer.items.add(file));
  picker.files = transfer.files;
  document.getElementById("attached").replaceChildren(...files.map(chip));
  draft.dispatchEvent(new Event("input", { bubbles: true })); // With other files it is another message.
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
  draft.value ||= sessionStorage.getItem(draftKey) ?? "";
  draft.addEventListener("input", () => sessionStorage.setItem(draftKey, draft.value));
  picker.addEventListener("change", () => attach([...files, ...picker.files]));
  draft.addEventListener("paste", (event) => {
    const pasted = event.clipboardData;
    if (!pasted.files.length) return;
    if (!pasted.getData("text/plain")) event.preventDefault();
    attach([...files, ...pasted.files]);
  });
  form.addEventListener("mosaic:sent", () => attach([]));
}
