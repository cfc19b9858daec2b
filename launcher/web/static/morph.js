// Brings the page in line with a fresh copy of itself, and leaves alone what the person is doing with it.
//
// Elements are matched by id, and otherwise by their order. One with `data-keep` belongs to a script and is not touched.

const OWN_ATTRIBUTES = ["open", "aria-busy"];

export function morphPage(old, fresh) {
  const focused = document.activeElement;
  const anchor = [...old.querySelectorAll("[id]")].find((element) => element.getBoundingClientRect().top > 0);
  const top = anchor?.getBoundingClientRect().top;
  morph(old, fresh);
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (scrollY > 0 && anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-keep") && !old.isEqualNode(fresh)) {
    morphAttributes(old, fresh);
    morphChildren(old, fresh);
  }
}

function morphAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (OWN_ATTRIBUTES.includes(name) || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
}

function morphChildren(old, fresh) {
  const unmatched = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(keyOf(node))?.shift(), node]);
  const leftOver = [...unmatched.values()].flat();
  for (const node of leftOver) {
    if (holdsDraft(node)) node.classList.add("outdated");
    else node.remove();
  }
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    while (leftOver.includes(next)) next = next.nextSibling;
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? node, next);
    if (match) morph(match, node);
  }
}

function keyOf(node) {
  return `${node.nodeName} ${node.getAttribute?.("id") ?? ""}`;
}

// What was settled elsewhere stays on the page while it holds words that the person has typed.
function holdsDraft(node) {
  const fields = node.querySelectorAll?.("textarea, input:not([type])") ?? [];
  return [...fields].some((field) => field.value && field.value !== field.defaultValue);
}
