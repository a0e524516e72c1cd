// What a click or a drag on a chart shows below it: the flame graph and the sites of that moment or
// that stretch, from the report's flames over time.
import {partsElement} from './breakdown.js';
import {groupBy} from './data.js';
import {button, fill, make, reveal} from './dom.js';
import {Flame} from './flame.js';
import {exactLabel, fineLabel, label, plural} from './format.js';
import {tableCard} from './table.js';
import {MERGED} from './tree.js';

const LISTED_STACKS = 8;

/** Of the moments from `low` to `high`, the one at which the chart is highest; else the nearest. */
function momentNear(history, time, [low, high]) {
  const {times} = history;
  const distance = step => Math.abs(times[step] - time);
  const steps = times.map((_, step) => step).sort((a, b) => distance(a) - distance(b));
  const close = steps.filter(step => low <= times[step] && times[step] <= high);
  const heights = history.heights();
  const higher = (best, step) => heights[step] > heights[best] ? step : best;
  return close.length ? close.reduce(higher) : steps[0];
}

function commandOf(template, times) {
  return (template || '').replace(/\{(at|from|to)\}/g, (_, name) => `${times[name]}ns`);
}

/** A view has a `title`, a `sentence`, a `command`, its `span` of time, `trees` and their `key`. */
function momentViews(history, step) {
  const at = history.times[step];
  const {title, command} = history.section;
  return [{
    history,
    title: `${title}: live`,
    sentence: `Live at ${fineLabel(at, 'time', at / 1e4)}`,
    command: commandOf(command.split('\n')[1], {at}),
    span: [at, at],
    trees: history.weigh((first, ended) => first <= step && step < ended),
    key: 'value'
  }];
}

function stretchViews(history, low, high) {
  const [from, to] = [history.startOf(low), history.times[high]];
  const [since, until] = [from, to].map(time => fineLabel(time, 'time', (to - from) / 100 || 1));
  const {title, command} = history.section;
  const began = (first, ended, carried) => !carried && low <= first && first <= high;
  const view = {
    history,
    title,
    sentence: `${history.blocks ? 'Allocated' : title} from ${since} to ${until}`,
    command: commandOf(command.split('\n')[0], {from, to}),
    span: [from, to],
    trees: history.weigh(began),
    key: 'value'
  };
  if (!history.blocks)
    return [view];
  return [
    {...view, title: `${title}: allocated`},
    history.unit !== 'count' && {...view, title: 'Allocations', key: 'count'}, {
      ...view,
      title: 'Stayed',
      sentence: `${view.sentence}, and still live then`,
      trees: history.weigh((first, ended, carried) => began(first, ended, carried) && ended > high)
    }
  ].filter(Boolean);
}

/** Innermost first. One that goes on in calls that were merged ends in their name. */
function stackOf(nodes, at, goesOn) {
  const stack = goesOn ? [{name: `${MERGED}: outer callers are not kept apart`}] : [];
  for (; at > 0; at = nodes[at].parent)
    stack.unshift(nodes[at]);
  return stack;
}

function callersOf(nodes, name, key, unit) {
  const [inSite, ends] = [[false], []];
  nodes.forEach((node, at) => {
    inSite[at] = at > 0 && (node.parent ? inSite[node.parent] : node.name === name);
    for (const part of inSite[at] ? ['own', 'smaller'] : [])
      ends.push({at, value: node[part][key], goesOn: part === 'smaller'});
  });
  const parts = ends.filter(end => end.value)
                    .sort((a, b) => b.value - a.value)
                    .slice(0, LISTED_STACKS)
                    .map(({at, value, goesOn}) => ({item: stackOf(nodes, at, goesOn), value}));
  const total = ends.reduce((sum, end) => sum + end.value, 0);
  return partsElement('Callers', parts, {itemUnit: 'stack', unit, total});
}

/** A site that has several lines shows its heaviest. */
function siteRows(nodes, key) {
  const roots = nodes.filter((node, at) => at > 0 && !node.parent && node.total.count);
  if (nodes[0].smaller.count)
    roots.push({name: MERGED, file: null, line: null, module: null, total: nodes[0].smaller});
  const rows = [...groupBy(roots, node => node.name).values()].map(lines => {
    const sum = amount => lines.reduce((all, {total}) => all + total[amount], 0);
    const {name, file, line, module} =
        lines.reduce((best, each) => each.total[key] > best.total[key] ? each : best);
    return [sum('value'), sum(key) / nodes[0].total[key], sum('count'), name, file, line, module];
  });
  return rows.sort((a, b) => b[1] - a[1]);
}

function sitesCard({history, trees: [, nodes], key, sentence}) {
  const {unit} = history;
  const root = history.section.style === 'functions' ? 'function' : 'site';
  const columns = [
    {name: unit, unit, amount: true}, {name: 'share', unit: 'ratio'},
    {name: 'count', unit: 'count', amount: true}, {name: root, unit: 'text'},
    {name: 'file', unit: 'text'}, {name: 'line', unit: 'id'}, {name: 'module', unit: 'text'}
  ];
  const rows = siteRows(nodes, key);
  const open = row => callersOf(nodes, row[3], key, key === 'count' ? key : unit);
  const merged = rows.find(row => row[3] === MERGED);
  const title = `${sentence}, by ${root}`;
  return tableCard({title, columns, rows, total: rows.length, merged}, open);
}

export class Selection {
  /** `onspan` gets the times that are shown, or null. */
  constructor(histories, onspan) {
    Object.assign(this, {histories, onspan});
    this.flame = null;
    this.head = make('div.selection-head', {'aria-live': 'polite'});
    this.sites = make('div');
    this.element = make('div.selection', {hidden: ''});
  }

  /** What has no lifetime shows the step around the moment. */
  showMoment(time, around) {
    this.show(this.histories.flatMap(history => {
      const step = history.stepAt(time);
      return history.blocks ? momentViews(history, momentNear(history, time, around)) :
                              stretchViews(history, step, step);
    }));
  }

  /** It grows to whole steps. */
  showStretch([low, high]) {
    this.show(this.histories.flatMap(
        history => stretchViews(history, history.stepAt(low), history.stepAt(high))));
  }

  show(views) {
    this.views = views;
    const sections = views.map(({history, title, trees, key}) => history.flame(title, trees, key));
    const opens = this.element.hidden;
    this.element.hidden = false;
    if (this.flame) {
      this.flame.replace(sections);
    } else {
      // The first is what the chart shows, even where that is nothing.
      const onchoose = chosen => this.describe(this.views[chosen]);
      this.flame = new Flame(sections, {onchoose, chosen: 0});
      fill(this.element, this.head, this.flame.element, this.sites);
    }
    this.describe(views[this.flame.chosen]);
    // The chart stays in view, and later choices leave it under the pointer.
    const room = opens ? [this.sites, this.element.previousElementSibling] : [];
    reveal(...room, this.head);
  }

  describe(view) {
    const {history: {unit, blocks}, trees: [[{total}]], sentence, command, span} = view;
    fill(
        this.head,
        make(
            'h3', {}, `${sentence}: `,
            make('span', {title: exactLabel(total.value, unit)}, label(total.value, unit)),
            blocks && unit !== 'count' && ` in ${plural(total.count, 'block')}`),
        button('Close', () => this.close()), make('code', {}, command));
    fill(this.sites, sitesCard(view));
    this.onspan(span);
  }

  close() {
    this.element.hidden = true;
    this.onspan(null);
  }
}
