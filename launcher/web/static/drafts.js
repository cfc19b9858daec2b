// The comments on a thread's diff that have not been sent. The browser keeps them, so they outlast the page.
import { kept } from "./kept.js";

// A comment stays at its line in a later commit, as long as that line has the same number and text.
export function keyOf({ path, side, number, quote, source }) {
  return JSON.stringify([path, side, number, quote, source === "uncommitted work"]);
}

export function placeOf({ path, side, number }) {
  return side === "old" ? `${path}, removed line ${number}` : `${path}:${number}`;
}

export const drafts = {
  all: () => JSON.parse(kept.get("comments on") || "[]"),
  find: (key) => drafts.all().find((draft) => keyOf(draft) === key),

  // An empty text removes the draft.
  put(line, text) {
    const all = drafts.all().filter((draft) => keyOf(draft) !== keyOf(line));
    if (text.trim()) all.push({ ...line, text });
    all.sort((a, b) => a.path.localeCompare(b.path) || a.number - b.number);
    kept.set("comments on", JSON.stringify(all));
  },

  get note() {
    return kept.get("note on");
  },
  set note(text) {
    kept.set("note on", text);
  },
};

export function compose(note, comments) {
  const paragraphs = comments.map((each) => `${placeOf(each)} (in ${each.source})\n> ${each.quote}\n\n${each.text.trim()}`);
  return [note.trim(), comments.length ? "Comments on your diff:" : "", ...paragraphs].filter(Boolean).join("\n\n");
}
