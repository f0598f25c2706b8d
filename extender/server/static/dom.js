// The only code that touches the document's structure. Strings become text nodes, never markup.

/** An element. A `key` attribute keeps its identity among its siblings from one render to the next. */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) setAttribute(element, name === "key" ? "data-key" : name, value);
  }
  element.append(...present(children));
  return element;
}

/** Change as little as possible, so that focus, selected text and scrolling survive an update. */
export function render(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const stale = new Map(identified([...parent.childNodes]));
  const kept = identified(wanted).map(([identity, fresh]) => {
    const old = stale.get(identity);
    stale.delete(identity);
    return old ? update(old, fresh) : fresh;
  });
  for (const node of stale.values()) node.remove();

  let next = parent.firstChild;
  for (const node of kept) {
    // Moving an element takes its focus away, so the others move around it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Text) {
    old.data = fresh.data;
    return old;
  }
  if (old.open) fresh.open = true; // the reader has unfolded it
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  render(old, [...fresh.childNodes]);
  return old;
}

function identified(nodes) {
  const seen = new Map();
  return nodes.map((node) => {
    const kind = `${node.nodeName} ${node.dataset?.key ?? ""}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return [`${seen.get(kind)} ${kind}`, node];
  });
}

function setAttribute(element, name, value) {
  // The Content-Security-Policy forbids style attributes, but not the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}
