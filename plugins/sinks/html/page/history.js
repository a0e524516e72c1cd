// A flame over time: two call trees, and cells that say what each node weighs, by the step in which
// that began and the one in which it ended. Step k ends at moment k. cells.c wrote them.
import {columnAt} from './data.js';
import {MERGED} from './tree.js';

const [PLACE, FIRST, ENDED, COUNT, VALUE, CELL_SIZE] = [0, 1, 2, 3, 4, 5];
const [SMALLER, CARRIED, INVERTED, PLACES] = [1, 2, 4, 8];
const CHARTED_NAMES = 8;

function decodeCells(text) {
  const numbers = [];
  for (let at = 0, bits = 0, scale = 1; at < text.length; at++) {
    const digit = (text[at] === '!' ? 92 : text.charCodeAt(at)) - 63;
    bits += digit % 32 * scale;
    scale *= 32;
    if (digit < 32) {
      numbers.push(bits % 2 ? -(bits + 1) / 2 : bits / 2);
      bits = 0;
      scale = 1;
    }
  }
  for (let at = 0; at < numbers.length; at += CELL_SIZE) {
    numbers[at + PLACE] += at ? numbers[at - CELL_SIZE + PLACE] : 0;
    numbers[at + FIRST] += at ? numbers[at - CELL_SIZE + FIRST] : 0;
    numbers[at + ENDED] += numbers[at + FIRST];
  }
  return numbers;
}

/** Nodes, the root first, whose `own`, `smaller` and `total` are each a count and a value. */
function emptyNodes({rows}) {
  const amounts = () => ({count: 0, value: 0});
  return [[0, 'all'], ...rows].map(([parent, name, file, line, module]) => {
    return {parent, name, file, line, module, own: amounts(), smaller: amounts(), total: amounts()};
  });
}

function sumUp(nodes) {
  for (let at = nodes.length - 1; at >= 0; at--) {
    const {parent, own, smaller, total} = nodes[at];
    for (const key of ['count', 'value']) {
      total[key] += own[key] + smaller[key];
      nodes[parent].total[key] += at > 0 ? total[key] : 0;
    }
  }
  return nodes;
}

/**
 * The rows of a flame section. The lines of a function become one row, which shows the heaviest.
 */
function flameRows(nodes, key) {
  const [PARENT, TOTAL, SELF] = [0, 5, 6];
  const [rows, byName, rowOf] = [[], new Map(), [0]];
  const add = (parent, {name, file, line, module}, total, self) => {
    const id = `${parent} ${name}`;
    if (!byName.has(id))
      byName.set(id, {number: rows.push([parent, name, null, null, null, 0, 0]), heaviest: 0});
    const known = byName.get(id);
    const row = rows[known.number - 1];
    if (Math.abs(total) > known.heaviest) {
      known.heaviest = Math.abs(total);
      row.splice(PARENT + 2, 3, file, line, module);
    }
    row[TOTAL] += total;
    row[SELF] += self;
    return known.number;
  };
  nodes.forEach((node, at) => {
    if (at > 0 && node.total.count)
      rowOf[at] = add(rowOf[node.parent], node, node.total[key], node.own[key]);
    if (node.smaller[key])
      add(rowOf[at], {name: MERGED, file: null, line: null, module: null}, node.smaller[key],
          node.smaller[key]);
  });
  return rows;
}

export class History {
  constructor(section) {
    this.section = section;
    this.times = section.moments.rows.map(([time]) => time);
    this.unit = section.columns[columnAt(section, 'value')].unit;
    this.blocks = section.style === 'blocks';
    this.decoded = null;
  }

  get cells() {
    this.decoded = this.decoded || decodeCells(this.section.cells);
    return this.decoded;
  }

  /** The step that a time lies in, or else the last. */
  stepAt(time) {
    const step = this.times.findIndex(moment => moment >= time);
    return step < 0 ? this.times.length - 1 : step;
  }

  startOf(step) {
    return step > 0 ? this.times[step - 1] + 1 : 0;
  }

  /** The weight that is live at each moment. */
  heights() {
    const {cells} = this;
    const changes = [...this.times, 0].map(() => 0);
    for (let at = 0; at < cells.length; at += CELL_SIZE) {
      const value = cells[at + PLACE] & INVERTED ? 0 : cells[at + VALUE];
      changes[cells[at + FIRST]] += value;
      changes[cells[at + ENDED]] -= value;
    }
    let live = 0;
    return changes.map(change => live += change);
  }

  /** Both trees, of the cells that `accepts(first, ended, carried)`. */
  weigh(accepts) {
    const {cells, section} = this;
    const trees = [section, section.inverted].map(emptyNodes);
    for (let at = 0; at < cells.length; at += CELL_SIZE) {
      const place = cells[at + PLACE];
      if (!accepts(cells[at + FIRST], cells[at + ENDED], place & CARRIED))
        continue;
      const node = trees[place & INVERTED ? 1 : 0][Math.floor(place / PLACES)];
      const sums = place & SMALLER ? node.smaller : node.own;
      sums.count += cells[at + COUNT];
      sums.value += cells[at + VALUE];
    }
    return trees.map(sumUp);
  }

  /** A flame section of trees from `weigh`, by their "value" or their "count". */
  flame(title, [topDown, inverted], key) {
    const unit = key === 'count' ? 'count' : this.unit;
    const columns =
        this.section.columns.map(column => column.name === 'value' ? {...column, unit} : column);
    const {nameTotals} = this.section;
    return {
      title,
      columns,
      nameTotals,
      partial: true,
      rows: flameRows(topDown, key),
      inverted: {columns, rows: flameRows(inverted, key)}
    };
  }

  /** A series section with the weight of each step, by the heaviest roots of the inverted tree. */
  series() {
    const {cells, section, times, unit} = this;
    const roots = ['other'];
    section.inverted.rows.forEach(([parent, name]) => roots.push(parent ? roots[parent] : name));
    const byName = new Map();
    for (let at = 0; at < cells.length; at += CELL_SIZE) {
      if (!(cells[at + PLACE] & INVERTED) || cells[at + FIRST] >= times.length)
        continue;
      const name = roots[Math.floor(cells[at + PLACE] / PLACES)];
      if (!byName.has(name))
        byName.set(name, {name, total: 0, values: times.map(() => 0)});
      byName.get(name).total += cells[at + VALUE];
      byName.get(name).values[cells[at + FIRST]] += cells[at + VALUE];
    }
    const lines = [...byName.values()].sort((a, b) => b.total - a.total);
    const points = lines.flatMap(({name, values}, rank) => values.map((value, step) => {
      const time = this.startOf(step);
      return {time, value, name: rank < CHARTED_NAMES ? name : 'other', link: null};
    }));
    const title = `${section.title}, in each of ${times.length} steps`;
    return {kind: 'series', style: 'stack', title, unit, points, step: 0, hidden: 0};
  }
}
