{% include "elements.js" %}

// Each status has a sign as well as a colour.
const STATUSES = {
  mastered: ["✓", "Mastered"], learning: ["○", "Learning"], fading: ["↓", "Fading"], stuck: ["!", "Stuck"],
  not_started: ["", "Not started"],
};
const PAGE = 40, LISTED = 8, WEAK = 60, PRINTED_COLUMNS = 36, PRINTED_CELLS = 30000;
const byId = id => document.getElementById(id);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const mark = status => element("span", {class: `mark ${status}`, "aria-hidden": "true"}, STATUSES[status][0]);

const {concepts, students} = JSON.parse(byId("data").textContent);
students.sort((a, b) => byName(a.student, b.student));
for (const student of students) {  // the concept that they practised last comes first
  student.cells = student.cells.map(([concept, status, mastery, attempts, right, since, until, points]) =>
    ({concept, status, mastery, attempts, right, since, until, points}));
}
let members, found, columns, start = 0, opener;

const nameButton = student =>
  element("button", {type: "button", class: "name", title: student.student, onclick: event => showStudent(student, event.target)},
    student.student);

function showClass() {
  const group = byId("group").selectedIndex ? byId("group").value : null;
  members = students.filter(student => group === null || student.groups.includes(group));
  const tallies = concepts.map((_, concept) => ({concept, tried: 0, weak: 0}));
  for (const {cells} of members) {
    for (const cell of cells) {
      tallies[cell.concept].tried++;
      tallies[cell.concept].weak += cell.mastery < WEAK;
    }
  }
  columns = tallies.filter(tally => tally.tried).map(tally => tally.concept);
  byId("size").textContent = `${group === null ? "" : group + ": "}${counted(members.length, "student")}, ${counted(columns.length, "concept")}`;
  const again = tallies.filter(({tried, weak}) => weak >= Math.min(2, members.length) && 3 * weak >= tried);
  again.sort((a, b) => b.weak ** 2 / b.tried - a.weak ** 2 / a.tried);  // both the number and the share count
  list("again", "Nothing stands out.", again.slice(0, LISTED).map(({concept, tried, weak}) =>
    [element("strong", {}, concepts[concept]), `: ${whole(weak)} of the ${whole(tried)} who tried it`]));
  showStuck(LISTED);
  findStudents();
}

function showStuck(most) {
  const stuck = members.map(student => [student, student.cells.filter(cell => cell.status === "stuck")]).filter(([, on]) => on.length);
  stuck.sort((a, b) => b[1].length - a[1].length);
  list("stuck", "Nobody is stuck.", stuck.slice(0, most).map(([student, on]) => [
    nameButton(student), ": ", on.slice(0, 3).map(cell => concepts[cell.concept]).join("; "),
    on.length > 3 && element("span", {class: "muted"}, ` and ${on.length - 3} more`),
  ]));
  Object.assign(byId("more"), {hidden: stuck.length <= most, textContent: `Show all ${whole(stuck.length)}`});
}

function list(id, none, items) {
  byId(id).replaceChildren(...(items.length ? items : [[none]]).map(item => element("li", {}, item)));
}

function findStudents() {
  const text = byId("find").value.trim().toLowerCase();
  found = members.filter(student => student.student.toLowerCase().includes(text));
  showGrid(0);
}

function showGrid(from, count = PAGE, width = Infinity) {
  const shown = found.slice(start = from, from + count), tables = [];
  for (let first = 0; first === 0 || first < columns.length; first += width) tables.push(grid(shown, columns.slice(first, first + width)));
  byId("grid").replaceChildren(...tables);
  byId("shown").textContent = found.length ? `Students ${from + 1} to ${from + shown.length} of ${whole(found.length)}` : "No such student";
  byId("back").disabled = !from;
  byId("on").disabled = from + count >= found.length;
}

function grid(rows, shownConcepts) {
  const heading = concept => element("th", {scope: "col", title: concepts[concept]}, element("span", {}, concepts[concept]));
  return element("table", {},
    element("thead", {}, element("tr", {}, element("th", {scope: "col"}, "Student"), shownConcepts.map(heading))),
    element("tbody", {}, rows.map(student => {
      const cells = new Map(student.cells.map(cell => [cell.concept, cell]));
      return element("tr", {}, element("th", {scope: "row"}, nameButton(student)), shownConcepts.map(concept => {
        const cell = cells.get(concept), status = cell?.status ?? "not_started", words = cell ? describe(cell) : STATUSES[status][1];
        return element("td", {class: status, title: `${concepts[concept]}. ${words}`, "aria-label": words}, STATUSES[status][0]);
      }));
    })));
}

const describe = cell => `${STATUSES[cell.status][1]}: ${cell.mastery}% chance next time, ${cell.right} of ${cell.attempts} right`;

function showStudent(student, button) {
  const panel = byId("student"), order = ["stuck", "fading", "learning", "mastered"];
  const cells = student.cells.toSorted((a, b) => order.indexOf(a.status) - order.indexOf(b.status));
  const suggestion = ([question, concept, reason]) => element("li", {},
    element("strong", {}, concept ?? question), concept && concept !== question && `, question ${question}`, ` (${reason})`);
  panel.replaceChildren(
    element("header", {}, element("h2", {}, student.student), element("button", {type: "button", onclick: closeStudent}, "Close")),
    element("h3", {}, "To practise next"),
    student.next ? element("ol", {}, student.next.map(suggestion)) : element("p", {}, "Nothing just now: the questions left are too easy or too hard, or they have only just seen them."),
    element("h3", {}, "Mastery over time"),
    element("p", {}, cells.length ? "Their chance of getting it right next time, answer by answer. A dot is a right answer, and a cross a wrong one."
      : "They have not tried any concept yet."),
    element("div", {class: "charts"}, cells.map(cell => element("figure", {},
      element("figcaption", {}, mark(cell.status), element("strong", {}, concepts[cell.concept]), element("small", {}, describe(cell))),
      chart(cell)))),
  );
  opener = button;
  panel.hidden = false;
  panel.focus({preventScroll: true});
  panel.scrollIntoView();
}

function closeStudent() {
  byId("student").hidden = true;
  opener?.focus();
}

// A point is the mastery in percent, negated after a wrong answer.
function chart({points, attempts, since, until}) {
  const x = index => 36 + 204 * index / Math.max(points.length - 1, 1), y = point => 70 - 0.64 * Math.abs(point);
  const label = `From ${Math.abs(points[0])}% after the first answer to ${Math.abs(points.at(-1))}% after the last`;
  return element("svg", {class: "curve", width: 250, height: 84, role: "img", "aria-label": label},
    [0, 50, 100].flatMap(level => [
      element("path", {class: "rule", d: `M32 ${y(level)}H244`}),
      element("text", {x: 28, y: y(level) + 3, "text-anchor": "end"}, `${level}%`),
    ]),
    element("text", {x: 32, y: 82}, since ?? "answer 1"),
    attempts > 1 && element("text", {x: 244, y: 82, "text-anchor": "end"}, until ?? `answer ${attempts}`),
    element("path", {class: "adjusted", d: line(points.map((point, index) => [x(index), y(point)]))}),
    points.map((point, index) => point > 0 ? element("circle", {cx: x(index), cy: y(point), r: 2.6})
      : element("path", {class: "wrong", d: `M${x(index) - 3} ${y(point) - 3}l6 6m0 -6l-6 6`})));
}

byId("group").append(...[...new Set(students.flatMap(student => student.groups))].sort(byName).map(group => element("option", {value: group}, group)));
byId("key").append(...Object.entries(STATUSES).map(([status, [, word]]) => element("li", {}, mark(status), word)));
byId("group").onchange = () => { byId("student").hidden = true; showClass(); };
byId("find").oninput = findStudents;
byId("find").onkeydown = event => { if (event.key === "Enter" && found.length) showStudent(found[0], event.target); };
byId("more").onclick = () => { showStuck(Infinity); byId("stuck").querySelectorAll("button")[LISTED].focus(); };
byId("back").onclick = () => showGrid(start - PAGE);
byId("on").onclick = () => showGrid(start + PAGE);
byId("student").onkeydown = event => { if (event.key === "Escape") closeStudent(); };
// On paper the grid is cut into strips that fit, and has all the students unless they are very many.
onbeforeprint = () => {
  if (found.length * columns.length > PRINTED_CELLS) return showGrid(start, PAGE, PRINTED_COLUMNS);
  showStuck(Infinity);
  showGrid(0, Infinity, PRINTED_COLUMNS);
};
onafterprint = () => { showStuck(LISTED); showGrid(start); };
showClass();
