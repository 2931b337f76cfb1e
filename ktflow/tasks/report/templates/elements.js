// Builds an element. Strings among its children become text, never markup.
function element(tag, attributes = {}, ...children) {
  const drawn = ["svg", "path", "circle", "text", "title"].includes(tag);
  const made = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (value !== false && value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(child => child !== false && child != null));
  return made;
}
const percent = share => share == null ? "" : `${Math.round(100 * share)}%`;
const whole = count => count == null ? "" : count.toLocaleString("en");
const byName = new Intl.Collator("en", {numeric: true}).compare;
const line = points => "M" + points.map(point => point.map(value => value.toFixed(1))).join("L");
