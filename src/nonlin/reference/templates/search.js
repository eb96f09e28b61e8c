// {{ signature }}
// The index. Its state is in the address: #q=hard&bounded=yes&smooth=no&compare=relu,gelu

const NEGATIONS = ["not", "non", "no", "without", "!", "-"];
const FILLERS = ["and", "or", "but", "vs", "versus", ","];

// Case and punctuation do not matter, so "LeakyReLU" finds leaky_relu.
const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
const plain = (text) => wordsOf(text).join("");

const finder = document.getElementById("finder");
const together = document.getElementById("together");
const filters = [...finder.querySelectorAll("button")];
const traits = filters.map((button) => button.value);
const cards = [...document.querySelectorAll(".cards li")].map((element) => {
  const { names, traits, text } = JSON.parse(element.dataset.search);
  return {
    element,
    traits,
    key: element.dataset.key,
    label: names[0],
    family: element.parentElement,
    box: element.querySelector("input"),
    names: names.map(plain),
    parts: wordsOf(names[0]),
    words: wordsOf(`${text} ${traits.join(" ")}`),
  };
});
const named = (word) => cards.find((card) => card.names.includes(word));
let state;

// Turns a query into terms, each a word and whether it is wanted or ruled out.
function termsOf(query) {
  const tokens = query.toLowerCase().match(/[\p{L}\p{N}]+|,|(?<!\S)[!-](?=\S)/gu) ?? [];
  const terms = [];
  let wanted = true;
  while (tokens.length) {
    // The words of "leaky relu" make one name.
    const length = [4, 3, 2].find((n) => n <= tokens.length && named(tokens.slice(0, n).join("")));
    const word = tokens.splice(0, length ?? 1).join("");
    const opposite = traits.find((trait) => ["non", "un", "dis"].some((no) => word === no + trait));
    if (NEGATIONS.includes(word)) {
      wanted = false;
    } else if (!FILLERS.includes(word)) {
      terms.push(opposite ? { word: opposite, wanted: !wanted } : { word, wanted });
      wanted = true;
    }
  }
  return terms;
}

// How well a card answers to a word, from 0 (not at all) upwards.
function score(card, word) {
  if (traits.includes(word)) return Number(card.traits.includes(word));
  const [name] = card.names;
  const fromWorstToBest = [
    card.words.some((other) => other.startsWith(word)),
    card.names.some((other) => other.includes(word)),
    name.includes(word),
    name.startsWith(word),
    card.parts.includes(word),
    card.names.includes(word),
    name === word,
  ];
  return fromWorstToBest.lastIndexOf(true) + 1;
}

// The matching cards, best first. Of several names any will do; every other term must hold.
function search(terms) {
  const names = terms.filter((term) => term.wanted && named(term.word));
  const others = terms.filter((term) => !names.includes(term));
  const total = (card) =>
    Math.max(0, ...names.map((term) => score(card, term.word))) +
    others.reduce((sum, term) => sum + score(card, term.word), 0);
  const found = cards
    .filter((card) => others.every((term) => score(card, term.word) > 0 === term.wanted))
    .filter((card) => !names.length || names.some((term) => score(card, term.word)));
  return { found: found.sort((a, b) => total(b) - total(a)), asked: names.map((t) => named(t.word)) };
}

function show() {
  const terms = termsOf(state.get("q") ?? "");
  for (const button of filters) {
    const choice = state.get(button.value);
    if (choice) terms.push({ word: button.value, wanted: choice !== "no" });
    button.textContent = (choice === "no" ? "not " : "") + button.value;
    button.classList.toggle("negated", choice === "no");
    button.ariaPressed = Boolean(choice);
  }

  // Filters alone leave the cards in their families; words rank them in one list.
  const { found, asked } = search(terms);
  const isRanked = terms.some((term) => term.wanted && !traits.includes(term.word));
  for (const card of cards) card.element.remove();
  for (const card of found) {
    (isRanked ? document.getElementById("ranked") : card.family).append(card.element);
  }
  for (const family of document.querySelectorAll(".family")) {
    family.hidden = !family.querySelector("li");
  }
  finder.count.value = found.length
    ? `${found.length} of ${cards.length} functions`
    : "No function matches.";
  offerComparison(asked);
}

const ticked = () =>
  (state.get("compare") ?? "").split(",").flatMap((key) => cards.filter((card) => card.key === key));

// Offers the ticked functions, or else those that the query names.
function offerComparison(asked = []) {
  const picked = ticked();
  for (const card of cards) card.box.checked = picked.includes(card);
  const chosen = picked.length || asked.length < 2 ? picked : [...new Set(asked)];
  const labels = chosen.map((card) => card.label).join(", ") || "functions";
  together.textContent = `Compare ${labels} on shared axes`;
  together.href = `compare.html#${chosen.map((card) => card.key)}`;
  together.classList.toggle("ready", chosen.length > 0);
}

function remember(name, value) {
  if (value) state.set(name, value);
  else state.delete(name);
  history.replaceState(null, "", `#${state}`.replaceAll("%2C", ","));
}

function restore() {
  state = new URLSearchParams(location.hash.slice(1));
  finder.words.value = state.get("q") ?? "";
  show();
}

finder.words.addEventListener("input", () => {
  remember("q", finder.words.value);
  show();
});
finder.addEventListener("submit", (event) => {
  event.preventDefault();
  if (together.classList.contains("ready")) together.click();
});
for (const button of filters) {
  button.addEventListener("click", () => {
    remember(button.value, { null: "yes", yes: "no" }[state.get(button.value)]);
    show();
  });
}
for (const card of cards) {
  card.box.addEventListener("change", () => {
    const rest = ticked().filter((other) => other !== card);
    remember("compare", (card.box.checked ? [...rest, card] : rest).map((one) => one.key).join());
    offerComparison();
  });
}
// Going back to the index restores the form's own values, and only then fires pageshow.
for (const event of ["pageshow", "hashchange"]) addEventListener(event, restore);
restore();
