{% include "elements.js" %}

const withInterval = (key, places) => row => row[key] == null ? "" : [
  row[key].toFixed(places), element("small", {}, `${row[key + "_low"].toFixed(places)} to ${row[key + "_high"].toFixed(places)}`),
];
const flags = row => row.flags && [
  ...row.flags.split("|").map(flag => element("span", {class: `badge flag ${flag}`}, flag)), element("small", {}, row.reasons),
];

// A point is [opportunity, students, observed, adjusted, low, high, fitted].
function curve(row) {
  const points = row.curve;
  if (!points || points.length < 2) return "";
  const last = points.at(-1), x = point => 30 + 160 * (point[0] - 1) / (last[0] - 1), y = chance => 64 - 58 * chance;
  const along = index => points.map(point => [x(point), y(point[index])]);
  const label = `From ${percent(points[0][6])} at the first try to ${percent(last[6])} at try ${last[0]}`;
  return element("svg", {class: "curve", width: 200, height: 78, role: "img", "aria-label": label},
    [0, 0.5, 1].flatMap(chance => [
      element("path", {class: "rule", d: `M30 ${y(chance)}H190`}),
      element("text", {x: 26, y: y(chance) + 3, "text-anchor": "end"}, percent(chance)),
    ]),
    element("text", {x: 30, y: 76}, "try 1"), element("text", {x: 190, y: 76, "text-anchor": "end"}, `${last[0]}`),
    element("path", {class: "band", d: line([...along(4), ...along(5).reverse()])}),
    element("path", {class: "adjusted", d: line(along(3))}),
    points.map(point => element("circle", {cx: x(point), cy: y(point[2]), r: 1.8},
      element("title", {}, `Try ${point[0]}: ${percent(point[2])} of ${whole(point[1])} students, adjusted ${percent(point[3])}`))),
  );
}

// Each column: its title, the key that it sorts by, and its cell.
const COLUMNS = {
  questions: [
    ["Question", "question", row => row.question],
    ["Concepts", "concepts", row => row.concepts],
    ["Answers", "answers", row => whole(row.answers)],
    ["Right", "share_right", row => percent(row.share_right)],
    ["Difficulty", "difficulty", withInterval("difficulty", 2)],
    ["Discrimination", "discrimination", withInterval("discrimination", 2)],
    ["Flags", "flags", flags],
  ],
  concepts: [
    ["Concept", "concept", row => row.concept],
    ["Learning curve", null, curve],
    ["Students", "students", row => whole(row.students)],
    ["Answers", "answers", row => whole(row.answers)],
    ["Right at first", "first_chance", row => percent(row.first_chance)],
    ["Learning rate", "learning_rate", withInterval("learning_rate", 3)],
    ["Tries to mastery", "practice_needed", row => whole(row.practice_needed)],
    ["Flags", "flags", flags],
  ],
};
const TEXTS = ["question", "concept", "concepts", "flags"], PAGE = 10;

function browse(box, columns, data) {
  const rows = data.answers.map((_, index) => Object.fromEntries(Object.entries(data).map(([key, own]) => [key, own[index]])));
  const find = selector => box.querySelector(selector), kind = key => TEXTS.includes(key) ? key : key && "number";
  let start = 0;

  function show(from) {
    const text = find("input").value.trim().toLowerCase(), flag = find("select").value;
    const kept = rows.filter(row => (!flag || row.flags?.split("|").includes(flag))
      && (!text || TEXTS.some(key => row[key]?.toLowerCase().includes(text))));
    const shown = kept.slice(start = from, from + PAGE);
    find("tbody").replaceChildren(...shown.map(row =>
      element("tr", {}, columns.map(([title, key, cell]) => element("td", {class: kind(key), "data-title": title}, cell(row))))));
    find("[role=status]").textContent = kept.length ? `${from + 1} to ${from + shown.length} of ${whole(kept.length)}` : "No match";
    find(".back").disabled = !from;
    find(".on").disabled = from + PAGE >= kept.length;
  }

  function sort(heading, key) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1, compare = TEXTS.includes(key) ? byName : (a, b) => a - b;
    for (const other of box.querySelectorAll("th")) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort((a, b) => a[key] == null || b[key] == null ? (a[key] == null) - (b[key] == null) : sign * compare(a[key], b[key]));
    show(0);
  }

  find("thead").append(element("tr", {}, columns.map(([title, key]) => element("th", {class: kind(key), scope: "col"},
    key ? element("button", {type: "button", onclick: event => sort(event.target.parentNode, key)}, title) : title))));
  find("select").append(...[...new Set(data.flags.flatMap(own => own?.split("|") ?? []))].map(flag => element("option", {}, flag)));
  find("input").oninput = find("select").onchange = () => show(0);
  find(".back").onclick = () => show(start - PAGE);
  find(".on").onclick = () => show(start + PAGE);
  show(0);
}

const tables = JSON.parse(document.getElementById("tables").textContent);
for (const box of document.querySelectorAll(".browsable")) browse(box, COLUMNS[box.dataset.table], tables[box.dataset.table]);
