// The heaviest parts of one row or bar, such as the callers of a site, with what is left of it.
import {cellContent} from './cells.js';
import {groupBy} from './data.js';
import {make} from './dom.js';
import {label} from './format.js';
import {shortName} from './names.js';

/** `parts` have an `item` and a `value`. `more` is the number of the others, if that is known. */
export function partsElement(title, parts, {itemUnit, unit, total, more = null}) {
  const rest = total - parts.reduce((sum, part) => sum + part.value, 0);
  const content = item => itemUnit === 'text' && item !== null ?
      make('span.name', {title: item}, shortName(item)) :
      cellContent(item, itemUnit);
  const entries = parts.map(
      ({item, value}) =>
          make('li', {}, make('span.amount', {}, cellContent(value, unit)), content(item)));
  const firstStack = entries.length > 0 && entries[0].querySelector('details');
  if (firstStack)
    firstStack.open = true;
  const others = more === null ? 'the rest' : `${label(more, 'count')} more`;
  return make(
      'div.breakdown', {}, make('h4', {}, title), make('ul', {}, entries),
      rest !== 0 && make('p.note', {}, `Not shown: ${others}, ${label(rest, unit)}.`));
}

/** The columns of a breakdown that say whose parts its rows are: all but the last four. */
export const keyColumns = ({columns}) => columns.slice(0, -4);

/**
 * From a section with the rows of the verb `breakdown`. Gives the element of some keys, or null.
 */
export function breakdownOf(section) {
  const {title, columns, rows} = section;
  const width = keyColumns(section).length;
  const byKey = groupBy(rows, row => JSON.stringify(row.slice(0, width)));
  return (...keys) => {
    const own = (byKey.get(JSON.stringify(keys)) || []).map(row => row.slice(width));
    if (!own.length)
      return null;
    const [, , total, items] = own[0];
    const parts = own.map(([item, value]) => ({item, value: Number(value)}));
    const [itemUnit, unit] = [columns[width].unit, columns[width + 1].unit];
    return partsElement(title, parts, {itemUnit, unit, total, more: items - own.length});
  };
}
