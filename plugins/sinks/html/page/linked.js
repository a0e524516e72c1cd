// A group of tables whose rows belong to the rows of the first, such as slow frames with their
// passes and allocations. A row is chosen in that table, or on the group's chart.
import {breakdownOf} from './breakdown.js';
import {Chart} from './chart.js';
import {columnAt, groupBy} from './data.js';
import {card, fill, make, reveal} from './dom.js';
import {heading, label} from './format.js';
import {detailTable, Table} from './table.js';

/** How many columns name a row: the first, and the ids after it that all the tables share. */
function keyWidth(tables) {
  const shared = ({name, unit}, at) =>
      unit === 'id' && tables.every(table => columnAt(table, name) === at);
  return Math.max(1, tables[0].columns.findIndex((column, at) => at > 0 && !shared(column, at)));
}

function detailPart(section, width) {
  const keyOf = row => JSON.stringify(row.slice(0, width));
  const table = detailTable(section, width);
  const rows = groupBy(section.rows, keyOf);
  return {
    element: make('div.part', {}, make('h4', {}, section.title), table.element),
    show: owner => table.update({rows: rows.get(keyOf(owner)) || []}),
  };
}

/** Finds a bar's row. Where the first column alone is no key, the time tells rows apart. */
function rowFinder(main, width) {
  const rows = groupBy(main.rows, row => String(row[0]));
  const time = width > 1 ? columnAt(main, 'time') : -1;
  return bar => (rows.get(String(bar.link)) || []).find(row => time < 0 || row[time] === bar.time);
}

/** What a bar with no row opens: the first table's breakdowns, and its command for the rest. */
function barParts(main) {
  const parts = (main.breakdowns || []).map(breakdownOf);
  return ({link, time}) => {
    const found = parts.map(partOf => partOf(link)).filter(Boolean);
    const command = main.command.replace(`{${main.columns[0].name}}`, link);
    return [
      make('div.parts', {}, found.map(element => make('div.part', {}, element))),
      make(
          'p.note', {}, `It began at ${label(time, 'time')}. `,
          `Only the rows of “${main.title}” have all details here${command ? '; ask ' : '.'}`,
          make('code', {}, command))
    ];
  };
}

/** The chart's card, if there are series, and the tables'. */
export function linkedCards([main, ...others], series, context) {
  const width = keyWidth([main, ...others]);
  const rowOf = rowFinder(main, width);
  const parts = others.filter(table => table.total > 0).map(table => detailPart(table, width));
  const title = make('h3', {'aria-live': 'polite'});
  const [brief, partsOf] = [make('div.brief'), barParts(main)];
  const details = make('div.parts', {}, parts.map(part => part.element));
  const chosen = make('div.chosen', {}, title, brief, details);
  const [{name}] = main.columns;
  const naming = ids => ids.map((id, at) => {
    const column = main.columns[at];
    return `${heading(column.name)} ${label(id, column.unit)}`;
  });

  const pick = (row, bar = chart && chart.bars.find(each => rowOf(each) === row)) => {
    fill(
        title, naming(row ? row.slice(0, width) : [bar.link]).join(', '),
        bar ? `: ${label(bar.value, chart.model.unit)}` : null);
    details.hidden = !row;
    fill(brief, !row && partsOf(bar));
    if (row)
      parts.forEach(part => part.show(row));
    table.update({picked: row});
    if (chart)
      chart.showPicked(bar);
  };
  const onpick = bar => {
    pick(rowOf(bar), bar);
    reveal(chosen, chart.area, title);
  };
  const linkable = series.some(section => section.link && section.style === 'bars');
  const chart =
      series.length > 0 && new Chart(series, context, linkable ? {name, rowOf, onpick} : null);
  const table = new Table(main, {first: 5, onpick: pick});
  if (main.rows.length)
    pick(main.rows[0]);
  return [chart && chart.element, card(main.title, null, table.element, chosen)];
}
