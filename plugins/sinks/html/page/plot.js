// Draws a chart's model with dygraphs, which gives the axes, the pointer and drag to zoom. It
// writes labels as markup, so it gets no name: lines are numbered, and the legend is chart.js's.
import {themeColour} from './dom.js';
import {fineLabel} from './format.js';
import {heights} from './series.js';

function drawBars(chart, line, {drawingContext: context, dygraph, points, plotArea, color}) {
  const bars = points.filter(point => Number.isFinite(point.canvasy));
  const base = dygraph.toDomYCoord(0);
  const own = new Map(line.points.map(point => [point.time, point]));
  const [picked, open] = [themeColour('--text'), themeColour('--grew')];
  // Slow frames leave gaps, so by the mean distance the bars would cover each other.
  const gaps = bars.slice(1).map((bar, at) => bar.canvasx - bars[at].canvasx).sort((a, b) => a - b);
  const width =
      Math.min(28, Math.max(1, 0.75 * (gaps.length ? gaps[gaps.length >> 1] : plotArea.w)));
  const draw = (bar, colour, minWidth) => {
    context.fillStyle = colour;
    const wide = Math.max(width, minWidth);
    context.fillRect(bar.canvasx - wide / 2, bar.canvasy, wide, base - bar.canvasy);
  };
  bars.forEach(bar => draw(bar, color, 1));
  bars.filter(bar => chart.opens(own.get(bar.xval))).forEach(bar => draw(bar, open, 2));
  context.fillStyle = picked;
  for (const bar of bars.filter(each => own.get(each.xval) === chart.picked))
    pointer(context, bar.canvasx, Math.max(plotArea.y, bar.canvasy - 10));
}

function pointer(context, x, y) {
  context.beginPath();
  context.moveTo(x - 4, y);
  context.lineTo(x + 4, y);
  context.lineTo(x, y + 7);
  context.fill();
}

function drawMarks(model, {drawingContext: context, dygraph}) {
  const area = dygraph.getArea();
  context.save();
  for (const {points, colour} of model.marks.filter(marks => marks.shown)) {
    const positions = points.map(point => dygraph.toDomXCoord(point.time))
                          .filter(x => x >= area.x && x <= area.x + area.w);
    context.fillStyle = themeColour(colour);
    for (const x of positions) {
      context.globalAlpha = 1;
      pointer(context, x, area.y);
      // Many lines would hide the chart.
      context.globalAlpha = positions.length > area.w / 16 ? 0 : 0.4;
      context.fillRect(x - 0.5, area.y, 1, area.h);
    }
  }
  context.restore();
}

function lineOptions(chart, line) {
  const color = themeColour(line.colour);
  if (line.style === 'bars')
    return {color, plotter: event => drawBars(chart, line, event)};
  if (line.style === 'stack')
    return {color, fillGraph: true, fillAlpha: 1, strokeWidth: 0};
  return {
    color,
    strokeWidth: 1.5,
    fillGraph: chart.model.lines.length === 1,
    fillAlpha: 0.2,
    drawPoints: line.points.length < 30,
    pointSize: chart.model.times.length < 30 ? 2.5 : 0
  };
}

/** The options that change with the theme, and with which lines are shown. */
export function plotOptions(chart) {
  const {model} = chart;
  return {
    file: heights(model),
    series: Object.fromEntries(model.lines.map((line, at) => [`s${at}`, lineOptions(chart, line)])),
    gridLineColor: themeColour('--line'),
    axisLineColor: themeColour('--line'),
  };
}

export function createPlot(chart, callbacks) {
  const {model} = chart;
  const apart = ([low, high]) => (high - low) / 100;
  const {file, ...options} = plotOptions(chart);
  return new Dygraph(chart.area, file, {
    ...options,
    ...callbacks,
    labels: ['time', ...model.lines.map((line, at) => `s${at}`)],
    dateWindow: model.range,
    legend: 'never',
    stepPlot: true,
    includeZero: true,
    highlightCircleSize: 0,
    axisLabelFontSize: 11,
    gridLineWidth: 0.6,
    rightGap: 8,
    plugins: [{activate: () => ({didDrawChart: event => drawMarks(model, event)})}],
    axes: {
      x: {
        drawGrid: false,
        pixelsPerLabel: 90,
        axisLabelWidth: 90,
        axisLabelFormatter: (time, _, __, plot) => fineLabel(time, 'time', apart(plot.xAxisRange()))
      },
      y: {
        labelsKMG2: model.unit.startsWith('bytes'),
        pixelsPerLabel: 40,
        axisLabelWidth: 58,
        axisLabelFormatter: value =>
            value ? fineLabel(value, model.unit, Math.abs(value) / 1000) : ''
      }
    },
  });
}
