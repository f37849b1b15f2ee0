// Names and messages reach the page only as text nodes. The content policy forbids every other way.

export const $ = (selector, root = document) => root.querySelector(selector);

// parts finds an element's descendants by their data-is names.
export function parts(root) {
  return Object.fromEntries([...root.querySelectorAll("[data-is]")].map((part) => [part.dataset.is, part]));
}

export function stamp(template) {
  const root = document.getElementById(template).content.firstElementChild.cloneNode(true);
  return { root, ...parts(root) };
}

// write leaves unchanged text alone, so that it can be selected while the page updates.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function fill(view, texts) {
  for (const [name, text] of Object.entries(texts)) write(view[name], text);
}

export function span(className, text) {
  return Object.assign(document.createElement("span"), { className, textContent: text });
}

// A List keeps one element for each key, so that focus and open forms survive an update.
export class List {
  views = new Map();

  constructor(parent, template, key, draw) {
    Object.assign(this, { parent, template, key, draw, header: parent.lastElementChild });
  }

  show(items, context) {
    const views = new Map();
    for (const item of items) {
      const key = this.key(item);
      const view = this.views.get(key) ?? stamp(this.template);
      views.set(key, view);
      this.draw(view, item, context);
    }
    for (const [key, view] of this.views) if (!views.has(key)) view.root.remove();
    this.views = views;

    const focused = document.activeElement;
    let place = this.header ? this.header.nextElementSibling : this.parent.firstElementChild;
    for (const { root } of views.values()) {
      if (root === place) place = place.nextElementSibling;
      else this.parent.insertBefore(root, place);
    }
    if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
  }
}
