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

/** From a section with the rows of the verb `breakdown`. Gives a key's element, or null. */
export function breakdownOf({title, columns, rows}) {
  const byKey = groupBy(rows, row => row[0]);
  return key => {
    if (!byKey.has(key))
      return null;
    const own = byKey.get(key);
    const [, , , total, items] = own[0];
    const parts = own.map(([, item, value]) => ({item, value: Number(value)}));
    const [itemUnit, unit] = [columns[1].unit, columns[2].unit];
    return partsElement(title, parts, {itemUnit, unit, total, more: items - own.length});
  };
}
