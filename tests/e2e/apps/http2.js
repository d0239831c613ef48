// Node's own HTTP/2 server. It speaks TLS if a certificate and its key follow the port.
const fs = require("fs");
const http2 = require("http2");

const [port, cert, key] = process.argv.slice(2);
const runs = {};
let sessions = 0;

const routes = {
  // Sends the body back as it comes, and then the request's trailers.
  "/echo"(stream) {
    let trailers = {};
    stream.on("trailers", (fields) => (trailers = fields));
    stream.on("wantTrailers", () => stream.sendTrailers(trailers));
    stream.respond({ ":status": 200 }, { waitForTrailers: true });
    stream.pipe(stream);
  },
  "/hints"(stream) {
    stream.additionalHeaders({ ":status": 103, link: "</a.css>" });
    stream.end("page");
  },
  // Counts its runs by query, and closes the connection gracefully after every few.
  "/once"(stream, query) {
    const { session } = stream;
    runs[query] = (runs[query] ?? 0) + 1;
    session.served = (session.served ?? 0) + 1;
    stream.on("end", () => stream.end(query)).resume();
    if (session.served === 7) session.close();
  },
  "/runs": (stream) => stream.end(JSON.stringify({ runs, sessions })),
};

const options = { settings: { maxConcurrentStreams: 4 } };
const server = cert
  ? http2.createSecureServer({ ...options, cert: fs.readFileSync(cert), key: fs.readFileSync(key) })
  : http2.createServer(options);
server.on("session", () => (sessions += 1));
server.on("stream", (stream, head) => {
  const [path, query] = head[":path"].split("?");
  stream.on("error", () => {});
  routes[path](stream, query);
});
server.listen(port, "127.0.0.1");
