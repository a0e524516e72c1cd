// scenarios.js BROWSER NAME,... PAGE: uses a page from html_test.c as a person would. Any console
// message, and any request but that for the page, fails the scenario.
const assert = require('assert').strict;
const {execSync} = require('child_process');
const {once} = require('events');
const fs = require('fs');
const http = require('http');
const {Chromium} = require('./chromium.js');
const {Firefox} = require('./firefox.js');

const [browser, names, file] = process.argv.slice(2);
const page = browser === 'chromium' ? new Chromium() : new Firefox();

const reads = async (selector, text) => assert.equal(await page.text(selector), text);
const matches = async (selector, pattern) => assert.match(await page.text(selector), pattern);
const part = number => `#part-${number}`;
const column = (card, number) => `${card} td:nth-child(${number})`;
const AXIS = '.dygraph-axis-label-x';
const BOXES = '.flame .box';

/** The colour that the chart has at these shares of its width and height. */
const pixel = (across, down) => page.run((x, y) => {
  const canvas = document.querySelector('.plot canvas');
  const at = [x * canvas.width, y * canvas.height, 1, 1];
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
  copy.drawImage(canvas, 0, 0);
  return `rgb(${copy.getImageData(...at).data.slice(0, 3).join(', ')})`;
}, across, down);

const style = (selector, property) => page.run(
    (query, name) => getComputedStyle(document.querySelector(query))[name], selector, property);

const inView = selector => page.run(query => {
  const {top, bottom} = document.querySelector(query).getBoundingClientRect();
  return top > -1 && bottom < innerHeight + 1;
}, selector);

/** Points at a time of a chart that spans `whole`. */
async function pointAt(time, whole, chart = '.chart', click = false) {
  const {x, y, width, height} = await page.box(`${chart} .plot`);
  const [left, right] = [x + 64, x + width - 8];
  const at = [left + (right - left) * time / whole, y + height / 2];
  await (click ? page.clickAt(...at) : page.mouse('mouseMoved', ...at));
}

/** A selector for the first card whose title starts so. */
const titled = title => page.run(start => {
  const headings = [...document.querySelectorAll('.card[id] h2')];
  return `#${headings.find(each => each.textContent.startsWith(start)).closest('.card').id}`;
}, title);

async function searchFor(text, input = 'article > .card [data-shortcut]') {
  await page.run(query => document.querySelector(query).value = '', input);
  await page.click(input);
  await page.press(...text);
}

/** The exact amounts in the elements that match. */
const amounts = selector => page.run(
    query => [...document.querySelectorAll(query)].map(
        element => Number((element.title || element.textContent).replace(/\D/g, ''))),
    selector);

/**
 * Runs the command that the page gives for its selection. The report must have the page's total,
 * in the flame graph too, and the first rows of its table.
 */
async function agreesWithText(total, table, weight = 'bytes', name = 'site') {
  const command = `${await page.text('.selection code')} --set top=100000 --format json`;
  const {values, tables} = JSON.parse(execSync(command, {maxBuffer: 1e8}));
  assert.ok(values[total] > 0, command);
  assert.deepEqual(await amounts('.selection h3 span'), [values[total]], command);
  for (const direction of ['Bottom-up', 'Top-down']) {
    await page.click('.selection .switcher button', direction);
    assert.deepEqual(await amounts('.selection .about strong'), [values[total]]);
  }
  const sites = await page.run(
      () => [...document.querySelectorAll('.selection td.name span')].map(span => span.title));
  const expected = sites.map(site => tables[table].find(row => row[name] === site)[weight]);
  assert.deepEqual(await amounts('.selection td:first-child > span'), expected);
  assert.deepEqual(expected, tables[table].slice(0, 10).map(row => row[weight]));
}

async function stretchAgreesWithText() {
  await page.click('.selection .switcher button', 'Memory: allocated');
  await agreesWithText('allocated_bytes', 'sites_by_bytes');
  await page.click('.selection .switcher button', 'Stayed');
  await agreesWithText('stayed_bytes', 'stayed');
}

const scenarios = {
  async moments() {
    await pointAt(450, 1000, '.chart', true);
    await matches('.selection h3', /^Live at 4\d\d(\.\d+)? ms: 4.00 MiB in 2 blocks$/);
    await reads(`.selection ${BOXES}`, 'all|main|start|log|decode');
    await agreesWithText('peak_bytes', 'sites');
    await page.click('.selection td.name span', 'decode');
    await reads('.opened ol li', 'decode app.c:3|start app.c:2|main app.c:1');

    await page.drag('.plot', [0.3, 0.5], [0.7, 0.5]);
    await matches('.selection h3', /^Allocated from 2\d\d ms to 6\d\d ms: 5.00 MiB in 2 blocks$/);
    await stretchAgreesWithText();
    await reads(`.selection ${BOXES}`, 'all|main|draw|decode');
    await page.click('button', 'Close');
    await reads('.selection h3', '');

    await page.click('button', 'Reset zoom');
    await page.mouse('mouseMoved', 0, 0);
    await page.tabTo('.stage');
    await page.press('Enter');
    await matches('.selection h3', /^Live at 300 ms: 10.0 MiB in 3 blocks$/);
  },

  async callers() {
    await page.click(`${part(4)} td.name span`, 'decode');
    await reads('.opened .amount', '1|1');
    await matches('.opened summary', /^decode app.c:3.*\|decode app.c:3 ‹ draw ‹ main$/);
    await reads('.opened ol li', 'decode app.c:3|start app.c:2|main app.c:1');
    await page.click(`${part(4)} .opener[aria-expanded=true]`);
    await reads('.opened', '');
  },

  /** A spike far shorter than a pixel, a heap far below resident memory, and a low window. */
  async spike() {
    await matches('.card > .note', /Resident memory lies far above the rest/);
    await pointAt(350, 1000, '.chart', true);
    await matches('.selection h3', /^Live at 352 ms: 201 MiB in 2 blocks$/);

    // Zoomed in, the spike's step is wide, and either end of it finds the spike.
    await page.mouse('mouseMoved', 0, 0);
    await page.open(file);
    await page.tabTo('.stage');
    await page.press(...'+++++++');
    for (const share of [0.51, 0.8]) {
      await pointAt(share, 1, '.chart', true);
      await matches('.moment', /201 MiB$/);
      await matches('.selection h3', /: 201 MiB in 2 blocks$/);
    }

    await page.open(file, {height: 720});
    await pointAt(350, 1000, '.chart', true);
    for (const selector of ['.plot', '.selection h3', '.selection .flame .box'])
      assert.ok(await inView(selector), selector);
    await page.open(file, {height: 720});
    const covered = await page.run(async () => {
      const [controls, about] = ['.flame-bar', '.about'].map(each => document.querySelector(each));
      controls.scrollIntoView({block: 'end'});
      scrollBy(0, innerHeight - controls.getBoundingClientRect().bottom < 10 ? 0 : -80);
      return about.getBoundingClientRect().top < controls.getBoundingClientRect().bottom;
    });
    assert.equal(covered, false);

    await page.open(file, {height: 400});
    await pointAt(350, 1000, '.chart', true);
    assert.ok(await inView('.selection h3'));
  },

  async timeline() {
    await pointAt(350, 1000, '.chart', true);
    await agreesWithText('peak_bytes', 'sites');
    await matches('.selection h3', /: 201 MiB in 2 blocks$/);
    await page.open('late.html');
    await matches('h2', /^Live bytes by site, in the whole run/);
  },

  async typeNames() {
    await reads(
        '.legend .name',
        'libsomething-long.so.6+0x123456|System.Generic.List`1[System.Int32]|….FieldTable[]');
  },

  async crowd() {
    await searchFor('tiny_leak ');
    await matches('.found', /^Matches: 7 B /);
    await searchFor('shared');
    assert.deepEqual(await amounts('.found span'), [6000 * 1000]);
    await searchFor('site_59');
    const [least, most] = await amounts('.found span');
    assert.ok(least < 111 * 1000 && most === 111 * 1000, `${least} to ${most}`);
    await matches('.found-names', /and 106 more$/);
    await searchFor('absent');
    await reads('.found', 'No match');

    await matches(
        `${part(3)} .note`,
        /^Not shown: 5,991 rows, 5.71 MiB. This page holds the first [\d,]+ of 6,001 rows.$/);
    await searchFor('tiny_leak', `${part(3)} input`);
    await matches(`${part(3)} .note`, /^No row on this page matches. Not searched.* rows, .* MiB/);

    await pointAt(8000, 9000, '.chart', true);
    await searchFor('tiny_leak', '.selection .card:has(table) input');
    await matches(
        '.selection .table-foot .note',
        /^No row on this page matches. More may be among the [\d.]+ MiB of “\(smaller\)”/);
  },

  async longNames() {
    const methods = ['insert_entry', 'rebuild_index', 'grow_buckets'];
    for (const selector of ['.legend .name', `${part(3)} td.name`, BOXES]) {
      const shown = await page.texts(selector);
      assert.equal(new Set(shown).size, shown.length, `${selector}: ${shown}`);
      for (const method of methods)
        assert.equal(
            shown.filter(name => name.includes(method)).length, 2, `${selector}: ${shown}`);
    }
    await searchFor('rebuild_index');
    assert.deepEqual(await amounts('.found span'), [2 * 20000]);
  },

  async alikeNames() {
    const shown = await page.texts(`${part(3)} td.name`);
    assert.deepEqual(
        shown.map(name => name.replace(/^.*::put.* \[/, '[').replace(/#\d+/, '#')),
        ['[int]', '[int const]', '[int, char]', '[long]', '[pair]', '[#]']);
  },

  async cpu() {
    await page.drag('.plot', [0.2, 0.5], [0.8, 0.5]);
    await matches('.selection h3', /^CPU time from /);
    await agreesWithText('cpu_ns', 'functions', 'self', 'function');
    await matches('.selection td.name', /app \(no symbols\)/);
  },

  async allSorts() {
    await page.click(`${await titled('Lost')} td.name span`, 'lose');
    await matches('.opened ol li', /^lose all_sorts.cpp:\d+\|main /);
    const holders = await titled('Holders');
    await page.click(`${holders} td.name span`, 'cache');
    await matches(`${holders} .opened li`, /^39.1 KiBfill_cache /);
    await matches(`${await titled('Resident memory')} td`, /live blocks/);

    const waits = await titled('Waits, by site');
    await page.click(`${waits} td span`, 'poll');
    await matches(`${waits} .opened ol li`, /^poll [^|]*\|([^|]*\|)?idle /);
    assert.equal((await amounts(`${waits} .opened .amount span`)).length, 1);

    const sleeps = await titled('Waits that began, in each');
    await pointAt(1, 2, sleeps, true);
    await matches('.selection h3', /^Waits that began from .*: 0 ns$/);
    await page.open(file);

    const cpu = await titled('CPU time, in each');
    await page.drag(`${cpu} .plot`, [0.1, 0.5], [0.9, 0.5]);
    await matches('.selection td.name', /^rank(\||$)/);
    await agreesWithText('cpu_ns', 'functions', 'self', 'function');
  },

  /** Each table of sites opens, and a row's stacks add up to one of its figures. */
  async rowsOpen() {
    const {opened, faults} = await page.run(() => {
      const exact = span => Number((span.title || span.textContent).replace(/\D/g, ''));
      const named = [...document.querySelectorAll('.card table')].filter(
          table => [...table.tHead.rows[0].cells].some(
              cell => /^(Site|Function|Holder|Type)$/.test(cell.textContent)));
      const faults = named.flatMap(table => [...table.tBodies[0].rows].flatMap(row => {
        row.click();
        const next = row.nextElementSibling;
        const parts =
            next && next.matches('.opened') ? [...next.querySelectorAll('.amount span')] : [];
        const sum = parts.reduce((all, span) => all + exact(span), 0);
        const figures = [...row.querySelectorAll('td.number > span')].map(exact);
        const fine = parts.length > 0 && (next.querySelector('.note') || figures.includes(sum));
        return fine ? [] : [table.ariaLabel];
      }));
      return {opened: document.querySelectorAll('.opened').length, faults: [...new Set(faults)]};
    });
    assert.ok(opened > 10);
    assert.deepEqual(faults.filter(title => !/chain|Pool candidates/.test(title)), []);
  },

  async chart() {
    await matches('.answer', /^Peak 10.0 MiB at 300 ms/);
    await matches('.tiles dd', /^10.0 MiB\|4\|12.0 MiB\|1.00 MiB/);
    await matches('.moment', /^Highest, at 30\d ms10.0 MiB$/);
    await reads(
        '.legend button',
        'Resident memory12.0 MiB|log1.00 MiB|decode3.00 MiB|load6.00 MiB|Collections2|Marks1');
    const load = await style('.legend button:nth-of-type(4) i', 'color');
    assert.equal(await pixel(0.3, 0.8), load);
    await page.click('.legend span', 'load');
    await matches('.moment', /4.00 MiB$/);
    assert.notEqual(await pixel(0.3, 0.8), load);
    await page.click('.legend span', 'load');

    await pointAt(650, 1000);
    await matches('.moment', /^At 6\d\d ms3.00 MiB$/);
    await matches('.legend button', /Markslevel loaded$/);

    const axes = '.plot div.dygraph-axis-label';
    const whole = await page.text(axes);
    await page.drag('.plot', [0.6, 0.5], [0.75, 0.5]);
    await matches(AXIS, /^([5-7]\d\d ms\|?)+$/);
    await page.click('button', 'Reset zoom');
    await reads(axes, whole);
    await page.drag('.plot', [0.5, 0.3], [0.5, 0.6]);
    assert.notEqual(await page.text(axes), whole);
    await page.click('button', 'Reset zoom');
    await reads(axes, whole);
    assert(!(await page.texts('button')).includes('Reset zoom'));
  },

  async flame() {
    await reads(BOXES, 'all|main|start|log|load|decode');
    const [all, load] = [await page.box(BOXES, 'all'), await page.box(BOXES, 'load')];
    assert(Math.abs(load.width / all.width - 0.6) < 0.01);
    await page.hover(BOXES, 'decode');
    await reads('.about > span', 'decode|3.00 MiB (30.0%)|src/app.c:3 · app');

    await page.click(BOXES, 'start');
    await reads(BOXES, 'start|load|decode');
    await page.click('.switcher button', 'Allocated bytes');
    await reads('.about .figures', '9.00 MiB (75.0%)');
    await page.click('.crumbs button', 'all');

    await page.click('[data-shortcut]');
    await page.press(...'DECO');
    await reads('.found', 'Matches: 5.00 MiB (41.7%)');
    await reads('.match', 'decode|decode');
    await page.click('.switcher button', 'Bottom-up');
    await reads('.match', 'decode');
    await page.click(BOXES, 'decode');
    await reads(BOXES, 'decode|start|draw|main|main');

    await page.click('.switcher button', 'Top-down');
    await page.click('.switcher button', 'Allocations');
    await reads('.about .figures', '4 (100.0%)');
    await page.click('.switcher button', 'Not freed');
    await reads(BOXES, 'all|main|log');
    await reads('.found', 'No match');
  },

  async keyboard() {
    await page.tabTo('.stage');
    await page.press('ArrowLeft', 'ArrowLeft');
    await matches('.moment', /^At 29\d ms7.00 MiB$/);
    await page.press('+', '+', '+');
    await matches(AXIS, /^([23]\d\d ms\|?)+$/);
    await page.press('Escape');
    await matches(AXIS, /800 ms/);

    await page.tabTo('.switcher button', 'Allocated bytes');
    await page.press('Enter');
    await page.tabTo('.flame');
    await page.press('ArrowDown', 'ArrowDown', 'ArrowRight');
    await reads('.cursor', 'draw');
    await page.press('Enter');
    await reads(BOXES, 'draw|decode');
    await page.press('Backspace');
    await matches(BOXES, /^main\|/);
    await page.press('Escape', '/', ...'liblog', 'Enter');
    await reads(BOXES, 'log');

    await page.tabTo('th button', 'Site');
    await page.press('Enter');
    await reads(`${part(3)} td.name`, 'decode|load|log');
  },

  async themes() {
    const looks = async () => [await style('body', 'backgroundColor'), await pixel(0.5, 0.9)];
    const light = await looks();
    await page.click('#theme');
    const dark = await looks();
    assert.notEqual(dark[0], light[0]);
    await page.open(file, {dark: true});
    assert.deepEqual(await looks(), dark);
    await page.resize(400, 900);
    await page.settle();
    await page.settle();
    assert((await page.box('.plot canvas')).width < 400);
    assert((await page.box(BOXES, 'all')).width < 400);
    const overflow = ({scrollWidth, clientWidth} = document.documentElement) =>
        scrollWidth - clientWidth;
    assert.equal(await page.run(overflow), 0);
  },

  async offline() {
    let connections = 0;
    const server =
        http.createServer((request, reply) => reply.end()).on('connection', () => connections++);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const reached = await page.run(async url => {
      const script = Object.assign(document.createElement('script'), {text: 'window.ran = true'});
      document.body.append(script);
      return [await fetch(url).then(() => true, () => false), 'ran' in window];
    }, `http://127.0.0.1:${server.address().port}/`);
    server.close();
    assert.deepEqual([...reached, connections], [false, false, 0]);
    await page.gather();
    assert.match(page.complaints.splice(0).join(), /Content.Security.Policy/);
  },

  async comparison() {
    await matches('h2', /Live bytes by site, in the new trace/);
    await page.click('.switcher button', 'Bytes not freed');
    await reads('.flame .more', 'all|main|added');
    await reads('.flame .less', 'gone');
    await reads('.flame .plain', 'log');
    await page.hover(BOXES, 'gone');
    await reads('.about .figures', '1.00 MiB → 0 B -1.00 MiB');
    await matches('td .grew', /\+2.00 MiB/);
    await matches('.remark', /old\.yprof.*new\.yprof/s);
    await page.click('td.name span', 'decode');
    await reads('.opened h4', 'Callers in the new trace|Callers in the old trace');
    await reads('.opened .amount', '1.00 MiB|3.00 MiB');
    await page.click('td.name span', 'decode');
    await page.click('td.name span', 'added');
    await reads('.opened .amount', '1');
    await searchFor('gone');
    await reads('.found', 'Matches: 1.00 MiB → 0 B -1.00 MiB');
    await searchFor('o');
    await page.press('Enter');
    await reads(BOXES, 'gone');
  },

  async frames() {
    const chart = '.chart:has(.swatch.bars)';
    await matches(`${chart} .moment`, /^Highest: frame 100, at 1 s$/);
    await reads('.chosen h3', 'Frame 100: 50.0 ms');
    await matches('.part tbody', /shadow/);
    await pointAt(200, 1010, chart, true);
    await reads('.chosen h3', 'Frame 20: 30.0 ms');
    await matches('.part tbody', /^9.00 ms.*sky.*\|4.00 KiB1load_chunk/);
    await pointAt(500, 1010, chart, true);
    await reads('.chosen h3', 'Frame 50: 10.0 ms');
    await matches(
        '.brief > .note', /^It began at 500 ms.*slowest-frames game.yprof --set frame=50$/);
    await reads('.part', 'Passes, on the GPU1.00 mswater|Allocated512 Btick');
    await page.mouse('mouseMoved', 0, 0);
    await page.tabTo(`${chart} .stage`);
    await page.press('ArrowLeft', 'Enter');
    await reads('.chosen h3', 'Frame 99: 10.0 ms');
    await page.click('.pickable button', '20');
    await reads('.chosen h3', 'Frame 20: 30.0 ms');
    await page.drag(`${chart} .plot`, [0.4, 0.5], [0.7, 0.5]);
    await matches('.selection h3', /: 512 B in 1 block$/);
    await stretchAgreesWithText();
  },

  /** Ten frames of 10 ms on each side of one of 1.7 s. */
  async unevenFrames() {
    const runs = await page.run(() => {
      const canvas = document.querySelector('.plot canvas');
      const {width, height} = canvas;
      const copy = new OffscreenCanvas(width, height).getContext('2d');
      copy.drawImage(canvas, 0, 0);
      const {data} = copy.getImageData(0, 0, width, height);
      const opaque = (x, y) => data[(y * width + x) * 4 + 3] > 250;
      const runsIn = y => [...Array(width).keys()].filter(x => opaque(x, y) && !opaque(x - 1, y));
      return Math.max(...[...Array(height).keys()].map(y => runsIn(y).length));
    });
    assert.equal(runs, 21);
    await pointAt(180, 2070, '.chart', true);
    await reads('.chosen h3', 'Frame 10: 10.0 ms');

    await page.drag('.plot', [0.1, 0.5], [0.8, 0.5]);
    await pointAt(0.99, 1);
    await matches('.moment', /^Frame 12,/);
    assert.deepEqual(await page.texts('.rule'), []);
  },

  async timedFrames() {
    await page.tabTo('.stage');
    await page.press(...Array(100).fill('ArrowRight'), 'Enter');
    await matches('.chosen h3', /^Frame 100: /);
    await matches('.brief .part', /Waits that began[^|]*wait_us/);
    await page.open('overview.html', {height: 720});
    await pointAt(1, 2, '.chart', true);
    assert.ok(await inView('.plot') && await inView('.chosen h3'));
    await matches('.lead', /^Frame \d+ took /);
    await matches('h2', /^Frame times\|Slowest frames\|Live bytes/);
  },

  async processes() {
    const titles = new Set();
    for (const pid of new Set(await page.texts('.pickable td:nth-child(2)'))) {
      await page.click('.pickable td:nth-child(2)', pid);
      await matches('.chosen h3', new RegExp(`^Frame \\d+, PID ${pid}: `));
      titles.add(await page.text('.chosen h3'));
      assert.ok((await page.texts('.part td')).filter(text => text === 'stream').length <= 1);
    }
    assert.equal(titles.size, 2);
    await page.open('frames.html');
    await matches('.moment', /^Highest: frame \d+, at/);
  },

  async sections() {
    await reads('.answer, .remark, .check', 'The answer.|A remark.|Passed within budget');
    await reads('.tiles dt', 'Hit rate|Largest|Wait|Delta bytes|Nothing');
    await reads('.tiles dd', '12.5%|9,223,372,036,854,775,807|16.6 ms|+374 KiB|not measured');
    await reads('.list div', 'Asideyes');
    await reads(
        'h2', 'Stock|Stacks|Empty|Sizes|Calls|No calls|One point|No points|Events|All figures');
    await matches(`${part(3)} .note`, /^None/);
    await reads(column(part(4), 3), '1|2|1');
    await page.click('th button', 'Distribution');
    await reads(column(part(4), 3), '1|1|2');
    await reads(`${part(6)} .note, ${part(8)} .note`, 'Nothing to show.|Nothing to show.');
    await reads(`${part(7)} .legend button`, 'One point3');
    await reads(`${part(9)} td`, '5 ns|start');
    await page.click('.stack .name', 'load');
    await reads('.stack li', 'load app.c:3|start app.c:2|main app.c:1');
  },

  async tables() {
    const [fruit, bytes] = [column(part(1), 1), column(part(1), 2)];
    assert.equal((await page.texts(fruit)).length, 10);
    await page.click('button', 'Show all 12 rows');
    await page.click('th button', 'Bytes');
    await matches(bytes, /^5.86 KiB\|5.37 KiB\|.*\|1.46 KiB\|500 B\|–$/);
    await page.click('th button', 'Bytes');
    await matches(bytes, /^500 B\|1.46 KiB\|.*\|–$/);
    await reads('[aria-sort=ascending]', 'Bytes');
    await page.click('th button', 'Fruit');
    await matches(fruit, /^Apple\|fig\|pear\|plum/);
    await page.click(`${part(1)} input`);
    await page.press(...'PE ');
    await reads(fruit, 'pear');
  },

  async bounded() {
    await reads(
        `${part(1)} .note`,
        'Not shown: 49,990 rows. This page holds the first 2,000 of 50,000 rows.');
    await matches(`${part(2)} .note`, /first \d\d\d of 3,000 rows/);
    await matches(`${part(2)} tr:first-child td`, /^1é+…$/);
    await matches(`${part(3)} .note`, /of 200,000 points, the highest in each/);
    await matches(`${part(3)} .legend`, /^Highest, at 123.5 msSpiky9.00 MiB$/);
    await matches(
        `${part(4)} .note`, /of 60,000 points.* 88 smaller names are part of “other”/);
    await matches(`${part(4)} .moment`, /^Highest, at 333 µs100 KiB$/);
  },

  async hostile() {
    const hostile = [
      '</script><!--', 'say "a", \'b\' \\ %s', 'two\\nlines\\x0d', '\\x1b[2J\\u009b red',
      `bad${'\ufffd'.repeat(8)}`, '=SUM(A1:A9)'
    ];
    for (const selector of ['.legend .name', BOXES, `${part(3)} td.name`]) {
      const shown = await page.texts(selector);
      hostile.forEach(name => assert(shown.includes(name), `${name} in ${selector}: ${shown}`));
    }
    await page.click(BOXES, hostile[0]);
    await reads('.about .name', hostile[0]);
    await pointAt(7000, 9000);
    await matches('.legend button', /Marks<\/script>\\x1b\[2J\ufffd$/);
    assert.equal(await page.run(() => document.scripts.length), 3);
  },

  /** However much is merged, each graph's whole is the report's figure. */
  async exact() {
    const {values} = JSON.parse(fs.readFileSync('figures.json'));
    const whole = () => page.run(() => {
      const amount = document.querySelector('.about strong');
      return Number((amount.title || amount.textContent).replace(/\D/g, ''));
    });
    const figures = {
      'Peak': values.peak_bytes,
      'Allocated bytes': values.allocated_bytes,
      'Allocations': values.allocations
    };
    for (const direction of ['Bottom-up', 'Top-down']) {
      await page.click('.switcher button', direction);
      for (const [weight, figure] of Object.entries(figures)) {
        await page.click('.switcher button', weight);
        assert.equal(await whole(), figure);
      }
    }
    const folded = (await page.texts(BOXES)).length;
    await page.click(`${part(2)} .table-foot button`);
    assert((await page.texts(BOXES)).length > folded);
    await pointAt(0.6, 1, '.chart', true);
    await agreesWithText('peak_bytes', 'sites');
    await page.drag('.plot', [0.3, 0.5], [0.5, 0.5]);
    await stretchAgreesWithText();
  },

  async others() {
    await matches('td', /0x10000000/);
    await page.open('budget.html');
    await matches('.check', /^Failed/);
    await page.open('all.html');
    await reads('#contents a', 'Peak|Leaks|Hotspots|Lifetimes|Reuse|Growth');
    assert.equal((await page.texts('.answer')).length, 6);
  },
};

async function main() {
  for (const name of names.split(',')) {
    await page.open(file);
    await scenarios[name]();
    await page.gather();
    assert.deepEqual(page.complaints, []);
    assert.deepEqual(page.requests.filter(url => !/^file:.*\.html$/.test(url)), []);
  }
}

main()
    .catch(error => {
      console.error(error, page.complaints);
      process.exitCode = 1;
    })
    .then(() => page.close());
