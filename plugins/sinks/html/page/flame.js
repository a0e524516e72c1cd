// Flame graphs of one group, with switches between them, search and zoom.
import {boxElement, initialLevels, layOut, moduleHues, ROW_HEIGHT, thinCallsElement} from './boxes.js';
import {change} from './cells.js';
import {button, card, fill, make, onKeys, onWidth, switcher} from './dom.js';
import {exactLabel, label, plural, sourceLocation} from './format.js';
import {shortName, wantedText} from './names.js';
import {findNodes, searchResult} from './search.js';
import {buildTree, matchingNode, pathFromRoot} from './tree.js';

const CRUMBS = 5;
const KEYS = 'Arrow keys move, Enter zooms in, Backspace zooms out, Escape resets.';

function locationText(node) {
  if (!node.parent || node.merged)
    return node.merged ? 'Calls too small to keep apart' : KEYS;
  return [node.file && sourceLocation(node, true), node.module].filter(Boolean).join(' · ');
}

export class Flame {
  /**
   * It starts at the section `chosen`, by default the first with rows. `onchoose` gets the index of
   * the one that the reader switches to.
   */
  constructor(sections, {onchoose = () => {}, chosen} = {}) {
    Object.assign(this, {sections, onchoose});
    this.trees = new Map();
    const filled = Math.max(0, sections.findIndex(section => section.rows.length));
    this.chosen = chosen === undefined ? filled : chosen;
    this.inverted = false;
    this.whole = false;
    this.width = 0;
    this.tree = this.currentTree();
    this.hues = moduleHues(this.tree);
    this.top = this.cursor = this.tree.root;
    this.boxes = new Map();

    this.crumbs = make('nav.crumbs', {'aria-label': 'Callers'});
    this.found = make('span.found', {'aria-live': 'polite'});
    this.names = make('div.found-names');
    this.weights = make('div');
    this.about = make('div.about', {'aria-live': 'polite'});
    this.more = button('', () => this.update({whole: !this.whole}), {class: 'link'});
    this.key = make('span.key');
    this.graph = this.graphElement();
    this.element = card(
        '', this.controls(), make('div.flame-bar', {}, this.crumbs, this.found), this.names,
        // The readout sticks within this, so it never covers the controls.
        make('div', {}, this.graph, this.about), make('div.table-foot', {}, this.more, this.key));
    this.showWeights();
    onWidth(this.graph, width => this.update({width}));
  }

  showWeights() {
    const titles = this.sections.map(section => section.title);
    fill(this.element.querySelector('h2'), titles.length > 1 ? 'Flame graph' : titles[0]);
    fill(this.weights, titles.length > 1 && switcher('Weight', titles, this.chosen, chosen => {
                         this.switchTo({chosen});
                         this.onchoose(chosen);
                       }));
  }

  /** Keeps the direction, the search, and the weight if the new sections have it. */
  replace(sections) {
    const {title} = this.sections[this.chosen];
    const chosen = Math.max(0, sections.findIndex(section => section.title === title));
    this.trees.clear();
    Object.assign(this, {sections, chosen});
    const tree = this.currentTree();
    this.hues = moduleHues(tree);
    this.showWeights();
    this.update({tree, top: tree.root, cursor: tree.root});
  }

  controls() {
    const {sections} = this;
    this.search = make('input', {
      'type': 'search',
      'placeholder': 'Search ( / )',
      'aria-label': 'Search functions, files and modules',
      'data-shortcut': '/',
      'oninput': () => this.highlight(),
      'onkeydown': onKeys({Enter: () => this.zoomToMatch()}),
    });
    return [
      this.weights,
      sections.every(section => section.inverted) &&
          switcher(
              'Direction', ['Top-down', 'Bottom-up'], 0,
              index => this.switchTo({inverted: index === 1})),
      this.search
    ];
  }

  graphElement() {
    const nodeOf = event => event.target.node;
    return make('div.flame', {
      'tabindex': 0,
      'role': 'application',
      'aria-label': `Flame graph. ${KEYS}`,
      'onmouseover': event => this.describe(nodeOf(event) || this.cursor),
      'onmouseleave': () => this.describe(this.cursor),
      'onclick': event => nodeOf(event) && this.zoom(nodeOf(event)),
      'onkeydown': onKeys({
        ArrowUp: () => this.moveTo(this.cursor.parent),
        ArrowDown: () => this.moveTo(this.cursor.children[0]),
        ArrowLeft: () => this.moveTo(this.neighbour(-1)),
        ArrowRight: () => this.moveTo(this.neighbour(1)),
        Enter: () => this.zoom(this.cursor),
        Backspace: () => this.zoom(this.top),
        Escape: () => this.update({top: this.tree.root, cursor: this.tree.root}),
      }),
    });
  }

  currentTree(inverted = this.inverted) {
    const section = this.sections[this.chosen];
    const rows = inverted && section.inverted || section;
    if (!this.trees.has(rows))
      this.trees.set(rows, buildTree(rows));
    return this.trees.get(rows);
  }

  /** Another weight keeps the zoom, as far as that tree has the same calls. */
  switchTo(changes) {
    Object.assign(this, changes);
    const tree = this.currentTree();
    const top = 'inverted' in changes ? tree.root : matchingNode(this.top, tree);
    this.update({tree, top, cursor: top});
  }

  /** Zooming to the box at the top goes one level out. */
  zoom(node) {
    const top = node === this.top ? node.parent || node : node;
    this.update({top, cursor: top});
  }

  zoomToMatch() {
    const {outermost} = findNodes(this.tree, wantedText(this.search));
    const top = outermost[(outermost.indexOf(this.top) + 1) % outermost.length];
    if (top)
      this.update({top, cursor: top});
  }

  neighbour(direction) {
    const level = [...this.boxes.keys()].filter(node => node.depth === this.cursor.depth);
    return level[level.indexOf(this.cursor) + direction];
  }

  /** Brings the node into view if it is above the top, below the fold or too thin. */
  moveTo(node) {
    if (!node)
      return;
    if (node.depth < this.top.depth)
      this.update({top: node});
    if (!this.boxes.has(node) && node.depth - this.top.depth >= this.fold)
      this.update({whole: true});
    if (!this.boxes.has(node))
      this.update({top: node});
    this.placeCursor(node);
    this.boxes.get(node).scrollIntoView({block: 'nearest'});
  }

  placeCursor(node) {
    this.graph.querySelectorAll('.cursor').forEach(box => box.classList.remove('cursor'));
    this.cursor = this.boxes.has(node) ? node : this.top;
    this.boxes.get(this.cursor).classList.add('cursor');
    this.describe(this.cursor);
  }

  update(changes) {
    Object.assign(this, changes);
    const all = layOut(this.top, this.width);
    const levels = all[all.length - 1].level + 1;
    this.fold = initialLevels(all);
    const shown = this.whole ? levels : this.fold;
    this.boxes = new Map(all.filter(box => box.node && box.level < shown).map(box => {
      const element = boxElement(box, this.tree.compares, this.hues);
      return [box.node, Object.assign(element, {node: box.node})];
    }));
    fill(
        this.graph, [...this.boxes.values()],
        all.filter(box => !box.node && box.level < shown).map(thinCallsElement),
        !this.tree.root.size && make('p.note', {}, 'Nothing to show.'));
    this.graph.style.height = `${Math.max(shown, 3) * ROW_HEIGHT}px`;
    this.more.hidden = levels <= this.fold;
    fill(this.more, this.whole ? 'Show fewer levels' : `Show all ${plural(levels, 'level')}`);
    fill(this.key, this.colourKey());
    this.showCallers();
    this.highlight();
    this.placeCursor(this.cursor);
  }

  colourKey() {
    const entry = (kind, style, text) => make('span', {}, make(`i.box${kind}`, {style}), text);
    const present = new Set([...this.boxes.keys()].map(node => node.module));
    const strong = {'--change': '75%'};
    if (this.tree.compares) {
      return [
        entry('.more', strong, 'grew'), entry('.plain', {}, 'the same'),
        entry('.less', strong, 'shrank')
      ];
    }
    return [...this.hues]
        .filter(([module]) => present.has(module))
        .map(([module, hue]) => entry('', {'--hue': hue, '--shade': '4%'}, module));
  }

  showCallers() {
    const path = pathFromRoot(this.top);
    const crumb = node => button(shortName(node.name, 32), () => {
      this.update({top: node, cursor: node});
      this.graph.focus();
    }, {class: 'link name', title: node.name});
    const callers = path.slice(1, -1);
    const hint =
        this.inverted ? 'Sites, with their callers below' : 'Callers, with their calls below';
    fill(this.crumbs, path.length === 1 ? make('span.hint', {}, `${hint}. Click to zoom.`) : [
      crumb(path[0]), callers.length > CRUMBS && make('span', {}, '…'),
      callers.slice(-CRUMBS).map(crumb)
    ]);
  }

  share(value) {
    const whole = this.tree.root.value;
    return whole ? ` (${label(value / whole, 'ratio')})` : '';
  }

  highlight() {
    const wanted = wantedText(this.search);
    const {matches} = findNodes(this.tree, wanted);
    this.graph.classList.toggle('searching', wanted !== '');
    this.boxes.forEach((box, node) => box.classList.toggle('match', matches.has(node)));
    const trees = wanted && [false, true].map(inverted => this.currentTree(inverted));
    const result = wanted && searchResult(this.sections[this.chosen], trees, wanted);
    fill(this.found, result && result.total);
    fill(this.names, result && result.names);
  }

  describe(node) {
    const {unit, compares} = this.tree;
    const amount = make('strong', {title: exactLabel(node.value, unit)}, label(node.value, unit));
    const own = node.self && node.children.length && !this.inverted;
    const figures = compares ?
        [`${label(node.old, unit)} → `, amount, ' ', change(node.value - node.old, unit)] :
        [amount, this.share(node.value), own ? `, ${label(node.self, unit)} in itself` : null];
    const where = locationText(node);
    fill(
        this.about, make('span.name', {title: node.name}, shortName(node.name, 120)),
        make('span.figures', {}, figures), make('span.location', {title: where}, where));
  }
}
