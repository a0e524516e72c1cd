// Drives headless Chromium over its DevTools pipe, with the input events that a person causes.
const {spawn} = require('child_process');
const {once} = require('events');
const fs = require('fs');
const path = require('path');
const {pathToFileURL} = require('url');
const {Browser} = require('./browser.js');

const FLAGS = [
  '--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
  '--disable-background-networking', '--disable-component-update', '--disable-dev-shm-usage',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--remote-debugging-pipe',
  '--hide-scrollbars'
];

class Chromium extends Browser {
  constructor() {
    super();
    this.profile = fs.mkdtempSync(path.resolve('chromium-'));
    const root = process.getuid() === 0 ? ['--no-sandbox'] : [];
    this.child = spawn(
        'chromium', [...FLAGS, ...root, `--user-data-dir=${this.profile}`],
        {stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe']});
    this.exited = once(this.child, 'close');
    this.waiting = [];
    let unread = '';
    this.child.stdio[4].setEncoding('utf8').on('data', text => {
      const messages = (unread + text).split('\0');
      unread = messages.pop();
      messages.forEach(message => this.receive(JSON.parse(message)));
    });
  }

  receive({id, method, params, result, error}) {
    if (method === 'Page.loadEventFired')
      this.loaded();
    else if (method === 'Network.requestWillBeSent')
      this.requests.push(params.request.url);
    else if (/consoleAPICalled|exceptionThrown|entryAdded|DialogOpening/.test(method))
      this.complaints.push(JSON.stringify(params));
    else if (!method)
      error ? this.waiting[id].reject(new Error(error.message)) : this.waiting[id].resolve(result);
  }

  send(method, params = {}) {
    return new Promise((resolve, reject) => {
      const id = this.waiting.push({resolve, reject}) - 1;
      this.child.stdio[3].write(`${JSON.stringify({id, method, params, sessionId: this.tab})}\0`);
    });
  }

  async open(file, {dark = false, width = 1280, height = 900, hash = ''} = {}) {
    if (!this.tab) {
      const {targetId} = await this.send('Target.createTarget', {url: 'about:blank'});
      this.tab = (await this.send('Target.attachToTarget', {targetId, flatten: true})).sessionId;
      for (const domain of ['Page', 'Runtime', 'Log', 'Network'])
        await this.send(`${domain}.enable`);
    }
    await this.resize(width, height);
    const features = [{name: 'prefers-color-scheme', value: dark ? 'dark' : 'light'}];
    await this.send('Emulation.setEmulatedMedia', {features});
    const loading = new Promise(resolve => this.loaded = resolve);
    await this.send('Page.navigate', {url: pathToFileURL(file).href + hash});
    await loading;
    await this.settle();
  }

  async resize(width, height) {
    await this.send(
        'Emulation.setDeviceMetricsOverride', {width, height, deviceScaleFactor: 1, mobile: false});
  }

  async close() {
    this.tab = undefined;
    this.send('Browser.close').catch(() => {});
    await this.exited;
  }

  /** Runs a function in the page. */
  async run(code, ...values) {
    const expression = `(${code})(...${JSON.stringify(values)})`;
    const {result, exceptionDetails} =
        await this.send('Runtime.evaluate', {expression, returnByValue: true, awaitPromise: true});
    if (exceptionDetails)
      throw new Error(result.description);
    return result.value;
  }

  async mouse(type, x, y, pressed = type !== 'mouseMoved') {
    const button = pressed ? 'left' : 'none';
    await this.send('Input.dispatchMouseEvent', {type, x, y, button, clickCount: 1});
    await this.settle();
  }

  /** Each is a character, or a name such as "ArrowDown". */
  async press(...keys) {
    for (const key of keys) {
      const text = key === 'Enter' ? '\r' : key.length === 1 ? key : undefined;
      const windowsVirtualKeyCode = {Tab: 9, Enter: 13, Escape: 27, Backspace: 8}[key];
      await this.send(
          'Input.dispatchKeyEvent', {type: 'keyDown', key, text, windowsVirtualKeyCode});
      await this.send('Input.dispatchKeyEvent', {type: 'keyUp', key, windowsVirtualKeyCode});
    }
    await this.settle();
  }

  async screenshot(file) {
    const {data} = await this.send('Page.captureScreenshot');
    fs.writeFileSync(file, Buffer.from(data, 'base64'));
  }
}

module.exports = {Chromium};
