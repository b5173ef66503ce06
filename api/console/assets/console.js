// The server renders every page. This script adds what HTML cannot: times in
// the viewer's zone, forms that keep their input when refused, regions that
// follow a delivery, and copying.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const main = () => document.querySelector('main');

// Times

const zone = { timeZoneName: 'short' };
const day = { month: 'short', day: 'numeric' };
const minute = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' };
const styles = { minute: { ...day, ...minute }, second: { ...day, ...minute, second: '2-digit' } };
const units = [['day', 86400], ['hour', 3600], ['minute', 60], ['second', 1]];
const inUTC = () => localStorage.getItem('barid.zone') === 'utc';

function format(at, style) {
  if (style === 'ago') {
    const seconds = (at - Date.now()) / 1000;
    const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? [];
    return unit ? new Intl.RelativeTimeFormat('en').format(Math.round(seconds / size), unit) : 'just now';
  }
  const year = at.getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  return at.toLocaleString('en', { ...styles[style], year, timeZone: inUTC() ? 'UTC' : undefined });
}

function showTimes() {
  for (const time of all('time[data-style]')) {
    const text = format(new Date(time.dateTime), time.dataset.style);
    if (time.textContent !== text) time.textContent = text; // A write would drop the reader's selection.
  }
  for (const title of all('svg title[data-at]:empty')) {
    title.textContent = `${format(new Date(title.dataset.at), 'minute')}: ${title.dataset.text}`;
  }
}

// A datetime-local input has no zone, so the instant travels in the hidden input before it.
const wallClock = (at) => new Date(at - (inUTC() ? 0 : at.getTimezoneOffset() * 60000)).toISOString().slice(0, 16);

function localize() {
  for (const title of all('svg title[data-at]')) title.textContent = '';
  showTimes();
  for (const input of all('input[type=datetime-local]')) {
    const instant = input.previousElementSibling.value;
    input.value = instant && wallClock(new Date(instant));
  }
  const parts = new Intl.DateTimeFormat('en', zone).formatToParts();
  const name = inUTC() ? 'UTC' : parts.find((part) => part.type === 'timeZoneName').value;
  for (const label of all('[data-zone]')) label.textContent = name;
  for (const toggle of all('[data-utc]')) toggle.checked = inUTC();
}

// Live regions

const rendered = new Map(); // each region's HTML as the server last sent it
let timer;
let shownPath = location.pathname;
let generation = 0; // a poll that a submission has overtaken is dropped

async function load(url, options) {
  const response = await fetch(url, options);
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  return { response, page, signedOut: new URL(response.url).pathname === '/console/sign-in' };
}

function settle() {
  rendered.clear();
  for (const region of all('[data-live]')) rendered.set(region.id, region.innerHTML);
  localize();
  schedule();
}

function schedule() {
  clearTimeout(timer);
  const wait = Number(main().dataset.poll);
  if (wait) timer = setTimeout(poll, wait);
}

async function poll() {
  const started = generation;
  if (document.hidden) return schedule();
  // A failed poll leaves the page as it is, and the next one tries again.
  const loaded = await load(location.href).catch(() => null);
  if (started !== generation) return;
  if (loaded?.signedOut || loaded?.response.status === 404) return location.reload();
  document.getElementById('stale').hidden = Boolean(loaded?.response.ok);
  if (loaded?.response.ok) {
    for (const fresh of all('[data-live]', loaded.page)) refresh(fresh);
    // A button that has just appeared needs its dialog.
    main().append(...all('dialog[id]', loaded.page).filter(({ id }) => !document.getElementById(id)));
    main().dataset.poll = loaded.page.querySelector('main').dataset.poll;
  }
  schedule();
}

// refresh replaces a region that has changed, and keeps what the reader has opened and focused.
function refresh(fresh) {
  const region = document.getElementById(fresh.id);
  if (!region || rendered.get(fresh.id) === fresh.innerHTML) return;
  rendered.set(fresh.id, fresh.innerHTML);
  const opened = all('details[id][open]', region).map((details) => details.id);
  const focused = region.contains(document.activeElement) && document.activeElement.id;
  region.replaceChildren(...fresh.childNodes);
  for (const id of opened) document.getElementById(id)?.setAttribute('open', '');
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  showTimes();
}

// Forms

function announce(text) {
  const toast = document.getElementById('toast');
  toast.textContent = text;
  setTimeout(() => toast.textContent === text && (toast.textContent = ''), 4000);
}

function refuse(form, text, field) {
  const alert = Object.assign(document.createElement('p'), { className: 'refusal', role: 'alert', textContent: text });
  const buttons = form.querySelector('.buttons');
  if (buttons) buttons.before(alert);
  else form.append(alert);
  const input = field && form.querySelector(`[name="${CSS.escape(field)}"]`);
  input?.closest('details')?.setAttribute('open', '');
  input?.setAttribute('aria-invalid', 'true');
  input?.focus();
}

// show puts the answer to a form in place. The address becomes one that is
// safe to reload, so a secret is never made twice.
function show(page, url) {
  generation++;
  const moved = new URL(url).pathname !== location.pathname;
  history[moved ? 'pushState' : 'replaceState'](null, '', url);
  shownPath = location.pathname;
  document.title = page.title;
  document.getElementById('app').replaceWith(page.getElementById('app'));
  settle();
  if (moved) scrollTo(0, 0);
  const target = document.querySelector('main [data-focus]');
  (target ?? main()).focus({ preventScroll: !target });
}

async function submit(form) {
  if (form.ariaBusy) return;
  form.ariaBusy = 'true';
  form.querySelector('.refusal')?.remove();
  for (const input of all('[aria-invalid]', form)) input.removeAttribute('aria-invalid');
  try {
    const { response, page, signedOut } = await load(form.action, { method: 'POST', body: new URLSearchParams(new FormData(form)) });
    if (signedOut) return location.reload();
    if (response.ok) {
      show(page, new URL(response.headers.get('Content-Location') ?? response.url, location).href);
      return announce(form.dataset.done ?? '');
    }
    const problem = page.getElementById('problem');
    refuse(form, problem?.textContent ?? `The server answered ${response.status}. Try again.`, problem?.dataset.field);
  } catch {
    refuse(form, 'No answer came from the server. Check whether the change was made before you try again.');
  }
  form.ariaBusy = null;
}

async function copy(button) {
  const { copy: id, copyUrl: url } = button.dataset;
  try {
    const response = url && (await fetch(url));
    if (response && (!response.ok || response.redirected)) throw new Error(response.statusText);
    await navigator.clipboard.writeText(response ? await response.text() : document.getElementById(id).textContent);
    announce('Copied');
  } catch {
    // The clipboard is closed to pages on plain HTTP.
    const text = id && document.getElementById(id);
    if (text) {
      text.closest('[hidden]')?.removeAttribute('hidden');
      text.scrollIntoView({ block: 'nearest' });
      getSelection().selectAllChildren(text);
    }
    announce('The browser would not copy it. Copy it by hand.');
  }
}

document.addEventListener('submit', (event) => {
  if (!('done' in event.target.dataset)) return;
  event.preventDefault();
  submit(event.target);
});

document.addEventListener('click', (event) => {
  const button = event.target.closest('button');
  if (!button) return;
  // The second half of a double click may land on the page that the first brought.
  if (event.detail > 1) return event.preventDefault();
  if (button.dataset.open) document.getElementById(button.dataset.open).showModal();
  if ('close' in button.dataset) button.closest('dialog').close();
  if (button.dataset.copy || button.dataset.copyUrl) copy(button);
});

document.addEventListener('input', ({ target }) => {
  target.closest('[data-preview]')?.classList.add('edited');
  if (target.type === 'datetime-local') {
    target.previousElementSibling.value = target.value && new Date(target.value + (inUTC() ? 'Z' : '')).toISOString();
  }
  if ('utc' in target.dataset) {
    localStorage.setItem('barid.zone', target.checked ? 'utc' : 'local');
    localize();
  }
});

document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target.closest('input, textarea, select, dialog')) return;
  event.preventDefault();
  document.getElementById('q')?.focus();
});

// Going back over an address that show pushed needs that page again.
addEventListener('popstate', () => shownPath !== location.pathname && location.reload());

// A link to an attempt opens it.
const linked = document.getElementById(location.hash.slice(1));
if (linked instanceof HTMLDetailsElement) linked.open = true;

setInterval(showTimes, 5000);
settle();
