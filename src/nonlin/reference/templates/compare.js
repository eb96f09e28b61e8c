// {{ signature }}
// Several functions on shared axes. The address names them: compare.html#relu,gelu

const [WIDTH, HEIGHT] = [400, 250];
const COLOURS = 8;
// Dashes keep lines apart where they coincide, and in black and white.
const DASHES = ["none", "7 3", "2 3", "9 3 2 3", "4 4"];

const curves = {{ curves | tojson }};

const rows = new Map(
  [...document.querySelector("template").content.children].map((row) => [row.dataset.key, row]),
);
const chosen = () => [...new Set(location.hash.slice(1).split(/,|%2C/i))].filter((key) => rows.has(key));
const choose = (keys) => location.replace(`#${keys}`);

const stroke = (index) =>
  `style="stroke:var(--line-${index % COLOURS})" stroke-width="2.2" stroke-linejoin="round" ` +
  `stroke-dasharray="${DASHES[index % DASHES.length]}"`;

// Up to eight multiples of 1, 2 or 5 times a power of ten.
function roundNumbers(low, high) {
  const least = (high - low) / 7;
  const unit = 10 ** Math.floor(Math.log10(least));
  const step = unit * [1, 2, 5, 10].find((size) => size * unit >= least);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

function label(value) {
  const rounded = Number(value.toPrecision(3));
  return (Math.abs(rounded) < 1e4 ? `${rounded}` : rounded.toExponential()).replace("-", "−");
}

function chart(lines, reach) {
  const heights = lines.flatMap((line) => line.heights[reach]);
  const [low, high] = [Math.min(...heights), Math.max(...heights)];
  const across = (x) => (((x + reach) / (2 * reach)) * WIDTH).toFixed(1);
  // What is far outside the box is brought nearer: browsers drop paths with huge numbers.
  const down = (y) => (Math.max(-2, Math.min(3, (high - y) / (high - low))) * HEIGHT).toFixed(1);
  const path = ({ x, y }) =>
    y.map((v, n) => (v === null ? "" : `${y[n - 1] == null ? "M" : "L"}${across(x[n])} ${down(v)}`));
  const [xs, ys] = [roundNumbers(-reach, reach), roundNumbers(low, high)];
  const grid = (xs, ys, opacity) => `<path stroke="currentColor" opacity="${opacity}" d="
    ${xs.map((x) => `M${across(x)} 0V${HEIGHT}`).join("")}
    ${ys.map((y) => `M0 ${down(y)}H${WIDTH}`).join("")}"/>`;
  return `${grid(xs, ys, 0.08)}${grid([0], [0], 0.3)}
    <g fill="currentColor" opacity=".7">
    ${xs.map((x) => `<text x="${across(x)}" y="${HEIGHT + 18}" text-anchor="middle">${label(x)}</text>`).join("")}
    ${ys.map((y) => `<text x="-7" y="${down(y)}" dy=".35em" text-anchor="end">${label(y)}</text>`).join("")}
    </g>
    <svg width="${WIDTH}" height="${HEIGHT}" style="overflow:hidden">
    ${lines.map((line, n) => `<path class="line" d="${path(line).join("")}" ${stroke(n)}/>`).join("")}
    </svg>`;
}

function show() {
  const keys = chosen();
  const labels = keys.map((key) => rows.get(key).querySelector("a").textContent);
  document.querySelector("h1").textContent = labels.join(", ") || "Compare";
  document.getElementById("chosen").replaceChildren(...keys.map((key) => rows.get(key)));
  keys.forEach((key, index) => {
    rows.get(key).querySelector("svg").innerHTML = `<path d="M0 3H36" ${stroke(index)}/>`;
  });
  const links = keys.map((key) => rows.get(key).querySelector("a").cloneNode(true));
  document.getElementById("legend").replaceChildren(...links);
  document.getElementById("overlay").hidden = !keys.length;
  if (!keys.length) return;
  const reach = Math.max(...keys.map((key) => curves[key].reach));
  document.querySelectorAll("figure > svg").forEach((svg, order) => {
    svg.innerHTML = chart(keys.map((key) => curves[key].lines[order]), reach);
  });
}

const add = document.getElementById("add");
add.addEventListener("change", () => {
  choose([...new Set([...chosen(), add.value])]);
  add.value = "";
});
for (const [key, row] of rows) {
  row.querySelector("button").addEventListener("click", () => {
    choose(chosen().filter((other) => other !== key));
  });
}
addEventListener("hashchange", show);
show();
