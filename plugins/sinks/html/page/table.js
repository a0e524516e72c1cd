// Tables that sort and filter, and histograms, which are tables with bars.
import {cellContent, cellText, isNumeric} from './cells.js';
import {columnAt} from './data.js';
import {button, card, fill, make} from './dom.js';
import {heading, label, plural, sourceLocation} from './format.js';

const FIRST_ROWS = 10;
const CODE_COLUMNS = ['site', 'function', 'symbol', 'type', 'command', 'process'];

function withBar(content, share) {
  const width = `${Math.min(1, Math.max(0, share || 0)) * 100}%`;
  return make('span.barred', {}, content, make('span.bar', {}, make('i', {style: {width}})));
}

/** A field is a column as it shows: `value`, `text` and `content` take a row. */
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
    value: row => row[at] === null ? null :
        numeric                    ? Number(row[at]) :
                                     field.text(row),
    content: row => cellContent(row[at], unit, name),
  };
  if (name === 'share' && unit === 'ratio')
    field.content = row => withBar(cellContent(row[at], unit), row[at]);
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
    fields[file].text = row => where(row, true);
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
    return direction * (field.numeric ? a - b : a.localeCompare(b));
  };
}

export class Table {
  /** With `onpick`, rows can be chosen; it gets the row. */
  constructor(section, {fields = fieldsOf(section), first = FIRST_ROWS, onpick = null} = {}) {
    Object.assign(this, {section, fields, first, onpick});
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
    const matches = row => this.fields.some(f => f.text(row).toLowerCase().includes(this.wanted));
    const rows = this.wanted ? this.rows.filter(matches) : this.rows.slice();
    if (this.sorted)
      rows.sort(compareRows(this.sorted, this.direction));
    const shown =
        this.whole ? rows : rows.filter((row, at) => at < this.first || row === this.picked);
    fill(this.body, shown.map(row => this.rowElement(row)));
    this.table.hidden = !rows.length;
    this.more.hidden = rows.length <= this.first;
    fill(this.more, this.whole ? 'Show fewer' : `Show all ${plural(rows.length, 'row')}`);
    fill(this.note, rows.length ? null : this.wanted ? 'No row matches. ' : 'None. ', this.cut());
  }

  cut() {
    const {rows, total} = this.section;
    if (rows.length === total)
      return null;
    return `This page holds the first ${label(rows.length, 'count')} of ${plural(total, 'row')}.`;
  }

  rowElement(row) {
    const cells = this.fields.map(field => make(`td${field.classes}`, {}, field.content(row)));
    if (!this.onpick)
      return make('tr', {}, cells);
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

export function tableCard(section) {
  const table = new Table(section);
  const filter = make('input', {
    'type': 'search',
    'placeholder': 'Filter',
    'aria-label': `Filter ${section.title}`,
    'oninput': () => table.update({wanted: filter.value.toLowerCase()})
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
