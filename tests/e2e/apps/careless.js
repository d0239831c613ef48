// Answers before it has read, keeps state on its connections, and holds requests until their clients go.
const crypto = require("crypto");
const http = require("http");
const stream = require("stream");

const FORGERY = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\ntheirs";
const uploads = [];
let polls = 0;

const routes = {
  "/early"(request, response) {
    const digest = crypto.createHash("sha256");
    request.on("data", (piece) => digest.update(piece));
    request.on("end", () => uploads.push(digest.digest("hex")));
    response.writeHead(202).end("accepted");
  },
  // It takes its time over each piece, and ends the response only once it has them all.
  "/storing"(request, response) {
    const isSized = request.url.endsWith("?sized");
    const digest = crypto.createHash("sha256");
    response.writeHead(202, isSized ? { "Content-Length": 8 } : {}).write("accepted");
    const sink = new stream.Writable({
      write(piece, _, next) {
        digest.update(piece);
        if (!isSized) response.write(".");
        setTimeout(next, 5);
      },
    });
    stream.pipeline(request, sink, (error) => {
      uploads.push(error ? error.message : digest.digest("hex"));
      response.end();
    });
  },
  "/uploads": (_, response) => response.end(uploads.join(" ")),
  "/late/200"(request, response) {
    const { socket } = request;
    response.writeHead(200, { "Content-Length": FORGERY.length }).end();
    setTimeout(() => socket.write(FORGERY), 50);
  },
  "/slow": (_, response) => setTimeout(() => response.end("mine"), 100),
  "/login"(request, response) {
    request.socket.user ??= request.headers.authorization?.split(" ")[1];
    response.writeHead(request.socket.user ? 200 : 401).end(request.socket.user);
  },
  "/poll"(_, response) {
    polls += 1;
    response.on("close", () => (polls -= 1));
  },
  "/polls": (_, response) => response.end(String(polls)),
};

http
  .createServer((request, response) => routes[request.url.split("?")[0]](request, response))
  .listen(process.argv[2], "127.0.0.1");
