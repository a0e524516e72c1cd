// A group of tables whose rows belong to the rows of the first, such as slow frames with their
// passes and allocations. A row is chosen in that table, or on the group's chart.
import {Chart} from './chart.js';
import {groupBy} from './data.js';
import {card, fill, make} from './dom.js';
import {heading, label} from './format.js';
import {subordinateTable, Table} from './table.js';

function detailPart(section) {
  const table = subordinateTable(section);
  const rows = groupBy(section.rows, row => String(row[0]));
  return {
    element: make('div.part', {}, make('h4', {}, section.title), table.element),
    show: key => table.update({rows: rows.get(String(key)) || []}),
  };
}

/** The chart's card, if there are series, and the tables'. */
export function linkedCards([main, ...others], series, duration) {
  const keys = new Set(main.rows.map(row => String(row[0])));
  const parts = others.map(detailPart);
  const title = make('h3', {'aria-live': 'polite'});
  const absent = make('p.note');
  const details = make('div.parts', {}, parts.map(part => part.element));
  const {name, unit} = main.columns[0];

  const pick = (key, about = null) => {
    const known = keys.has(String(key));
    fill(title, `${heading(name)} ${label(key, unit)}`, about && `: ${about}`);
    fill(absent, known ? null : `Only the rows of “${main.title}” have details on this page.`);
    details.hidden = !known;
    parts.forEach(part => part.show(key));
    table.update({picked: key});
    if (chart) chart.showPicked(key);
  };
  const onpick = bar => {
    pick(bar.link, label(bar.value, chart.model.unit));
    chosen.scrollIntoView({block: 'nearest'});
  };
  const linkable = series.some(section => section.link && section.style === 'bars');
  const chart =
      series.length ? new Chart(series, duration, linkable ? {keys, onpick} : null) : null;
  const table = new Table(main, {first: 5, onpick: pick});
  const chosen = make('div.chosen', {}, title, absent, details);
  if (main.rows.length)
    pick(main.rows[0][0]);
  else
    details.hidden = true;
  return [chart && chart.element, card(main.title, null, table.element, chosen)];
}
