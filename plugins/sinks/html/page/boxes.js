// The boxes of a flame graph: where they lie, and their colours.
import {make} from './dom.js';
import {shortName} from './names.js';

export const ROW_HEIGHT = 20;
const MIN_BOX_WIDTH = 1.5;
const LETTER_WIDTH = 7;
const MAX_INITIAL_LEVELS = 32;
const HUES = [28, 205, 150, 275, 48, 340, 180, 95];

/** The boxes at and below `top`, in pixels. Siblings too thin to see share a box with no node. */
export function layOut(top, width) {
  const boxes = [{node: top, left: 0, width, level: 0}];
  for (const box of boxes) {
    const level = box.level + 1;
    let [left, thinWidth] = [box.left, 0];
    for (const node of box.node ? box.node.children : []) {
      const wide = width * node.size / top.size;
      if (wide >= MIN_BOX_WIDTH) {
        boxes.push({node, left, width: wide, level});
        left += wide;
      } else {
        thinWidth += wide;
      }
    }
    if (thinWidth >= MIN_BOX_WIDTH)
      boxes.push({node: null, left, width: thinWidth, level});
  }
  return boxes;
}

/** How many levels to show until more are asked for: none that hold only slivers. */
export function initialLevels(boxes) {
  const levels = list => list[list.length - 1].level + 1;
  const readable = levels(boxes.filter(box => box.width >= boxes[0].width / 40));
  return Math.min(levels(boxes), readable + 2, MAX_INITIAL_LEVELS);
}

function hashFraction(text) {
  let hash = 0;
  for (let at = 0; at < text.length; at++)
    hash = (hash * 31 + text.charCodeAt(at)) % 1009;
  return hash / 1009;
}

/** Modules with their hues: the one that fills most of the first tree comes first. */
export function moduleHues({nodes}) {
  const areas = new Map();
  for (const {module, size} of nodes.filter(node => node.module))
    areas.set(module, (areas.get(module) || 0) + size);
  const ranked = [...areas.keys()].sort((a, b) => areas.get(b) - areas.get(a));
  return new Map(ranked.slice(0, HUES.length).map((module, rank) => [module, HUES[rank]]));
}

/** A class, and the properties from which flame.css mixes the colour for either theme. */
function boxStyle(node, compares, hues) {
  if (compares) {
    const change = (node.value - node.old) / Math.max(Math.abs(node.value), Math.abs(node.old));
    const kind = change > 0 ? '.more' : change < 0 ? '.less' : '.plain';
    return [kind, {'--change': `${12 + 63 * Math.min(1, Math.abs(change) || 0)}%`}];
  }
  if (node.merged || !node.parent)
    return ['.plain', {}];
  const shade = hashFraction(node.name);
  const hue = hues.has(node.module) ? hues.get(node.module) :
      node.module                   ? 360 * hashFraction(node.module) :
                                      HUES[0];
  return ['', {'--hue': hue + 20 * (shade - 0.5), '--shade': `${8 * hashFraction(`${shade}`)}%`}];
}

function caption(name, width) {
  const letters = width / LETTER_WIDTH - 1;
  return name.length <= letters || letters >= 2 ? shortName(name, letters) : null;
}

function position({left, width, level}) {
  return {left: `${left}px`, width: `${width}px`, top: `${level * ROW_HEIGHT}px`};
}

export function boxElement(box, compares, hues) {
  const [kind, colour] = boxStyle(box.node, compares, hues);
  const style = {...colour, ...position(box)};
  return make(`div.box${kind}`, {style}, caption(box.node.name, box.width));
}

export function thinCallsElement(box) {
  return make(
      'div.thin-calls', {style: position(box), title: 'Calls too thin to draw at this zoom'});
}
