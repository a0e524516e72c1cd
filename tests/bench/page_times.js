// page_times.js PAGE: the seconds until Chromium has drawn the page, and until it has answered a
// click and a drag on its chart.
const {Chromium} = require('../html/chromium.js');

const page = new Chromium();
const now = () => page.run(() => performance.now() / 1000);

async function secondsOf(action) {
  const start = await now();
  await action();
  if (!await page.text('.selection h3'))
    throw new Error('the chart did not answer');
  return await now() - start;
}

async function main() {
  await page.open(process.argv[2], {height: 720});
  const opened = await now();
  const moment = await secondsOf(() => page.click('.plot'));
  await page.click('button', 'Close');
  const stretch = await secondsOf(() => page.drag('.plot', [0.2, 0.5], [0.8, 0.5]));
  console.log(opened, moment, stretch);
}

main().finally(() => page.close());
