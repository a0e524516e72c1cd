// The page around the reports: its title, contents, theme and shortcuts.
import {readData} from './data.js';
import {fill, make} from './dom.js';
import {label} from './format.js';
import {reportElement} from './report.js';

const byId = id => document.getElementById(id);

function showTrace({command, started, duration}) {
  document.title = `${command.slice(0, 100)} – yprof`;
  fill(byId('command'), command).title = command;
  const date = new Date(started / 1e6);
  const when = date.toLocaleString('en-GB', {dateStyle: 'long', timeStyle: 'long'});
  fill(byId('recorded'), `${label(duration, 'duration')} recorded`, started > 0 && ` on ${when}`);
}

function showContents(several) {
  const titles = [...document.querySelectorAll(several ? 'article > h1' : '.card-head > h2')];
  fill(byId('contents'), titles.map((title, index) => {
    const id = title.closest('.card, article').id = `part-${index + 1}`;
    return make('a', {href: `#${id}`}, title.firstChild.textContent);
  }));
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  fill(byId('theme'), dark ? 'Light' : 'Dark');
  document.dispatchEvent(new Event('theme'));
}

function followTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)');
  setTheme(system.matches);
  system.addEventListener('change', () => setTheme(system.matches));
  byId('theme').addEventListener(
      'click', () => setTheme(document.documentElement.dataset.theme !== 'dark'));
}

function focusSearch(event) {
  const search =
      [...document.querySelectorAll('[data-shortcut="/"]')].find(input => input.offsetParent);
  if (event.key === '/' && search && event.target.tagName !== 'INPUT') {
    event.preventDefault();
    search.focus();
  }
}

const page = readData();
followTheme();
showTrace(page);
fill(byId('reports'), page.reports.map(report => reportElement(report, page.duration)));
showContents(page.reports.length > 1);
document.addEventListener('keydown', focusSearch);
