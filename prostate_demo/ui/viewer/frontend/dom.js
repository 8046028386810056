// DOM builders. Strings are inserted as text nodes, never parsed as markup.

/** An "svg:" prefix on `tag` selects the SVG namespace. Function attributes become listeners. */
export function createElement(tag, attributes = {}, ...children) {
  const node = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

// A control is `{ node, refresh }`. It holds no state: `refresh` copies `getValue()` to the DOM.

/** `options` is a list of [value, text] pairs, of which one is pressed. */
export function createButtonGroup(label, options, getValue, setValue) {
  const buttons = options.map(([value, text]) =>
    createElement("button", { click: () => setValue(value) }, text),
  );
  const attributes = { class: "group", role: "group", "aria-label": label };
  return {
    node: createElement("div", attributes, ...buttons),
    refresh: () =>
      buttons.forEach((button, index) => {
        button.ariaPressed = options[index][0] === getValue();
      }),
  };
}

export function createButton(text, onClick, { label = text, isEnabled = () => true } = {}) {
  const node = createElement("button", { "aria-label": label, click: onClick }, text);
  return { node, refresh: () => (node.disabled = !isEnabled()) };
}

export function createCheckbox(label, getValue, setValue) {
  const input = createElement("input", { type: "checkbox", change: () => setValue(input.checked) });
  return {
    node: createElement("label", { class: "checkbox" }, input, label),
    refresh: () => (input.checked = getValue()),
  };
}

export function createSlider(label, attributes, getValue, setValue, formatValue) {
  const input = createElement("input", {
    type: "range",
    "aria-label": label,
    input: () => setValue(input.valueAsNumber),
    ...attributes,
  });
  const output = createElement("b");
  const caption = createElement("span", {}, label, output);
  return {
    node: createElement("label", { class: "slider" }, caption, input),
    input,
    refresh() {
      input.value = getValue();
      setText(output, formatValue(getValue()));
    },
  };
}

/** One control that holds `controls`, of which falsy entries are skipped. */
export function combineControls(className, ...controls) {
  const children = controls.filter(Boolean);
  return {
    node: createElement("div", { class: className }, ...children.map((child) => child.node)),
    refresh: () => children.forEach((child) => child.refresh()),
  };
}

/** `control`, dimmed and inert while `isEnabled()` is false. */
export function enableWhile(isEnabled, control) {
  const refresh = () => {
    control.node.inert = !isEnabled();
    control.refresh();
  };
  return { node: control.node, refresh };
}

/** Skips an unchanged value, since each write invalidates the layout. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
