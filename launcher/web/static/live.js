// Keeps the page current. Scripts of single pages can listen on `document` for `mosaic:text`, `mosaic:connected`,
// `mosaic:refreshing` and `mosaic:refreshed`.
import { morphPage } from "./morph.js";

const PAUSE_MS = 300;
const banner = document.getElementById("connection");
const { thread } = document.body.dataset;
let cursor = document.body.dataset.cursor;
let source = null;
let refreshing = null;
let isStale = false;

export function toast(text) {
  const line = Object.assign(document.createElement("p"), { textContent: text });
  document.getElementById("toasts").append(line);
  setTimeout(() => line.remove(), 4000 + 40 * text.length);
}

// One fetch at a time. What changes meanwhile is covered by one more.
export function refresh() {
  isStale = true;
  refreshing ??= (async () => {
    while (isStale) {
      isStale = false;
      await fetchPage().catch(() => showAway("The console does not answer."));
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
    refreshing = null;
  })();
}

async function fetchPage() {
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status === 503 || !fresh.getElementById("main")) return;
  if (document.getElementById("refused") && response.ok) return location.reload(); // It lacks the page's own files.
  announce("refreshing");
  document.title = fresh.title;
  for (const id of ["top", "main"]) morphPage(document.getElementById(id), fresh.getElementById(id));
  announce("refreshed");
}

function announce(name, detail) {
  document.dispatchEvent(new CustomEvent(`mosaic:${name}`, { detail }));
}

function showAway(text) {
  if (banner.textContent !== text) banner.textContent = text;
}

function connect() {
  source = new EventSource(`/live?${new URLSearchParams({ after: cursor, thread })}`);
  source.onopen = () => announce("connected");
  source.addEventListener("changed", (event) => {
    const change = JSON.parse(event.data);
    const wasAway = banner.textContent !== "";
    cursor = change.cursor;
    if (wasAway) {
      banner.textContent = "";
      toast("The supervisor is back, and this page has caught up.");
    }
    if (wasAway || !change.threads || (thread ? change.threads.includes(thread) : change.threads.length)) refresh();
  });
  source.addEventListener("text", (event) => announce("text", JSON.parse(event.data)));
  source.addEventListener("away", () => {
    showAway("The supervisor is restarting or has stopped. This page catches up once it is back.");
    announce("connected"); // The next supervisor streams a turn from its start.
  });
  source.onerror = () =>
    showAway(
      source.readyState === EventSource.CLOSED
        ? "The console was started anew. Open the address that it printed."
        : "The console does not answer. Check that mosaic web is running.",
    );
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
