/** Runs in the sandbox: a page, its script and a WebSocket. It prints each request, as a line of JSON. */

import { createHash } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";

const PAGE = '<!doctype html><link rel="icon" href="data:,"><p id="said"></p><script src="/app.js"></script>';
const SCRIPT = `
  const socket = new WebSocket("ws://" + location.host + "/socket");
  socket.onopen = () => socket.send("hello");
  socket.onmessage = (event) => { said.textContent = event.data; said.className = "answered"; };
  socket.onclose = () => { said.className = "closed"; };`;

function record({ url, rawHeaders }: IncomingMessage): void {
  console.log(JSON.stringify({ url, rawHeaders }));
}

const server = createServer((request, response) => {
  record(request);
  const [type, body] = request.url === "/app.js" ? ["javascript", SCRIPT] : ["html", PAGE];
  response.writeHead(200, { "content-type": `text/${type}`, "set-cookie": "own=kept" }).end(body);
});

server.on("upgrade", (request, socket) => {
  record(request);
  const key = `${request.headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  socket.write("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n");
  socket.write(`Sec-WebSocket-Accept: ${createHash("sha1").update(key).digest("base64")}\r\n\r\n`);
  // One short text frame: two bytes, a mask of four, and the text.
  let frame = Buffer.alloc(0);
  socket.on("data", (piece: Buffer) => {
    frame = Buffer.concat([frame, piece]);
    if (frame.length !== 6 + ((frame[1] ?? 0) & 0x7f)) return;
    const text = frame.subarray(6).map((byte, at) => byte ^ frame.readUInt8(2 + (at % 4)));
    const answer = Buffer.from(`${text} from ${process.cwd()}`);
    socket.write(Buffer.concat([Buffer.of(0x81, answer.length), answer]));
  });
});

server.listen(18300, () => console.error("listening"));
