// Reads what data.c and series.c wrote, putting names and frames in place of their indices.
import {heading} from './format.js';
import {readNames} from './names.js';

function expandRows(section, names, frames) {
  section.columns.forEach(({unit}, at) => {
    const expand = {text: index => names[index], stack: list => list.map(i => frames[i])}[unit];
    for (const row of expand ? section.rows : [])
      row[at] = row[at] === null ? null : expand(row[at]);
  });
}

function expandSection(section, names, frames) {
  // A section with no title of its own has its key, less the prefix of an included report.
  if (section.key.endsWith(section.title))
    section.title = heading(section.title || section.key || 'result');
  for (const part of [section, section.inverted, section.nameTotals]) {
    if (part && part.rows)
      expandRows(part, names, frames);
  }
  if (section.points) {
    section.points =
        section.points.map(([time, value, name, link]) => ({time, value, name: names[name], link}));
  }
}

export function readData() {
  const data = JSON.parse(document.getElementById('data').textContent);
  const names = readNames(data);
  const frames = data.frames.map(([name, file, line, module, inlined, wrapper]) => {
    return {name: names[name], file: names[file], line, module: names[module], inlined, wrapper};
  });
  for (const report of data.reports)
    report.sections.forEach(section => expandSection(section, names, frames));
  return data;
}

export function columnAt(section, name) {
  return section.columns.findIndex(column => column.name === name);
}

/** A Map of lists, in the order first seen. */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key))
      groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
