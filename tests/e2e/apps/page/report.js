// Uses each kind of traffic once, shows what it saw, and posts that to /report.

// Sends `reply` after the source's first message, so the second comes only if the first was not held back.
function converse(source, reply) {
  const heard = [];
  return new Promise((resolve, reject) => {
    source.onerror = () => reject(new Error(`${source.url} failed`));
    source.onmessage = ({data}) => {
      if (heard.push(data) === 1) return reply();
      source.close();
      resolve(heard);
    };
  });
}

async function observe() {
  await new Promise(resolve => addEventListener("load", resolve));
  const numbers = await fetch("numbers.json");
  const sum = (await numbers.json()).reduce((total, number) => total + number);
  // Nothing may be awaited between here and converse(), or the first message could go unheard.
  const socket = new WebSocket(`wss://${location.host}/live/socket`);
  const topic = crypto.randomUUID();
  const publish = () => fetch(`/live/publish?${topic}`, {method: "POST", body: "news"});
  return {
    color: getComputedStyle(document.querySelector("h1")).color,
    logoWidth: document.querySelector("img").naturalWidth,
    encoding: numbers.headers.get("Content-Encoding"),
    sum,
    socket: await converse(socket, () => socket.send("héllo")),
    events: await converse(new EventSource(`/live/events?${topic}`), publish),
    protocols: [...new Set(performance.getEntries().map(entry => entry.nextHopProtocol).filter(Boolean))],
  };
}

const report = JSON.stringify(await observe().catch(error => ({error: String(error)})), null, 1);
document.querySelector("pre").textContent = report;
await fetch("/report", {method: "POST", body: report});
