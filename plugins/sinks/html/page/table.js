// Tables that sort and filter, and histograms, which are tables with bars.
import {breakdownOf, keyColumns} from './breakdown.js';
import {cellContent, cellText, isNumeric, searchedText} from './cells.js';
import {columnAt} from './data.js';
import {button, card, fill, make} from './dom.js';
import {heading, label, plural, signed, sourceLocation} from './format.js';
import {cutNamesNote, shortName, wantedText} from './names.js';

const FIRST_ROWS = 10;
const NAME_COLUMNS = ['site', 'function', 'in', 'symbol', 'type', 'holder', 'caller'];
const CODE_COLUMNS = [...NAME_COLUMNS, 'command', 'process'];

function withBar(content, share) {
  const width = `${Math.min(1, Math.max(0, share || 0)) * 100}%`;
  return make('span.barred', {}, content, make('span.bar', {}, make('i', {style: {width}})));
}

/** A field is a column as it shows: `value`, `text`, `searched` and `content` take a row. */
function plainField({name, unit}, at) {
  const numeric = isNumeric(unit);
  const field = {
    name,
    numeric,
    title: heading(name),
    classes: numeric                ? '.number' :
        CODE_COLUMNS.includes(name) ? '.wide.name' :
                                      `.${unit}`,
    text: row => cellText(row[at], unit),
    searched: row => searchedText(row[at], unit),
    value: row => row[at] === null ? null :
        numeric                    ? Number(row[at]) :
                                     field.text(row),
    content: row => cellContent(row[at], unit, name),
  };
  if (name === 'share' && unit === 'ratio')
    field.content = row => withBar(cellContent(row[at], unit), row[at]);
  if (NAME_COLUMNS.includes(name) && unit === 'text')
    field.content = row =>
        row[at] === null ? cellContent(null) : make('span', {title: row[at]}, shortName(row[at]));
  return field;
}

/** `file` and `line` show as one, and columns with nothing in them not at all. */
function fieldsOf(section) {
  const [file, line] = ['file', 'line'].map(name => columnAt(section, name));
  const fields = section.columns.map(plainField);
  const joined = file >= 0 && line >= 0 && section.columns[file].unit === 'text';
  if (joined) {
    const where = (row, whole) => sourceLocation({file: row[file], line: row[line]}, whole);
    fields[file].title = 'Source';
    fields[file].text = fields[file].searched = row => where(row, true);
    fields[file].content = row => make('span.location', {title: where(row, true)}, where(row));
  }
  const filled = at => at === 0 || section.rows.some(row => row[at] !== null);
  return fields.filter((field, at) => filled(at) && !(joined && at === line));
}

function compareRows(field, direction) {
  return (left, right) => {
    const [a, b] = [field.value(left), field.value(right)];
    if (a === null || b === null)
      return (a === null) - (b === null);
    return direction * (typeof a === 'number' ? a - b : a.localeCompare(b));
  };
}

/** The column whose sum says how much some rows hold: a change, else a size or a time, else any. */
function amountColumn({columns}) {
  const kinds = [
    ({name}) => name === 'delta', ({unit}) => unit === 'bytes' || unit === 'duration', () => true
  ];
  return kinds.map(is => columns.findIndex(column => column.amount && is(column)))
      .find(at => at >= 0);
}

/** "3 rows, 1.20 MiB". */
function rowsText(section, count, amount) {
  const column = section.columns[amountColumn(section)];
  const sum = column && (column.name === 'delta' ? signed : label)(amount, column.unit);
  return plural(count, 'row') + (column ? `, ${sum}` : '');
}

/** The rows that the page lacks: those that the sink left out, and those that the report did. */
function absentRows(section) {
  const {columns, rows, total, unheld, omitted} = section;
  const at = amountColumn(section);
  const ofReport = name => omitted && Number(omitted.rows[0][columnAt(omitted, name)]) || 0;
  return {
    count: total - rows.length + ofReport('rows'),
    amount: at === undefined ? 0 : (unheld ? unheld[at] : 0) + ofReport(columns[at].name)
  };
}

export class Table {
  /** With `onpick`, rows can be chosen; it gets the row. `open` gives what a row opens to. */
  constructor(section, {fields = fieldsOf(section), first = FIRST_ROWS, onpick, open} = {}) {
    Object.assign(this, {section, fields, first, onpick, open});
    this.rows = section.rows;
    this.sorted = null;
    this.direction = 1;
    this.wanted = '';
    this.whole = false;
    this.picked = undefined;

    this.heads = fields.map(
        field => make(
            field.numeric ? 'th.number' : 'th', {scope: 'col'},
            button(field.title, () => this.sortBy(field))));
    this.body = make('tbody');
    this.more = button('', () => this.update({whole: !this.whole}), {class: 'link'});
    this.note = make('span.note');
    this.table = make(
        'table', {'aria-label': section.title}, make('thead', {}, make('tr', {}, this.heads)),
        this.body);
    this.element = make(
        'div.table', {}, make('div.scrolls', {}, this.table),
        make('div.table-foot', {}, this.more, this.note));
    this.table.tHead.hidden = fields.length === 1 && fields[0].title === section.title;
    this.update({});
  }

  sortBy(field) {
    const direction = this.sorted === field ? -this.direction : field.numeric ? -1 : 1;
    this.heads.forEach(head => head.removeAttribute('aria-sort'));
    this.heads[this.fields.indexOf(field)].setAttribute(
        'aria-sort', direction > 0 ? 'ascending' : 'descending');
    this.update({sorted: field, direction});
  }

  update(changes) {
    Object.assign(this, changes);
    const matches = row =>
        this.fields.some(f => f.searched(row).toLowerCase().includes(this.wanted));
    const rows = this.wanted ? this.rows.filter(matches) : this.rows.slice();
    if (this.sorted)
      rows.sort(compareRows(this.sorted, this.direction));
    const shown =
        this.whole ? rows : rows.filter((row, at) => at < this.first || row === this.picked);
    fill(this.body, shown.map(row => this.rowElement(row)));
    this.table.hidden = !rows.length;
    this.more.hidden = rows.length <= this.first;
    fill(this.more, this.whole ? 'Show fewer' : `Show all ${plural(rows.length, 'row')}`);
    fill(this.note, this.wanted ? this.matchNote(rows) : this.cutNote(rows, new Set(shown)));
  }

  sumOf(rows) {
    const at = amountColumn(this.section);
    return at === undefined ? 0 : rows.reduce((sum, row) => sum + Number(row[at]), 0);
  }

  cutNote(rows, shown) {
    const {section} = this;
    const absent = absentRows(section);
    const folded = rows.filter(row => !shown.has(row));
    const held = section.rows.length;
    // The rows that belong to one row of another table are no share of what the page lacks.
    const lacked = this.rows === section.rows ? absent : {count: 0, amount: 0};
    const [count, amount] = [folded.length + lacked.count, this.sumOf(folded) + lacked.amount];
    return [
      !rows.length && 'None. ', count > 0 && `Not shown: ${rowsText(section, count, amount)}. `,
      absent.count > 0 &&
          `This page holds the first ${label(held, 'count')} of ${
              plural(held + absent.count, 'row')}.`
    ];
  }

  matchNote(rows) {
    const {section} = this;
    const {count, amount} = absentRows(section);
    const hides = Boolean(section.merged) && !rows.includes(section.merged);
    const found = rows.length ? `Matches: ${rowsText(section, rows.length, this.sumOf(rows))}.` :
        count || hides ? 'No row on this page matches.' :
                         'No row matches.';
    const unseen = ` Not searched, since the page lacks them: ${rowsText(section, count, amount)}.`;
    const inMerged = hides &&
        ` More may be among the ${
                         label(section.merged[0], section.columns[0].unit)} of “(smaller)”.`;
    return [found, count > 0 && unseen, inMerged, !rows.length && cutNamesNote()];
  }

  openableRow(row, cells) {
    const toggle = button('', null, {'class': 'link opener', 'aria-label': 'Callers'});
    const element = make('tr.openable', {}, cells);
    let opened = null;
    toggle.setAttribute('aria-expanded', false);
    cells[0].prepend(toggle);
    element.addEventListener('click', () => {
      if (opened)
        opened.remove();
      opened = opened ?
          null :
          make('tr.opened', {}, make('td', {colspan: cells.length + 1}, this.open(row)));
      toggle.setAttribute('aria-expanded', Boolean(opened));
      if (opened)
        element.after(opened);
    });
    return element;
  }

  rowElement(row) {
    const cells = this.fields.map(field => make(`td${field.classes}`, {}, field.content(row)));
    if (!this.onpick)
      return this.open ? this.openableRow(row, cells) : make('tr', {}, cells);
    const pressed = {'aria-pressed': row === this.picked, 'class': 'link'};
    fill(cells[0], button(this.fields[0].text(row), null, pressed));
    const onclick = () => {
      this.onpick(row);
      this.body.querySelector('[aria-pressed=true]').focus();
    };
    return make(row === this.picked ? 'tr.pickable.picked' : 'tr.pickable', {onclick}, cells);
  }
}

/** A table for rows that belong to one row of another, without the columns that say which. */
export function detailTable(section, keyWidth) {
  const keys = section.columns.slice(0, keyWidth).map(column => column.name);
  return new Table(section, {fields: fieldsOf(section).filter(({name}) => !keys.includes(name))});
}

/** What the breakdowns of a section say about one of its rows. */
function openerOf(section) {
  const texts = section.columns.filter(({unit}) => unit === 'text');
  const parts = (section.breakdowns || []).map(part => {
    const places = keyColumns(part).map(({name}, rank) => {
      const at = columnAt(section, name);
      return at >= 0 ? at : section.columns.indexOf(texts[rank]);
    });
    const partOf = breakdownOf(part);
    const absent = part.rows.length < part.total ? 'this page has no room for them' : 'none';
    return row => partOf(...places.map(at => row[at])) ||
        make('p.note', {}, `${part.title}: ${absent}.`);
  });
  return parts.length > 0 && (row => parts.map(part => part(row)));
}

export function tableCard(section, open = openerOf(section)) {
  const table = new Table(section, {open});
  const filter = make('input', {
    'type': 'search',
    'placeholder': 'Filter',
    'aria-label': `Filter ${section.title}`,
    'oninput': () => table.update({wanted: wantedText(filter)})
  });
  return card(section.title, section.rows.length > FIRST_ROWS && filter, table.element);
}

export function histogramCard(section) {
  const fields = fieldsOf(section);
  const count = fields.find(field => field.name === 'count');
  if (count) {
    const max = section.rows.reduce((high, row) => Math.max(high, count.value(row)), 0);
    const content = row => withBar(null, count.value(row) / max);
    fields.push({...count, title: 'Distribution', numeric: false, classes: '.spread', content});
  }
  return card(section.title, null, new Table(section, {fields, first: 64}).element);
}
