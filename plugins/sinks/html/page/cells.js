// One value, as it shows in a table or a tile.
import {make} from './dom.js';
import {exactLabel, label, sourceLocation, plural, signed} from './format.js';
import {shortName} from './names.js';

function siteOf(stack) {
  return stack.find(frame => !frame.wrapper) || stack[stack.length - 1];
}

function frameParts(frame) {
  return [
    make('span.name', {title: frame.name}, shortName(frame.name)), ' ',
    make(
        'span.location', {title: sourceLocation(frame, true)}, sourceLocation(frame),
        frame.inlined ? ' inlined' : null)
  ];
}

/** The site and its callers on one line, which opens to every frame. */
function stackCell(stack) {
  if (!stack.length)
    return make('span.faint', {}, '(no stack)');
  const site = siteOf(stack);
  const callers = stack.slice(stack.indexOf(site) + 1).slice(0, 6);
  const summary = make(
      'summary', {title: plural(stack.length, 'frame')}, frameParts(site),
      make('span.callers', {}, callers.map(frame => ` ‹ ${shortName(frame.name, 40)}`)));
  const list = () => make(
      'ol', {}, stack.map(frame => make(frame.wrapper ? 'li.faint' : 'li', {}, frameParts(frame))));
  const details = make('details.stack', {}, summary);
  details.addEventListener('toggle', () => details.append(list()), {once: true});
  return details;
}

export function change(delta, unit) {
  const tag = delta > 0 ? 'span.grew' : delta < 0 ? 'span.shrank' : 'span';
  return make(tag, {title: exactLabel(delta, unit)}, signed(delta, unit));
}

export function isNumeric(unit) {
  return !['text', 'stack', 'boolean'].includes(unit);
}

/** What is named `delta`, or `delta_` and more, shows as a change. */
export function cellContent(value, unit, name = '') {
  if (value === null)
    return make('span.faint', {title: label(null)}, '–');
  if (unit === 'stack')
    return stackCell(value);
  if (/^delta(_|$)/.test(name) && isNumeric(unit) && value !== 0)
    return change(value, unit);
  return make(
      'span', {title: unit === 'text' ? value : exactLabel(value, unit)}, label(value, unit));
}

/** All that a filter looks in. */
export function searchedText(value, unit) {
  if (value === null || unit !== 'stack')
    return unit === 'text' && value ? `${value}\n${shortName(value)}` : cellText(value, unit);
  return value.map(frame => `${frame.name} ${sourceLocation(frame, true)} ${frame.module || ''}`)
      .join('\n');
}

/** What text and stacks sort by. */
export function cellText(value, unit) {
  if (value === null || unit !== 'stack')
    return value === null ? '' : label(value, unit);
  return value.slice(Math.max(0, value.indexOf(siteOf(value))))
      .map(frame => `${frame.name} ${sourceLocation(frame)}`)
      .join(' ');
}
