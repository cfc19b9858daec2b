// A card that moves to another column is made anew there, so the keyboard's focus has to follow it.
let card;

document.addEventListener("mosaic:refreshing", () => (card = document.activeElement.closest(".task")));
document.addEventListener("mosaic:refreshed", () => {
  if (card && !card.isConnected) document.getElementById(card.id)?.querySelector("a").focus({ preventScroll: true });
});
