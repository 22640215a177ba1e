// Keeps the page up to date. The server renders everything; this fetches the
// page again whenever it is told of a change, and says so when it cannot.
"use strict";

const silenceLimit = 15000; // three heartbeats
const retryPause = 2000;
const labels = { live: "Live", replaying: "Reading the history", lost: "Bus lost", no_agent: "No agent", offline: "Disconnected", snapshot: "Connecting" };

let source, timer, shown;
let wanted = false, fetching = false;

function show(state) {
  document.body.dataset.state = state;
  const connection = document.getElementById("connection");
  if (connection.textContent !== labels[state]) connection.textContent = labels[state];
  document.getElementById("offline").hidden = state !== "offline";
}

function disconnect() {
  clearTimeout(timer);
  source?.close();
  source = undefined;
}

function fail() {
  disconnect();
  show("offline");
  timer = setTimeout(reconnect, retryPause);
}

function expectHeartbeat() {
  clearTimeout(timer);
  timer = setTimeout(fail, silenceLimit);
}

function connect() {
  disconnect();
  // A browser has few connections for each host, and a hidden tab needs none.
  if (document.hidden) return show("snapshot");
  source = new EventSource("live");
  source.onerror = fail;
  source.onmessage = (message) => {
    expectHeartbeat();
    if (message.data === "changed") refresh();
  };
  expectHeartbeat();
}

// An EventSource cannot tell an expired session from an outage; fetching the page can.
function reconnect() {
  connect();
  fetch("api/runs?limit=1", { signal: AbortSignal.timeout(retryPause) })
    .then((answer) => answer.status === 401 && location.reload(), () => {});
}

async function refresh() {
  wanted = true;
  if (fetching) return;
  fetching = true;
  try {
    while (wanted) {
      wanted = false;
      const answer = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(silenceLimit) });
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      const main = page.getElementById("main");
      if (!main?.dataset.bus) throw new Error(`the dashboard answered ${answer.status}`);
      document.title = page.title;
      replaceMain(main);
      if (source?.readyState === EventSource.OPEN) show(main.dataset.bus);
    }
  } catch {
    fail();
  } finally {
    fetching = false;
  }
}

// replaceMain keeps what the reader has scrolled and focused.
function replaceMain(main) {
  const html = main.outerHTML;
  if (html === shown) return;
  shown = html;
  const old = document.getElementById("main");
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  const scrolled = [...old.querySelectorAll(".scroll")].map((e) => [e.id, e.scrollLeft]);
  old.replaceWith(main);
  for (const [id, left] of scrolled) document.getElementById(id)?.scrollTo({ left });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  showAges();
}

function showAges() {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const format = new Intl.RelativeTimeFormat("en");
  for (const time of document.querySelectorAll("time")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const [unit, length] = units.find(([, length]) => seconds >= length) ?? [];
    time.dataset.age = unit ? format.format(-Math.floor(seconds / length), unit) : "just now";
  }
}

document.addEventListener("visibilitychange", connect);

shown = document.getElementById("main").outerHTML;
showAges();
setInterval(showAges, 30000);
connect();
