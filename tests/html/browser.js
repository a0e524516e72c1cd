// What a person does with a page, in any browser. A driver adds `open`, `resize`, `run`, `mouse`,
// `press`, `screenshot` and `close`, and fills in the complaints and the requests.

class Browser {
  constructor() {
    this.complaints = [];  // console messages, exceptions, refusals and dialogs
    this.requests = [];
  }

  /** Brings the complaints up to date. */
  gather() {
    return this.settle();
  }

  settle() {
    return this.run(() => new Promise(done => requestAnimationFrame(() => setTimeout(done))));
  }

  /** The text of each element that matches and is displayed. */
  texts(selector) {
    return this.run(
        query => [...document.querySelectorAll(query)]
                     .filter(element => element.getClientRects().length)
                     .map(element => element.textContent),
        selector);
  }

  async text(selector) {
    return (await this.texts(selector)).join('|');
  }

  /** Scrolls to the first match, which must have this text if one is given, and measures it. */
  box(selector, text = null) {
    return this.run((query, wanted) => {
      const element = [...document.querySelectorAll(query)].find(
          each => wanted === null || each.textContent === wanted);
      if (!element)
        throw new Error(`no ${query} ${wanted}`);
      element.scrollIntoView({block: 'center'});
      return element.getBoundingClientRect().toJSON();
    }, selector, text);
  }

  async clickAt(x, y) {
    for (const type of ['mouseMoved', 'mousePressed', 'mouseReleased'])
      await this.mouse(type, x, y);
  }

  async click(selector, text) {
    const {x, y, width, height} = await this.box(selector, text);
    await this.clickAt(x + width / 2, y + height / 2);
  }

  async hover(selector, text) {
    const {x, y, width, height} = await this.box(selector, text);
    await this.mouse('mouseMoved', x + width / 2, y + height / 2);
  }

  /** Between two places on an element, each given as shares of its width and height. */
  async drag(selector, from, to) {
    const {x, y, width, height} = await this.box(selector);
    const at = ([across, down]) => [x + across * width, y + down * height];
    await this.mouse('mouseMoved', ...at(from));
    await this.mouse('mousePressed', ...at(from));
    await this.mouse('mouseMoved', ...at(to), true);
    await this.mouse('mouseReleased', ...at(to));
  }

  /** Presses Tab until an element that matches has the focus. */
  async tabTo(selector, text = null) {
    const reached = (query, wanted) => document.activeElement.matches(query) &&
        (wanted === null || document.activeElement.textContent === wanted);
    for (let presses = 0; !await this.run(reached, selector, text); presses++) {
      if (presses === 200)
        throw new Error(`Tab never reaches ${selector} ${text}`);
      await this.press('Tab');
    }
  }
}

module.exports = {Browser};
