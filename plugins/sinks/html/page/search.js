// What a search finds in a flame graph. A tree lacks its lightest calls, so the answer also comes
// from the totals of every name, and is a range where those do not settle it.
import {change} from './cells.js';
import {make} from './dom.js';
import {exactLabel, label} from './format.js';
import {cutNamesNote, shortName} from './names.js';
import {sumOf} from './tree.js';

const LISTED_NAMES = 5;

const holds = (field, wanted) => (field || '').toLowerCase().includes(wanted);
const weightOf = (node, compares) => compares ? Math.abs(node.value - node.old) : node.value;

/**
 * The nodes that match; the outermost of them, whose values add up without overlap, heaviest or
 * most changed first; and the merged nodes that may hide more.
 */
export function findNodes({nodes, compares}, wanted) {
  const [matches, covered, outermost, unknown] = [new Set(), new Set(), [], []];
  for (const node of wanted ? nodes.slice(1) : []) {
    const matching = !node.merged && [
      node.name, shortName(node.name), node.file && `${node.file}:${node.line}`, node.module
    ].some(field => holds(field, wanted));
    if (matching)
      matches.add(node);
    if (matching || covered.has(node.parent))
      covered.add(node);
    if (!covered.has(node.parent) && (matching || node.merged))
      (matching ? outermost : unknown).push(node);
  }
  outermost.sort((a, b) => weightOf(b, compares) - weightOf(a, compares));
  return {matches, outermost, unknown};
}

/** The functions, files and modules that match, but for those inside another that does. */
function findNames({rows}, wanted) {
  return rows
      .filter(row => {
        const [own, ...around] = row.slice(0, 3).filter(name => name !== null);
        return (holds(own, wanted) || holds(shortName(own), wanted)) &&
            !around.some(name => holds(name, wanted));
      })
      .map(([name, file, module, value, self, old = 0, oldSelf = 0]) => {
        const own = {value: Number(self), old: Number(oldSelf)};
        return {name: name || file || module, value: Number(value), old: Number(old), own};
      });
}

/** The least and the most that the matches can weigh, on one side of a comparison. */
function boundsOf(key, {found, names, whole, byName}) {
  const drawn = Math.max(...found.map(each => sumOf(each.outermost, key)));
  const most = sumOf(found[0].outermost, key) + sumOf(found[0].unknown, key);
  if (byName && !names.length)
    return [drawn, drawn];
  if (!whole || !byName)
    return [drawn, Math.max(drawn, most)];
  if (names.length === 1)
    return [names[0][key], names[0][key]];
  // A stack may pass through several of the names, but ends in only one.
  const ending = sumOf(names.map(name => name.own), key);
  const least = names.reduce((high, name) => Math.max(high, name[key]), Math.max(drawn, ending));
  return [least, Math.max(least, Math.min(most, sumOf(names, key)))];
}

function rangeElement([least, most], unit) {
  const amount = value => make('span', {title: exactLabel(value, unit)}, label(value, unit));
  return least === most ? amount(least) :
      least === 0       ? ['up to ', amount(most)] :
                          [amount(least), ' to ', amount(most)];
}

function amountElements(evidence, {unit, compares, root}) {
  const [now, old] = ['value', 'old'].map(key => boundsOf(key, evidence));
  const exact = now[0] === now[1] && old[0] === old[1];
  if (!evidence.found.some(each => each.matches.size) && !now[1] && !old[1])
    return `No match${cutNamesNote() && '.'}${cutNamesNote()}`;
  const after = compares ? [' ', change(now[0] - old[0], unit)] :
      root.value         ? ` (${label(now[0] / root.value, 'ratio')})` :
                           null;
  return [
    'Matches: ', compares ? [rangeElement(old, unit), ' → '] : null, rangeElement(now, unit),
    exact ? after : ', partly in “(smaller)”'
  ];
}

function namesElements(names, {unit, compares}) {
  const listed = names.sort((a, b) => weightOf(b, compares) - weightOf(a, compares));
  const entries = listed.slice(0, LISTED_NAMES)
                      .map(
                          ({name, value, old}) => make(
                              'span', {}, make('span.name', {title: name}, shortName(name, 40)),
                              ' ', compares ? change(value - old, unit) : label(value, unit)));
  const more = listed.length - entries.length;
  return [entries, more > 0 && make('span', {}, `and ${label(more, 'count')} more`)];
}

/**
 * `trees` has the one from the top first. A `partial` section weighs only some of the rows that its
 * name totals do. Returns the content of the `total`, and of the list of `names`.
 */
export function searchResult(section, trees, wanted) {
  const found = trees.map(tree => findNodes(tree, wanted));
  const names = section.nameTotals ? findNames(section.nameTotals, wanted) : [];
  // The totals know no lines.
  const byName = Boolean(section.nameTotals) && !/[^:]:\d+$/.test(wanted);
  const whole = !section.partial;
  const listed = whole && (names.length > 1 || found[0].unknown.length > 0);
  return {
    total: amountElements({found, names, whole, byName}, trees[0]),
    names: listed ? namesElements(names, trees[0]) : null
  };
}
