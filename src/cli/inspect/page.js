// Marks the lines that come from the same source line as the event's, and returns them.
function markKin(event) {
  const line = event.target.closest?.("[data-at]");
  if (!line) return [];
  for (const marked of document.querySelectorAll(".marked")) marked.classList.remove("marked");
  const kin = [...line.closest(".panes").querySelectorAll(`[data-at="${line.dataset.at}"]`)];
  for (const each of kin) each.classList.add("marked");
  return kin;
}

// From the last to the first, so that each pane ends at the first of its own.
function scrollToKin(event) {
  for (const line of markKin(event).reverse()) {
    const pane = line.closest(".code");
    if (!pane.contains(event.target)) pane.scrollTop = line.offsetTop - pane.clientHeight / 4;
  }
}

document.addEventListener("mouseover", markKin);
document.addEventListener("click", scrollToKin);
document.addEventListener("focusin", scrollToKin);
