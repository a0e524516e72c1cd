// Series sections of one chart, as lines over one list of times.
import {groupBy} from './data.js';
import {label, plural} from './format.js';

const COLOURS = 12;
const FLATTENING = 4;

/** A line keeps its value until its next point; a bar has one only at its own time. */
function valuesAt(times, points, style) {
  const byTime = new Map();
  for (const {time, value} of points) {
    const earlier = byTime.has(time) ? byTime.get(time) : style === 'stack' ? 0 : -Infinity;
    byTime.set(time, style === 'stack' ? earlier + value : Math.max(earlier, value));
  }
  let current = null;
  return times.map(time => {
    current = byTime.has(time) ? byTime.get(time) : style === 'bars' ? null : current;
    return current;
  });
}

function linesOf(section, times) {
  const style = ['stack', 'bars'].includes(section.style) ? section.style : 'line';
  const moments = new Set(style === 'stack' ? section.points.map(point => point.time) : []);
  // A part of a stack is empty at a moment that has no row for it.
  const zeros = [...moments].map(time => ({time, value: 0}));
  return [...groupBy(section.points, point => point.name)].map(([name, points]) => {
    const values = valuesAt(times, zeros.concat(points), style);
    return {name: name || section.title, named: name !== '', style, points, values, shown: true};
  });
}

function chooseColours(lines) {
  const filled = lines.some(line => line.style !== 'line');
  let [next, overlays] = [0, 0];
  for (const line of lines) {
    if (filled && line.style === 'line' && overlays++ < 2)
      line.colour = overlays === 1 ? '--text' : '--grew';
    else
      line.colour = line.name === 'other' ? '--other' : `--series-${next++ % COLOURS}`;
  }
}

/** A line far above a stack would flatten it, so it starts hidden. Returns a note for each. */
function hideTallLines(lines, times) {
  const highest = values => values.reduce((high, value) => Math.max(high, value), 0);
  const stacked = lines.some(line => line.style === 'stack');
  const height = stacked ? highest(times.map((time, at) => totalAt({lines}, at))) : 0;
  const tall = lines.filter(
      ({style, values}) => style === 'line' && height > 0 && highest(values) > FLATTENING * height);
  tall.forEach(line => line.shown = false);
  return tall.map(({name}) => `${name} lies far above the rest; click its name to draw it. `);
}

function thinningNotes({title, style, points, total, step, hidden}) {
  const kept = style === 'marks' ? 'the first' : 'the highest';
  const rest = style === 'stack' ? 'are part of “other”' : 'are not drawn';
  return [
    step > 0 &&
        `${title}: ${label(points.length, 'count')} of ${plural(total, 'point')}, ` +
            `${kept} in each ${label(step, 'duration')}. `,
    hidden > 0 && `${title}: ${plural(hidden, 'smaller name')} ${rest}. `
  ];
}

/** The chart spans `duration` at least, if its points lie within that. */
export function chartModel(sections, duration) {
  const drawn = sections.filter(section => section.style !== 'marks');
  const all = sections.flatMap(section => section.points);
  const times = [...new Set(all.map(point => point.time))].sort((a, b) => a - b);
  const lines = drawn.flatMap(section => linesOf(section, times));
  const bars = lines.some(line => line.style === 'bars');
  const [first, last] = [times[0], times[times.length - 1]];
  const gap = Math.max(1, (last - first) / times.length);
  if (!bars && last < duration && duration < last + 4 * gap) {
    times.push(duration);
    lines.forEach(line => line.values.push(line.values[line.values.length - 1]));
  }
  chooseColours(lines);
  const marks = sections.filter(section => section.style === 'marks' && section.points.length)
                    .map(({title, points}, index) => {
                      const colour = index % 2 ? '--accent' : '--mark';
                      return {name: title, style: 'marks', points, colour, shown: true};
                    });
  const range =
      bars || times.length === 1 ? [first - gap, last + gap] : [first, times[times.length - 1]];
  const notes = [hideTallLines(lines, times), sections.map(thinningNotes)];
  return {times, lines, marks, range, unit: drawn[0].unit, notes};
}

/** Rows for dygraphs: the time, then each line's height, where a stack's parts are added up. */
export function heights({times, lines}) {
  return times.map((time, at) => {
    let stacked = 0;
    return [
      time, ...lines.map(({style, shown, values}) => {
        if (!shown || values[at] === null)
          return null;
        return style === 'stack' ? stacked += values[at] : values[at];
      })
    ];
  });
}

/** The sum of the stack's parts that are shown, or else the first line's value. */
export function totalAt({lines}, at) {
  const parts = lines.filter(line => line.style === 'stack' && line.shown);
  return parts.length ? parts.reduce((sum, line) => sum + line.values[at], 0) : lines[0].values[at];
}

/** The first and the last time of the stack's step around a time, or that time if there is none. */
export function stepAround({lines}, time) {
  let [start, next] = [-1, Infinity];
  for (const point of lines.flatMap(line => line.style === 'stack' ? line.points : [])) {
    if (point.time <= time)
      start = Math.max(start, point.time);
    else
      next = Math.min(next, point.time);
  }
  return start < 0 ? [time, time] : [start, next - 1];
}
