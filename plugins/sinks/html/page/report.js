// Lays out one report's sections, in their order, by kind and group.
import {cellContent} from './cells.js';
import {Chart} from './chart.js';
import {groupBy} from './data.js';
import {card, make} from './dom.js';
import {Flame} from './flame.js';
import {heading, label} from './format.js';
import {History} from './history.js';
import {linkedCards} from './linked.js';
import {histogramCard, tableCard} from './table.js';

function valueEntries(sections) {
  return sections.map(({key, title, columns, rows}) => {
    const value = rows.length ? rows[0][0] : null;
    const {unit} = columns[0];
    const content =
        value === null ? make('span.faint', {}, label(null)) : cellContent(value, unit, key);
    return make(`div.${unit}`, {}, make('dt', {}, title), make('dd', {}, content));
  });
}

function checkElement({ok, text}) {
  return make(
      ok ? 'p.check.passed' : 'p.check.failed', {}, make('strong', {}, ok ? 'Passed' : 'Failed'),
      ' ', text);
}

/** Marks with no series to lie on. */
function marksCard({title, points, total}) {
  const columns = [{name: 'time', unit: 'time'}, {name: 'name', unit: 'text'}];
  return tableCard({title, columns, total, rows: points.map(({time, name}) => [time, name])});
}

function emptyCard({title}) {
  return card(title, null, make('p.note', {}, 'Nothing to show.'));
}

/** Series of one unit share a chart, and marks lie on each. */
function chartsOf(series) {
  const marks = series.filter(section => section.style === 'marks');
  const drawn = series.filter(section => section.style !== 'marks' && section.points.length);
  return [...groupBy(drawn, section => section.unit).values()].map(same => [...same, ...marks]);
}

/** A chart opens the flames over time of its own group first. */
function chartContext(sections, {duration, histories}) {
  const isOwn = ({section}) =>
      sections.includes(section) || section.group && section.group === sections[0].group;
  return {
    duration,
    histories: [...histories.filter(isOwn), ...histories.filter(each => !isOwn(each))]
  };
}

function groupCards(all, page) {
  const context = chartContext(all, page);
  const sections = all.filter(section => !section.moments);
  // A flame over time whose group has no chart gets one.
  if (!sections.some(section => section.kind === 'series'))
    sections.push(
        ...page.histories.filter(each => all.includes(each.section)).map(each => each.series()));
  const ofKind = kind => sections.filter(section => section.kind === kind);
  const [series, flames, tables] = ['series', 'flame', 'table'].map(ofKind);
  const charts = chartsOf(series);
  const sharesKey = table =>
      table.columns.length > 1 && table.columns[0].name === tables[0].columns[0].name;
  const linked = tables.length + charts.length > 1 ? tables.filter(sharesKey) : [];
  const unchartable = section =>
      section.style === 'marks' ? marksCard(section) : emptyCard(section);
  return [
    linked.length ? linkedCards(linked, charts.shift() || [], context) : null,
    charts.map(chart => new Chart(chart, context).element),
    chartsOf(series).length ? null : series.map(unchartable),
    flames.length ? new Flame(flames).element : null,
    tables.filter(table => !linked.includes(table)).map(table => tableCard(table)),
    ofKind('histogram').map(histogramCard),
  ];
}

/** Sections that show together, where the first of them stands: a group, or all the values. */
function blocksOf(sections) {
  const firstValue = sections.find(section => section.kind === 'value');
  const blockOf = section => section.kind === 'value' ?
      firstValue :
      section.text === undefined && section.group || section;
  return [...groupBy(sections, blockOf).values()];
}

/** The first text is the answer. One that stands between other sections introduces the next. */
function textTag(block, blocks) {
  const isText = ([first]) => first.kind === 'text';
  const at = blocks.indexOf(block);
  if (block === blocks.find(isText))
    return 'p.answer';
  return !isText(blocks[at - 1]) && !blocks.slice(at).every(isText) ? 'p.remark.lead' : 'p.remark';
}

function blockElements(block, blocks, page) {
  const [first] = block;
  if (first.kind === 'text')
    return make(textTag(block, blocks), {}, first.text);
  if (first.kind === 'check')
    return checkElement(first);
  return first.kind === 'value' ? make('dl.tiles', {}, valueEntries(block)) :
                                  groupCards(block, page);
}

/** Moves each breakdown to the section whose rows it belongs to. */
function attachBreakdowns(sections) {
  for (const section of sections.filter(each => each.kind === 'table'))
    section.breakdowns = sections.filter(each => each.of && each.of === section.key);
  return sections.filter(section => !section.of);
}

export function reportElement({name, summary, sections: all}, duration) {
  const sections = attachBreakdowns(all);
  const histories =
      sections.filter(section => section.moments).map(section => new History(section));
  const isMinor = section => section.detail && section.kind === 'value';
  // A table that is marked as a detail and has no rows says nothing.
  const isEmpty = section => section.detail && !section.group && section.total === 0;
  // An included report may repeat a figure.
  const minor =
      [...groupBy(sections.filter(isMinor), ({title, rows}) => `${title} ${rows}`).values()].map(
          ([first]) => first);
  const blocks = blocksOf(sections.filter(section => !isMinor(section) && !isEmpty(section)));
  return make(
      'article', {}, make('h1', {}, heading(name), make('span', {}, summary)),
      blocks.map(block => blockElements(block, blocks, {duration, histories})),
      minor.length > 0 && card('All figures', null, make('dl.list', {}, valueEntries(minor))));
}
