// The conversation: it follows its end, shows what the agent is writing, and reports what the person has seen.
import "./composer.js";

const NEAR_END_PIXELS = 40;
const STREAMED_CHARACTERS = 50_000; // Only the end of a longer text is shown, until the answer comes.
const STREAMED_PASSAGES = 20;
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;
const toEndButton = document.getElementById("to-end");

// The scroll position

let isFollowing = performance.getEntriesByType("navigation")[0]?.type !== "back_forward" && !location.hash;
let lastScroll = 0;
let reading = null;

function follow() {
  if (isFollowing) scrollTo(0, document.documentElement.scrollHeight);
  lastScroll = scrollY;
}

// New messages push old ones off the page. While the person reads further up, `since` keeps them on it.
function setFollowing(value) {
  if (isFollowing === value) return;
  isFollowing = value;
  toEndButton.hidden = value;
  const address = new URL(location);
  const { first } = document.getElementById("conversation")?.dataset ?? {};
  if (value || !first) address.searchParams.delete("since");
  else address.searchParams.set("since", first);
  history.replaceState(null, "", address);
}

function isAtEnd() {
  return document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_END_PIXELS;
}

function noteScroll() {
  if (isAtEnd()) setFollowing(true);
  else if (scrollY < lastScroll) setFollowing(false);
  lastScroll = scrollY;
}

addEventListener("scroll", noteScroll);
// Whoever unfolds something wants to read it, and is not to be taken to the end by the next update.
document.addEventListener("toggle", (event) => event.target.open && setFollowing(isAtEnd()), true);
toEndButton.hidden = isFollowing;
toEndButton.onclick = () => (setFollowing(true), follow());
document.addEventListener("mosaic:sent", (event) => event.target.id === "composer" && toEndButton.onclick());
new ResizeObserver(follow).observe(document.getElementById("dock"));

document.addEventListener("mosaic:refreshing", () => {
  noteScroll();
  const entries = [...document.querySelectorAll("#conversation > li")];
  const entry = entries.find((each) => each.getBoundingClientRect().bottom > innerHeight / 3);
  reading = entry && { entry, top: entry.getBoundingClientRect().top };
});

document.addEventListener("mosaic:refreshed", () => {
  if (reading?.entry.isConnected) scrollBy(0, reading.entry.getBoundingClientRect().top - reading.top);
  showStream();
  watchUnseen();
});

// What the agent is writing. A piece may come before the page has the turn that it belongs to.

let turn = null;
const written = new Map(); // The passages of that turn, by their step.
let frame = null;

// Those up to `data-after` are on record, so the page itself has them.
function showStream() {
  const stream = document.querySelector(".stream");
  const place = stream?.parentElement.dataset;
  const passages = Number(place?.turn) === turn ? [...written].filter(([step]) => step > Number(place.after)) : [];
  const text = passages.map(([, passage]) => passage.trim()).join("\n\n");
  const shown = stream?.firstChild;
  if (shown && text && text.startsWith(shown.data)) shown.appendData(text.slice(shown.length)); // This keeps a selection.
  else if (stream) stream.textContent = text;
  follow();
}

function showStreamSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => (noteScroll(), showStream()));
}

document.addEventListener("mosaic:connected", () => written.clear());
document.addEventListener("mosaic:text", ({ detail }) => {
  if (detail.turn !== turn) written.clear();
  turn = detail.turn;
  const piece = detail.text.replace(REORDERING, (character) => `\\u${character.charCodeAt(0).toString(16)}`);
  written.set(detail.step, ((written.get(detail.step) ?? "") + piece).slice(-STREAMED_CHARACTERS));
  if (written.size > STREAMED_PASSAGES) written.delete(written.keys().next().value);
  showStreamSoon();
});
document.addEventListener("mosaic:text_withdrawn", ({ detail }) => {
  written.delete(detail.step);
  showStreamSoon();
});

// An answer counts as read once it has been on the screen. If the report is lost, the next refresh repeats it.

const onScreen = new IntersectionObserver((changes) => {
  const messages = changes.filter((each) => each.isIntersecting).map((each) => Number(each.target.dataset.unseen));
  if (document.hidden || !messages.some(Boolean)) return;
  const body = JSON.stringify({ params: { messages: messages.filter(Boolean) } });
  fetch(`${document.body.dataset.root}/do/message.seen`, { method: "POST", body }).catch(() => {});
});

function watchUnseen() {
  onScreen.disconnect();
  document.querySelectorAll("[data-unseen]").forEach((message) => onScreen.observe(message));
}

document.addEventListener("mosaic:sent", (event) => event.target.closest("[popover]")?.hidePopover());
showStream();
watchUnseen();
