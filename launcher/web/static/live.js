// Keeps the page current. Scripts of single pages can listen on `document` for `mosaic:text`, `mosaic:text_withdrawn`,
// `mosaic:connected`, `mosaic:refreshing` and `mosaic:refreshed`. A page with `data-poll` in it is fetched each second.
import { morphPage } from "./morph.js";

export const NO_ANSWER = "The console does not answer. Check that mosaic web is running.";
const PAUSE_MS = 300;
const banner = document.getElementById("connection");
const { thread, uid } = document.body.dataset;
let cursor = document.body.dataset.cursor;
let source = null;
let refreshing = null;
let isStale = false;
let isSupervisorAway = false;

export function toast(text) {
  const line = Object.assign(document.createElement("p"), { textContent: text });
  document.getElementById("toasts").append(line);
  setTimeout(() => line.remove(), 4000 + 40 * text.length);
}

// Why a response is not what was asked for. The console says that in plain text, and a proxy in its own way.
export async function problemOf(response) {
  if (response.status === 401) return "The console was started anew. Open the address that it printed.";
  return response.headers.get("content-type")?.startsWith("text/plain") ? response.text() : NO_ANSWER;
}

// One fetch at a time. What changes meanwhile is covered by one more.
export function refresh() {
  isStale = true;
  refreshing ??= (async () => {
    while (isStale) {
      isStale = false;
      await fetchPage().catch(() => showAway(NO_ANSWER));
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
    refreshing = null;
  })();
}

async function fetchPage() {
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
  const fresh = new DOMParser().parseFromString(await response.clone().text(), "text/html");
  if (!fresh.getElementById("main")) return showAway(await problemOf(response));
  if (response.status === 503) return;
  if (document.getElementById("refused") && response.ok) return location.reload(); // It lacks the page's own files.
  if (response.ok && fresh.body.dataset.uid !== uid) return location.reload(); // Another thread has taken this name.
  announce("refreshing");
  document.title = fresh.title;
  for (const id of ["top", "main"]) morphPage(document.getElementById(id), fresh.getElementById(id));
  announce("refreshed");
  if (banner.textContent && !isSupervisorAway && source?.readyState === EventSource.OPEN) {
    banner.textContent = "";
    toast("Mosaic answers again, and this page has caught up.");
  }
}

function announce(name, detail) {
  document.dispatchEvent(new CustomEvent(`mosaic:${name}`, { detail }));
}

function showAway(text) {
  if (banner.textContent !== text) banner.textContent = text;
}

function connect() {
  source = new EventSource(`${document.body.dataset.root}/live?${new URLSearchParams({ after: cursor, thread })}`);
  source.onopen = () => announce("connected");
  source.addEventListener("changed", (event) => {
    const change = JSON.parse(event.data);
    cursor = change.cursor;
    isSupervisorAway = false;
    const concernsPage = !change.threads || (thread ? change.threads.includes(thread) : change.threads.length);
    if (concernsPage || banner.textContent) refresh();
  });
  for (const name of ["text", "text_withdrawn"]) source.addEventListener(name, (event) => announce(name, JSON.parse(event.data)));
  source.addEventListener("away", () => {
    isSupervisorAway = true;
    showAway("The supervisor is restarting or has stopped. This page catches up once it is back.");
    announce("connected"); // The next supervisor streams a turn from its start.
  });
  source.onerror = () => {
    showAway(NO_ANSWER);
    if (source.readyState === EventSource.CLOSED) refresh(); // The stream was refused, and only a fetch tells why.
  };
}

// A browser allows a site only six connections, so a tab that nobody sees gives its own up.
document.addEventListener("visibilitychange", () => {
  source?.close();
  if (!document.hidden) {
    connect();
    refresh();
  }
});
if (!document.hidden) connect();
setInterval(() => !document.hidden && document.querySelector("[data-poll]") && refresh(), 1000);
