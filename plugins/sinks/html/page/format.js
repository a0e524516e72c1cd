// Quantities as the text reports print them.

const SIZES = [['B', 1], ['KiB', 2 ** 10], ['MiB', 2 ** 20], ['GiB', 2 ** 30], ['TiB', 2 ** 40]];
const TIMES = [['ns', 1], ['µs', 1e3], ['ms', 1e6], ['s', 1e9]];
const SCALES = {
  bytes: SIZES,
  bytes_per_second: SIZES.map(([name, factor]) => [`${name}/s`, factor]),
  time: TIMES,
  duration: TIMES
};
const COMMAS = new Intl.NumberFormat('en-US');

function scaleOf(value, unit) {
  const scales = SCALES[unit];
  return scales.filter(([, factor]) => Math.abs(value) >= factor * 0.9995).pop() || scales[0];
}

/** As printf does, this rounds an exact tie to the even digit. */
function fixed(value, digits) {
  const tie = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  return (tie ? 2 * Math.round(value * 10 ** digits / 2) / 10 ** digits : value).toFixed(digits);
}

/** A value may be a string, if it is an address or too large for a number. */
export function label(value, unit) {
  if (value === null)
    return 'not measured';
  if (SCALES[unit]) {
    const [name, factor] = scaleOf(value, unit);
    const shown = value / factor;
    const size = Math.abs(shown);
    return `${fixed(shown, factor === 1 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${name}`;
  }
  if (unit === 'ratio')
    return `${fixed(value * 100, 1)}%`;
  if (unit === 'boolean')
    return value ? 'yes' : 'no';
  if (typeof value === 'number' && !Number.isInteger(value))
    return String(Number(value.toPrecision(6)));
  return unit === 'count' ? COMMAS.format(value) : String(value);
}

export function signed(value, unit) {
  return (value > 0 ? '+' : '') + label(value, unit);
}

/** With nothing rounded, for a tooltip; null where the label says it all. */
export function exactLabel(value, unit) {
  return SCALES[unit] && value !== null ? `${COMMAS.format(value)} ${SCALES[unit][0][0]}` : null;
}

/** With enough digits to tell it from a value that lies `apart` from it. */
export function fineLabel(value, unit, apart) {
  if (!SCALES[unit])
    return label(value, unit);
  const [name, factor] = scaleOf(value, unit);
  const digits = Math.min(9, Math.max(0, Math.ceil(-Math.log10(apart / factor))));
  return `${Number((value / factor).toFixed(digits))} ${name}`;
}

export function plural(count, noun) {
  return `${label(count, 'count')} ${noun}${count === 1 ? '' : 's'}`;
}

/** "peak_time_ns" reads "Peak time". */
export function heading(key) {
  const words = key.replace(/_ns$/, '')
                    .replace(/_/g, ' ')
                    .replace(/\b[gc]pu\b|\b[pt]?id\b/g, word => word.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** "file.c:12", or else the module, without folders unless it is `whole`. */
export function sourceLocation({file, line, module}, whole = false) {
  const path = file ? file + (line ? `:${line}` : '') : module || '';
  return whole ? path : path.slice(path.lastIndexOf('/') + 1);
}
