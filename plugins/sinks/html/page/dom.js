// Building elements. Strings only ever become text nodes and attribute values, never markup.

/**
 * `tag` may carry classes: "td.number". Attributes that start with "on" are listeners. Children may
 * be nested in arrays; null and false are left out.
 */
export function make(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split('.');
  const element = document.createElement(name);
  if (classes.length)
    element.className = classes.join(' ');
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith('on'))
      element.addEventListener(key.slice(2), value);
    else if (key === 'style')
      Object.entries(value).forEach(([property, to]) => element.style.setProperty(property, to));
    else if (value !== null)
      element.setAttribute(key, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.textContent = '';
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== false)
      element.append(child);
  }
  return element;
}

export function button(label, onclick, attributes = {}) {
  return make('button', {type: 'button', onclick, ...attributes}, label);
}

/** Buttons of which one is pressed, at first that of index `first`. */
export function switcher(name, labels, first, onchoose) {
  const press = chosen =>
      buttons.forEach((each, index) => each.setAttribute('aria-pressed', index === chosen));
  const buttons = labels.map((label, index) => button(label, () => {
                               press(index);
                               onchoose(index);
                             }));
  press(first);
  return make('div.switcher', {'role': 'group', 'aria-label': name}, buttons);
}

export function card(title, controls, ...body) {
  const head = make('div.card-head', {}, make('h2', {}, title), make('div.controls', {}, controls));
  return make('section.card', {}, head, body);
}

/** Scrolls as little as brings these into view. Where not all fit, the later ones win. */
export function reveal(...elements) {
  elements.forEach(element => element.scrollIntoView({block: 'nearest'}));
}

/** A keydown listener from a table of actions by key. */
export function onKeys(actions) {
  return event => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key])
      return;
    event.preventDefault();
    actions[event.key](event);
  };
}

/** Calls back once the element has a width, and whenever that changes. */
export function onWidth(element, callback) {
  let width = 0;
  const changed = () => {
    if (element.clientWidth && element.clientWidth !== width) {
      width = element.clientWidth;
      callback(width);
    }
  };
  // A callback that changes the element's height must not run inside the observer.
  new ResizeObserver(() => setTimeout(changed)).observe(element);
  queueMicrotask(changed);
}

/** A colour of the present theme, for canvases. */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}
