// speedscope.js TRACE: opens a trace in the speedscope on PATH, and prints what it made of each
// track. A warning of its importer is a failure.
const assert = require('assert').strict;
const {execSync} = require('child_process');
const fs = require('fs');
const path = require('path');
const {Chromium} = require('../html/chromium.js');

const page = new Chromium();

/** Runs in the page. Gives the file that speedscope's Export button saves. */
async function importAndExport(trace) {
  const until = async found => {
    while (!found())
      await new Promise(done => setTimeout(done, 50));
    return found();
  };
  const button = () => [...document.querySelectorAll('div')].reverse().find(
      element => /Export$/.test(element.textContent));
  let saved = null;
  HTMLAnchorElement.prototype.click = () => {};
  URL.createObjectURL = blob => saved = blob;
  (await until(() => window.speedscope)).loadFileFromBase64('trace.json', trace);
  await until(() => {
    if (!saved && button())
      button().click();
    return saved;
  });
  return saved.text();
}

function describe({name, events}) {
  const opened = events.filter(event => event.type === 'O');
  let [open, depth] = [0, 0];
  for (const {type} of events)
    depth = Math.max(depth, open += type === 'O' ? 1 : -1);
  const names = new Set(opened.map(event => event.frame)).size;
  return [name.match(/(\w*) \(tid/)[1], {slices: opened.length, depth, names}];
}

async function main() {
  const command = fs.realpathSync(execSync('command -v speedscope').toString().trim());
  // It takes a file from a script only if its address names one.
  fs.writeFileSync('empty.js', '');
  const hash = `#localProfilePath=${path.resolve('empty.js')}`;
  await page.open(path.resolve(command, '../../dist/release/index.html'), {hash});
  const saved = await page.run(importAndExport, fs.readFileSync(process.argv[2], 'base64'));
  assert.deepEqual(page.complaints.filter(text => text.startsWith('{"type":"warning"')), []);
  console.log(JSON.stringify(Object.fromEntries(JSON.parse(saved).profiles.map(describe))));
}

main()
    .catch(error => {
      console.error(error);
      process.exitCode = 1;
    })
    .then(() => page.close());
