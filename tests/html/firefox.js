// Drives headless Firefox over Marionette, its own protocol for WebDriver's commands.
const {spawn} = require('child_process');
const {once} = require('events');
const fs = require('fs');
const net = require('net');
const path = require('path');
const {setTimeout: sleep} = require('timers/promises');
const {pathToFileURL} = require('url');
const {Browser} = require('./browser.js');

const PREFERENCES = {
  'marionette.port': 0,
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'dom.ipc.processPrelaunch.enabled': false,
  'general.smoothScroll': false,
  'widget.gtk.overlay-scrollbars.enabled': true,
};
const KEYS = {
  Backspace: '\ue003',
  Tab: '\ue004',
  Enter: '\ue006',
  Escape: '\ue00c',
  ArrowLeft: '\ue012',
  ArrowUp: '\ue013',
  ArrowRight: '\ue014',
  ArrowDown: '\ue015'
};
const LAST_MESSAGE = 'no more messages';

class Firefox extends Browser {
  constructor() {
    super();
    this.profile = fs.mkdtempSync(path.resolve('firefox-'));
    const lines =
        Object.entries(PREFERENCES).map(pair => `user_pref(${JSON.stringify(pair).slice(1, -1)});`);
    fs.writeFileSync(path.join(this.profile, 'user.js'), lines.join('\n'));
    // The window's size, the theme and the console are only within reach of the browser's own code.
    const env = {...process.env, HOME: this.profile, MOZ_REMOTE_ALLOW_SYSTEM_ACCESS: '1'};
    this.child = spawn(
        'firefox-esr', ['--headless', '--marionette', '--no-remote', '--profile', this.profile],
        {stdio: 'ignore', env});
    this.exited = once(this.child, 'close');
    this.waiting = [];
    this.unread = Buffer.alloc(0);
  }

  async connect() {
    const file = path.join(this.profile, 'MarionetteActivePort');
    const port = () => fs.existsSync(file) && Number(fs.readFileSync(file, 'utf8'));
    while (!port()) {
      if (this.child.exitCode !== null)
        throw new Error('Firefox did not start');
      await sleep(50);
    }
    this.socket = net.connect(port(), '127.0.0.1').setNoDelay();
    await once(this.socket.on('data', bytes => this.receive(bytes)), 'data');
    await this.send('WebDriver:NewSession', {timeouts: {script: 300000}});
    await this.send('WebDriver:SetWindowRect', {width: 1366, height: 1100});
  }

  /** A message is its length, a colon and JSON. The first is a greeting. */
  receive(bytes) {
    this.unread = Buffer.concat([this.unread, bytes]);
    for (let colon; (colon = this.unread.indexOf(':')) > 0;) {
      const end = colon + 1 + Number(this.unread.subarray(0, colon).toString());
      if (end > this.unread.length)
        return;
      const message = JSON.parse(this.unread.subarray(colon + 1, end));
      this.unread = this.unread.subarray(end);
      const [, id, error, result] = Array.isArray(message) ? message : [];
      if (id !== undefined)
        error ? this.waiting[id].reject(new Error(error.message)) :
                this.waiting[id].resolve(result);
    }
  }

  send(command, parameters = {}) {
    return new Promise((resolve, reject) => {
      const text =
          JSON.stringify([0, this.waiting.push({resolve, reject}) - 1, command, parameters]);
      this.socket.write(`${Buffer.byteLength(text)}:${text}`);
    });
  }

  /** Runs a function in the page. */
  async run(code, ...args) {
    const script = `return (${code})(...arguments)`;
    return (await this.send('WebDriver:ExecuteScript', {script, args})).value;
  }

  async runInBrowser(code, ...args) {
    await this.send('Marionette:SetContext', {value: 'chrome'});
    const result = await this.run(code, ...args);
    await this.send('Marionette:SetContext', {value: 'content'});
    return result;
  }

  async open(file, {dark = false, width = 1280, height = 900} = {}) {
    if (!this.socket)
      await this.connect();
    await this.resize(width, height);
    await this.runInBrowser(scheme => {
      window.Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', scheme);
    }, dark ? 0 : 1);
    await this.send('WebDriver:Navigate', {url: pathToFileURL(file).href});
    await this.settle();
  }

  async resize(width, height) {
    await this.runInBrowser((wide, high) => {
      const size = {minWidth: wide, maxWidth: wide, minHeight: high, maxHeight: high};
      Object.assign(window.gBrowser.selectedBrowser.style, size);
    }, `${width}px`, `${height}px`);
    while (await this.run(() => `${innerWidth} ${innerHeight}`) !== `${width} ${height}`)
      await sleep(20);
  }

  /** The page's process sends its messages late but in order, so one of ours marks their end. */
  async gather() {
    await this.settle();
    await this.run(text => window.reportError(text), LAST_MESSAGE);
    for (;; await sleep(20)) {
      const messages = await this.runInBrowser(() => {
        const all = window.Services.console.getMessageArray().map(each => each.message);
        window.Services.console.reset();
        return all;
      });
      const others = messages.filter(text => !text.includes(LAST_MESSAGE));
      this.complaints.push(...others.filter(text => /file:[^ ]*\.html/.test(text)));
      if (others.length < messages.length)
        return;
    }
  }

  async perform(type, actions) {
    await this.send('WebDriver:PerformActions', {actions: [{type, id: type, actions}]});
    await this.settle();
  }

  mouse(type, x, y) {
    const actions = {
      mouseMoved: {type: 'pointerMove', x: Math.round(x), y: Math.round(y), duration: 0},
      mousePressed: {type: 'pointerDown', button: 0},
      mouseReleased: {type: 'pointerUp', button: 0},
    };
    return this.perform('pointer', [actions[type]]);
  }

  /** Each is a character, or a name such as "ArrowDown". */
  press(...keys) {
    const strokes = key => ['keyDown', 'keyUp'].map(type => ({type, value: KEYS[key] || key}));
    return this.perform('key', keys.flatMap(strokes));
  }

  async screenshot(file) {
    const {value} = await this.send('WebDriver:TakeScreenshot', {full: false});
    fs.writeFileSync(file, Buffer.from(value, 'base64'));
  }

  async close() {
    if (this.socket)
      this.socket.destroy();
    this.child.kill();
    await this.exited;
  }
}

module.exports = {Firefox};
