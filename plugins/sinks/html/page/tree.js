// A flame section's rows as a tree, and what is asked of it. Nothing here recurses, since a tree
// can be thousands of levels deep.
import {columnAt} from './data.js';

export const MERGED = '(smaller)';

/** Nodes have parents before children; the first is the root. */
export function buildTree(section) {
  const [parent, name, file, line, module, value, self, old] = [
    'parent', 'function', 'file', 'line', 'module', 'value', 'self', 'old'
  ].map(column => columnAt(section, column));
  const root = {name: 'all', value: 0, self: 0, old: 0, depth: 0, parent: null, children: []};
  const nodes = [root];
  for (const row of section.rows) {
    const above = nodes[row[parent]];
    const node = {
      name: row[name] || '',
      file: row[file],
      line: row[line],
      module: row[module],
      value: Number(row[value]),
      self: Number(row[self]),
      old: Number(row[old] || 0),
      merged: row[name] === MERGED && !row[module],
      depth: above.depth + 1,
      parent: above,
      children: []
    };
    above.children.push(node);
    nodes.push(node);
  }
  for (const key of ['value', 'old'])
    root[key] = sumOf(root.children, key);
  nodes.slice().reverse().forEach(measure);
  const unit = value < 0 ? 'count' : section.columns[value].unit;
  return {root, nodes, unit, compares: old >= 0};
}

export function sumOf(nodes, key) {
  return nodes.reduce((sum, node) => sum + node[key], 0);
}

/** In a comparison a node is as wide as its larger side, so what vanished still shows. */
function measure(node) {
  const {children} = node;
  const own = key => Math.abs(node[key] - sumOf(children, key));
  node.size = sumOf(children, 'size') + Math.max(own('value'), own('old'));
  children.sort((a, b) => a.merged - b.merged || b.size - a.size);
}

export function pathFromRoot(node) {
  const path = [];
  for (let each = node; each; each = each.parent)
    path.push(each);
  return path.reverse();
}

/** The node with the same callers in another tree, or the nearest that it has. */
export function matchingNode(node, {root}) {
  let found = root;
  for (const {name} of pathFromRoot(node).slice(1)) {
    const child = found.children.find(each => each.name === name);
    if (!child)
      break;
    found = child;
  }
  return found;
}
