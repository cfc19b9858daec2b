// What the browser keeps of the person's unsent words on a thread. It outlasts the page, but not the thread.

const { thread, uid } = document.body.dataset;
const SUBJECTS = ["draft of", "files of", "comments on", "note on"];

export const kept = {
  get: (subject) => localStorage.getItem(`${subject} ${thread}`) ?? "",
  set(subject, text) {
    if (text) localStorage.setItem(`${subject} ${thread}`, text);
    else localStorage.removeItem(`${subject} ${thread}`);
  },
};

// Files are too large for `localStorage`, so that only says whether there are any.
export const keptFiles = {
  get: async () => (kept.get("files of") && (await onFiles("readonly", (files) => files.get(thread)))) || [],
  set(list) {
    kept.set("files of", list.length ? "yes" : "");
    return onFiles("readwrite", (files) => (list.length ? files.put(list, thread) : files.delete(thread)));
  },
};

let database = null;

async function onFiles(mode, ask) {
  database ??= resultOf(
    Object.assign(indexedDB.open("drafts"), { onupgradeneeded: (event) => event.target.result.createObjectStore("files") }),
  );
  return resultOf(ask((await database).transaction("files", mode).objectStore("files")));
}

function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

if (![uid, ""].includes(kept.get("uid of"))) SUBJECTS.forEach((subject) => kept.set(subject, ""));
kept.set("uid of", uid);
