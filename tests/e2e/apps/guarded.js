// Says "admin" for its private pages. It finds the path in both of the usual ways, and routes as Express does:
// whatever the letter case, and with or without a final slash.
const http = require("http");
const url = require("url");

const PRIVATE = [/^\/admin(\/|$)/i, /^\/metrics\/?$/i];

http.createServer((request, response) => {
  const paths = [new URL(request.url, "http://localhost").pathname, url.parse(request.url).pathname];
  response.end(paths.some((path) => PRIVATE.some((page) => page.test(path))) ? "admin" : "public");
}).listen(Number(process.argv[2]), "127.0.0.1");
