// {{ signature }}

// Case and punctuation do not matter in a search, so "LeakyReLU" finds leaky_relu.
const plain = (text) => text.toLowerCase().replace(/[_\-.,]/g, "");

function filterCards(finder) {
  const asked = new FormData(finder);
  const words = plain(asked.get("words")).split(/\s+/);
  const cards = [...document.querySelectorAll(".cards li")];
  for (const card of cards) {
    const traits = card.dataset.traits.split(" ");
    card.hidden =
      !words.every((word) => plain(card.dataset.words).includes(word)) ||
      !asked.getAll("trait").every((trait) => traits.includes(trait));
  }
  for (const family of document.querySelectorAll(".family")) {
    family.hidden = !family.querySelector("li:not([hidden])");
  }
  const shown = cards.filter((card) => !card.hidden).length;
  finder.count.value = shown ? `${shown} of ${cards.length} functions` : "No function matches.";
}

const finder = document.getElementById("finder");
if (finder) {
  finder.addEventListener("input", () => filterCards(finder));
  finder.addEventListener("submit", (event) => event.preventDefault());
  // Going back to the index restores the form without an input event.
  window.addEventListener("pageshow", () => filterCards(finder));
}

for (const button of document.querySelectorAll(".code button")) {
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
