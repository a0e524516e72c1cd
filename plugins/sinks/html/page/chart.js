// A chart of series over time, with a legend that reads out the values under the cursor.
import {button, card, fill, make, onKeys, onWidth} from './dom.js';
import {fineLabel, heading, label} from './format.js';
import {shortName} from './names.js';
import {createPlot, plotOptions} from './plot.js';
import {Selection} from './selection.js';
import {chartModel, stepAround, totalAt} from './series.js';

const REACH = 6;  // pixels within which the pointer finds a mark or a thin bar
const CROWD = 3;  // with more bars than this in reach, the pointer cannot tell them apart

function nearest(items, distance) {
  return items.reduce((best, item) => distance(item) < distance(best) ? item : best, items[0]);
}

export class Chart {
  /**
   * `links` lets bars be chosen: `name` says what a bar is, `rowOf` gives its details if it has
   * any, and `onpick` gets the chosen one. With `histories`, a moment or a stretch can be chosen.
   */
  constructor(sections, {duration, histories}, links = null) {
    this.model = chartModel(sections, duration);
    this.links = links;
    this.linkName = links ? links.name : sections.map(section => section.link).find(Boolean);
    this.bars = this.model.lines.flatMap(line => line.style === 'bars' ? line.points : []);
    this.barAt = new Map(this.bars.map(bar => [bar.time, bar]));
    this.picked = undefined;
    this.plot = null;
    this.cursor = null;
    this.span = null;
    this.selection = histories.length > 0 && new Selection(histories, span => this.markSpan(span));

    this.area = make('div.plot');
    this.rule = make('div.rule', {hidden: ''});
    this.band = make('div.span', {hidden: ''});
    this.reset = button('Reset zoom', () => this.zoomTo(this.model.range), {hidden: ''});
    const title = sections.find(section => section.style !== 'marks').title;
    const click = links ? 'a bar for its details' :
        this.selection  ? 'for a moment' :
                          'a name to hide it';
    const hint = `Drag ${this.selection ? 'for a stretch' : 'to zoom'}, click ${click}`;
    const chart = make('div.chart', {}, this.stage(title), this.legend());
    this.element = [
      card(
          title, [make('span.hint', {}, hint), this.reset], chart,
          make('p.note', {}, this.model.notes)),
      this.selection && this.selection.element
    ];
    this.readOut(null);
    onWidth(this.area, () => this.plot ? this.plot.resize() : this.start());
    document.addEventListener('theme', () => this.redraw());
  }

  stage(title) {
    const keys = onKeys({
      'ArrowLeft': event => this.moveCursor(-1, event.shiftKey),
      'ArrowRight': event => this.moveCursor(1, event.shiftKey),
      '+': () => this.zoomBy(0.5),
      '=': () => this.zoomBy(0.5),
      '-': () => this.zoomBy(2),
      'Escape': () => this.zoomTo(this.model.range),
      'Enter': event => event.shiftKey ? this.chooseStretch() : this.chooseAtCursor(),
    });
    return make(
        'div.stage', {
          'tabindex': 0,
          'role': 'application',
          'aria-label': `${title}. Arrow keys move along the chart, plus and minus zoom, ` +
              'Enter opens a moment, and Shift with Enter the stretch in view.',
          'onkeydown': keys,
        },
        this.area, this.band, this.rule);
  }

  legend() {
    const {lines, marks} = this.model;
    const stacked = lines.filter(line => line.style === 'stack');
    // The stack's parts are listed as they lie, from the top.
    const listed =
        [...lines.filter(line => line.style !== 'stack'), ...stacked.reverse(), ...marks];
    this.moment = make('div.moment');
    const entries = listed.map(line => {
      line.readout = make('span.readout');
      const swatch = make(`i.swatch.${line.style}`, {style: {color: `var(${line.colour})`}});
      const name =
          make(line.named ? 'span.name' : 'span', {title: line.name}, shortName(line.name, 28));
      const entry = button([swatch, name, line.readout], () => {
        line.shown = !line.shown;
        entry.setAttribute('aria-pressed', line.shown);
        this.redraw();
      }, {'aria-pressed': line.shown});
      return entry;
    });
    this.moment.setAttribute('aria-live', 'polite');
    return make('div.legend', {}, this.moment, entries);
  }

  start() {
    this.plot = createPlot(this, {
      highlightCallback: (event, time, points, at) => this.bars.length && this.readOut(at),
      clickCallback: (event, time) => this.links ?
          this.pick(this.barNear(time)) :
          this.chooseMoment(this.timeOf(event), this.reach()),
      zoomCallback: () => this.plot.isZoomed('x') && !this.reset.hidden && this.chooseStretch(),
      drawCallback: (plot, first) => first || this.zoomed(plot),
    });
    if (!this.bars.length)
      this.area.addEventListener('mousemove', event => this.readOutStep(this.timeOf(event)));
    this.area.addEventListener('mouseleave', () => this.readOut(null));
    this.readOut(null);
  }

  timeOf(event) {
    return this.plot.toDataXCoord(this.plot.eventToDomCoords(event)[0]);
  }

  /** A line keeps its value until its next point, so a later point counts only if it is close. */
  readOutStep(time) {
    const close = time + this.reach() / REACH;
    this.readOut(Math.max(0, this.model.times.findLastIndex(each => each <= close)));
  }

  redraw() {
    if (this.plot)
      this.plot.updateOptions(plotOptions(this));
  }

  range() {
    return this.plot ? this.plot.xAxisRange() : this.model.range;
  }

  zoomed(plot) {
    const [low, high] = plot.xAxisRange();
    const {times} = this.model;
    this.reset.hidden = low <= times[0] && high >= times[times.length - 1] && !plot.isZoomed('y');
    this.readOut(this.cursor);
    this.markSpan(this.span);
  }

  /** A step is drawn as high as its highest moment, so all of it counts however far the zoom. */
  chooseMoment(time, reach) {
    const [first, last] = stepAround(this.model, time);
    const around = [Math.min(first, time - reach), Math.max(last, time + reach)];
    if (this.selection)
      this.selection.showMoment(time, around);
  }

  chooseAtCursor() {
    const time = this.model.times[this.focus()];
    if (this.links)
      this.pick(this.barAt.get(time));
    else
      this.chooseMoment(time, 0);
  }

  chooseStretch() {
    if (this.selection)
      this.selection.showStretch(this.range());
  }

  markSpan(span) {
    this.span = span;
    const [low, high] = this.range();
    this.band.hidden = !span || span[1] < low || span[0] > high;
    if (this.band.hidden)
      return;
    const [left, right] =
        [Math.max(span[0], low), Math.min(span[1], high)].map(time => this.plot.toDomXCoord(time));
    Object.assign(this.band.style, {left: `${left - 1}px`, width: `${right - left + 2}px`});
  }

  zoomTo(dateWindow) {
    this.plot.updateOptions({dateWindow});
  }

  zoomBy(factor) {
    const [low, high] = this.range();
    const [first, last] = this.model.range;
    const width = Math.min(last - first, Math.max(100, (high - low) * factor));
    const centre = this.model.times[this.focus()];
    const start = Math.max(first, Math.min(last - width, centre - width / 2));
    this.zoomTo([start, start + width]);
  }

  /** The index of the time that the legend describes: the cursor, or else the highest in view. */
  focus() {
    if (this.cursor !== null)
      return this.cursor;
    const [low, high] = this.range();
    const {times} = this.model;
    const all = times.map((time, at) => at);
    const inView = all.filter(at => times[at] >= low && times[at] <= high);
    return inView.length ? nearest(inView, at => -totalAt(this.model, at)) :
                           nearest(all, at => Math.abs(times[at] - low));
  }

  moveCursor(direction, far) {
    const {times} = this.model;
    const [low, high] = this.range();
    const inView = times.filter(time => time >= low && time <= high).length;
    const steps = far ? Math.ceil(inView / 20) : 1;
    const at = Math.max(0, Math.min(times.length - 1, this.focus() + direction * steps));
    const beyond = Math.min(0, times[at] - low) + Math.max(0, times[at] - high);
    if (beyond)
      this.zoomTo([low + beyond, high + beyond]);
    this.readOut(at);
  }

  /** How much time the pointer reaches across. */
  reach() {
    const [low, high] = this.range();
    return (high - low) * REACH / (this.area.clientWidth || 1000);
  }

  readOut(cursor) {
    this.cursor = cursor;
    const {times, lines, marks, unit} = this.model;
    const at = this.focus();
    const bar = this.barAt.get(times[at]);
    const noun = this.linkName === 'index' ? '#' : `${heading(this.linkName || '')} `;
    const what = bar && bar.link !== null ? `${noun}${bar.link}` : null;
    const when = fineLabel(times[at], 'time', this.reach() / REACH);
    const prefix = cursor === null ? `Highest${what ? `: ${what.toLowerCase()}` : ''}` : what;
    const stacked = lines.some(line => line.style === 'stack' && line.shown);
    fill(
        this.moment, make('span', {}, prefix ? `${prefix}, at ${when}` : `At ${when}`),
        stacked && make('span.readout', {}, label(totalAt(this.model, at), unit)));
    for (const {readout, values} of lines)
      fill(readout, values[at] === null ? '–' : label(values[at], unit));
    for (const {readout, points} of marks) {
      const mark = nearest(points, point => Math.abs(point.time - times[at]));
      const near = cursor !== null && Math.abs(mark.time - times[at]) <= this.reach();
      fill(readout, near ? mark.name || 'here' : label(points.length, 'count'));
    }
    const [low, high] = this.range();
    this.rule.hidden = cursor === null || times[at] < low || times[at] > high;
    if (!this.rule.hidden)
      this.rule.style.left = `${this.plot.toDomXCoord(times[at])}px`;
  }

  opens(bar) {
    return Boolean(this.links && this.links.rowOf(bar));
  }

  /** Bars can be thinner than a pixel, so one with details wins over its close neighbours. */
  barNear(time) {
    const distance = bar => Math.abs(bar.time - time);
    const reach = this.reach();
    const close = this.bars.filter(bar => distance(bar) <= reach);
    const open = close.length > CROWD ? close.filter(bar => this.opens(bar)) : [];
    return nearest(open.length ? open : this.bars, distance);
  }

  pick(bar) {
    if (this.links && bar)
      this.links.onpick(bar);
  }

  showPicked(bar) {
    this.picked = bar;
    this.redraw();
  }
}
