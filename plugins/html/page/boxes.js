// The boxes of a flame graph: where they lie, and their colours.
import {make} from './dom.js';

export const ROW_HEIGHT = 20;
const THINNEST = 1.5;
const HUES = [28, 205, 150, 275, 48, 340, 180, 95];

/** The boxes at and below `top` that are wide enough to see, in pixels. */
export function layOut(top, width) {
  const boxes = [{node: top, left: 0, width, level: 0}];
  for (const box of boxes) {
    let {left} = box;
    for (const node of box.node.children) {
      const wide = width * node.size / top.size;
      if (wide >= THINNEST) boxes.push({node, left, width: wide, level: box.level + 1});
      left += wide;
    }
  }
  return boxes;
}

function spread(text) {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (hash * 31 + text.charCodeAt(at)) % 1009;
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
function paint(node, compares, hues) {
  if (compares) {
    const change = (node.value - node.old) / Math.max(Math.abs(node.value), Math.abs(node.old));
    const kind = change > 0 ? '.more' : change < 0 ? '.less' : '.plain';
    return [kind, {'--change': `${12 + 63 * Math.min(1, Math.abs(change) || 0)}%`}];
  }
  if (node.merged || !node.parent) return ['.plain', {}];
  const shade = spread(node.name);
  const hue = hues.has(node.module) ? hues.get(node.module) :
      node.module                   ? 360 * spread(node.module) :
                                      HUES[0];
  return ['', {'--hue': hue + 20 * (shade - 0.5), '--shade': `${8 * spread(`${shade}`)}%`}];
}

export function boxElement({node, left, width, level}, compares, hues) {
  const [kind, colour] = paint(node, compares, hues);
  const style = {...colour, left: `${left}px`, width: `${width}px`, top: `${level * ROW_HEIGHT}px`};
  return make(`div.box${kind}`, {style}, width >= 24 ? node.name : null);
}
