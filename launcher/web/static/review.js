// The review page: pins the commit that is shown, and lets the person comment on lines.
import { isConfirmed } from "./confirm.js";
import { compose, drafts, keyOf, placeOf } from "./drafts.js";
import { refresh } from "./live.js";

const change = document.getElementById("change");
const note = document.getElementById("note");

// Live updates and Back go by the address, so it has to name the commit of the diff on the page, or none.
if (change) {
  const address = new URL(location);
  if (change.dataset.commit) address.searchParams.set("commit", change.dataset.commit);
  else address.searchParams.delete("commit");
  if (address.href !== location.href) {
    history.replaceState(null, "", address);
    refresh(); // An update may already have been fetched from the former address.
  }
  if (matchMedia("(max-width: 60rem)").matches) {
    for (const list of change.querySelectorAll("#contents details:has(li:nth-child(9))")) list.open = false;
  }
}

// A log opens at its end, or at the line that tells of the failure. From there on it is the reader's to scroll.
const placed = new WeakSet();

function showFailure() {
  const mark = document.querySelector(".log mark");
  if (!mark || placed.has(mark)) return;
  placed.add(mark);
  const log = mark.closest(".log");
  log.scrollTop += mark.getBoundingClientRect().top - log.getBoundingClientRect().top - 24;
}

document.addEventListener("mosaic:refreshed", showFailure);
showFailure();

const LINE = ".number button";
const editors = new Map();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function lineOf(button) {
  const { path, source } = button.closest(".file").dataset;
  const quote = button.parentElement.nextElementSibling.firstElementChild.textContent;
  return { path, source, quote, side: button.dataset.side, number: Number(button.textContent) };
}

// An unchanged line is one line in the unified view and two side by side, so a comment on it is for its new side.
function commentedBy(button) {
  return button.matches(".same > [data-side=old]") ? button.closest("tr").querySelector("[data-side=new]") : button;
}

function openEditor(button) {
  const line = lineOf(button);
  const key = keyOf(line);
  if (!editors.has(key)) {
    const field = element("textarea", { rows: 2, ariaLabel: `Your comment on ${placeOf(line)}`, placeholder: "Your comment" });
    const discard = element("button", { className: "quiet" }, "Discard");
    const colSpan = button.closest("table").querySelectorAll("col").length;
    const row = element("tr", { className: "comment" }, element("td", { colSpan }, element("div", {}, field, discard)));
    field.value = drafts.find(key)?.text ?? "";
    field.oninput = () => save(line, field.value);
    field.onkeydown = (event) => {
      if (event.key !== "Escape" && !(event.key === "Enter" && (event.ctrlKey || event.metaKey))) return;
      event.preventDefault();
      button.focus();
      if (!field.value.trim()) remove(line);
    };
    discard.onclick = async () => {
      if (await mayDiscard(field.value)) {
        remove(line);
        button.focus();
      }
    };
    button.closest("tr").after(row);
    editors.set(key, row);
  }
  return editors.get(key).querySelector("textarea");
}

function mayDiscard(text) {
  return !text.trim() || isConfirmed("Discard this comment?", "Discard");
}

function save(line, text) {
  drafts.put(line, text);
  listDrafts();
}

function remove(line) {
  editors.get(keyOf(line))?.remove();
  editors.delete(keyOf(line));
  save(line, "");
}

// The list also has the drafts whose lines are on another page, or in a commit that has been replaced.
function listDrafts() {
  const all = drafts.all();
  const items = all.map((draft) => {
    const discard = element("button", { className: "quiet", ariaLabel: `Discard the comment on ${placeOf(draft)}` }, "Discard");
    discard.onclick = async () => {
      if (await mayDiscard(draft.text)) {
        remove(draft);
        note.focus();
      }
    };
    const place = element("span", { className: "path" }, placeOf(draft));
    const quote = element("code", { className: "clipped" }, draft.quote);
    return element("li", {}, element("div", {}, place, quote, element("p", { className: "verbatim" }, draft.text)), discard);
  });
  document.getElementById("drafts").replaceChildren(...items);
  Object.assign(document.getElementById("draft-count"), { textContent: all.length, hidden: !all.length });
}

function restoreDrafts() {
  const all = drafts.all();
  for (const file of change.querySelectorAll(".file")) {
    const wanted = new Set(all.filter((draft) => draft.path === file.dataset.path).map(keyOf));
    for (const button of wanted.size ? file.querySelectorAll(LINE) : []) {
      if (wanted.has(keyOf(lineOf(button)))) {
        openEditor(button);
        file.open = true;
      }
    }
  }
  drafts.note = note.value ||= drafts.note; // The person may have begun to type before this script had loaded.
  listDrafts();
}

// Each file is one stop for the Tab key, and the arrow keys move within it.
function moveByArrows(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches(LINE)) return;
  event.preventDefault();
  const buttons = [...event.target.closest(".file").querySelectorAll(LINE)];
  buttons[buttons.indexOf(event.target) + step]?.focus();
}

function moveTabStop(event) {
  if (!event.target.matches(LINE)) return;
  event.target.closest(".file").querySelector(`${LINE}[tabindex="0"]`).tabIndex = -1;
  event.target.tabIndex = 0;
}

function sendDraftsWithForms() {
  let sent = [];
  let sentNote = "";
  const carriesDrafts = (form) => ["send-comments", "reject"].includes(form.id);
  document.addEventListener("mosaic:sending", (event) => {
    if (!carriesDrafts(event.target)) return;
    sent = drafts.all();
    sentNote = note.value;
    event.detail.text = compose(note.value, sent);
  });
  document.addEventListener("mosaic:sent", (event) => {
    if (!carriesDrafts(event.target)) return;
    drafts.note = note.value = drafts.note.replace(sentNote, ""); // What was typed meanwhile stays.
    sent.filter((draft) => drafts.find(keyOf(draft))?.text === draft.text).forEach(remove);
  });
}

if (note) {
  for (const file of change.querySelectorAll(".file")) file.querySelector(LINE)?.setAttribute("tabindex", "0");
  change.addEventListener("click", (event) => event.target.matches(LINE) && openEditor(commentedBy(event.target)).focus());
  change.addEventListener("keydown", moveByArrows);
  change.addEventListener("focusin", moveTabStop);
  note.addEventListener("input", () => (drafts.note = note.value));
  addEventListener("storage", listDrafts);
  restoreDrafts();
  sendDraftsWithForms();
}
