{% include "elements.js" %}

const byId = id => document.getElementById(id);

// Paths are relative, so that the page works behind a proxy that adds a prefix.
function call(path, body) {
  const headers = {"Content-Type": "application/json", ...(byId("token") && {Authorization: `Bearer ${byId("token").value.trim()}`})};
  return fetch(`.${path}`, {method: body === undefined ? "GET" : "POST", headers, body});
}

// One line for each key, and for each row of a list.
function laidOut(value) {
  const rows = list => Array.isArray(list) && list.length ? `[\n${list.map(row => `    ${JSON.stringify(row)}`).join(",\n")}\n  ]` : JSON.stringify(list);
  return `{\n${Object.entries(value).map(([key, own]) => `  ${JSON.stringify(key)}: ${rows(own)}`).join(",\n")}\n}`;
}

function fields(api, title, schema) {
  const resolved = own => own.$ref ? api.components.schemas[own.$ref.split("/").at(-1)] : own;
  const kind = own => own.anyOf ? [...new Set(own.anyOf.map(kind))].join(" or ") : own.enum ? own.enum.join(" or ")
    : own.items ? "list" : resolved(own).type.replace("integer", "number");
  const rows = (own, prefix) => Object.entries(own.properties ?? {}).flatMap(([name, field]) => {
    const item = field.items?.$ref ? resolved(field.items) : {};
    const notes = [field.description ?? item.description, field.default != null && `Default: ${field.default}.`];
    const row = [element("code", {}, prefix + name), kind(field), own.required?.includes(name) ? "always" : "optional", notes.filter(Boolean).join(" ").replaceAll("`", "")];
    return [element("tr", {}, row.map(cell => element("td", {}, cell))), ...rows(item, `${name}[].`)];
  });
  return element("details", {}, element("summary", {}, title), element("table", {}, rows(resolved(schema), "")));
}

function route(api, path, method, {description, requestBody, responses}) {
  const schemaOf = part => part.content["application/json"].schema;
  const body = requestBody && element("textarea", {rows: 12, spellcheck: "false", "aria-label": `Request to ${path}`});
  const status = element("span", {role: "status"}), answer = element("pre", {tabindex: 0});
  async function send() {
    status.textContent = answer.textContent = "";
    try {
      const response = await call(path, body?.value);
      status.textContent = ` ${response.status} ${response.statusText}`;
      answer.textContent = laidOut(await response.json());
    } catch (error) {
      answer.textContent = error.message;
    }
  }
  return element("section", {class: "card", "data-path": path},
    element("h2", {}, `${method.toUpperCase()} ${path}`), element("p", {}, description.replaceAll("`", "")),
    requestBody && fields(api, "The request's fields", schemaOf(requestBody)), fields(api, "The answer's fields", schemaOf(responses[200])),
    body, element("div", {}, element("button", {type: "button", onclick: send}, "Send"), status), answer);
}

async function loadExamples() {
  const response = await call("/examples");
  byId("problem").textContent = response.ok ? "" : "That is not the service's token.";
  for (const [path, example] of Object.entries(response.ok ? await response.json() : {})) {
    document.querySelector(`[data-path="${path}"] textarea`).value = laidOut(example);
  }
}

async function start() {
  const [api, health] = await Promise.all(["/openapi.json", "/health"].map(async path => (await call(path)).json()));
  byId("serving").textContent = `Version ${health.model_version} (${health.model}${health.simulated ? ", trained on simulated data" : ""}) answers. `
    + "Each request brings one student's answers so far, the oldest first" + ("/answers" in api.paths ? ", or else their id as student" : "") + ". Edit an example, and send it.";
  document.querySelector("main").append(...Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => route(api, path, method, operation))));
  if (!byId("token")) await loadExamples();
}

const report = error => { byId("problem").textContent = error.message; };
byId("sign-in")?.addEventListener("submit", event => { event.preventDefault(); loadExamples().catch(report); });
start().catch(report);
