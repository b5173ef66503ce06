// A receiver for the xpay profile. It verifies each webhook, stores it as
// $INBOX/<event id>.json, and only then answers. Do the real work from there.
//
//   WEBHOOK_SECRET=whsec_… INBOX=./inbox PORT=9000 node receiver.mjs
import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { link, mkdir, open, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";

const { WEBHOOK_SECRET: secret, INBOX: inbox = "inbox", PORT: port = 9000 } = process.env;
const maxBody = 2 << 20;
const toleranceSeconds = 300;

// During a rotation the header has two v1 values, and either may be ours.
function verified(header, body) {
  const parts = header.split(",");
  const t = parts.find((part) => part.startsWith("t="))?.slice(2);
  const want = Buffer.from("v1=" + createHmac("sha256", secret).update(`${t}.`).update(body).digest("hex"));
  const matches = (got) => got.length === want.length && timingSafeEqual(got, want);
  return parts.some((part) => matches(Buffer.from(part))) && Math.abs(Date.now() / 1000 - Number(t)) <= toleranceSeconds;
}

async function readEvent(request) {
  if (!(Number(request.headers["content-length"]) <= maxBody)) throw new Error("too long");
  const body = Buffer.concat(await request.toArray());
  if (!verified(request.headers["xpay-signature"] ?? "", body)) throw new Error("bad signature");
  const { id } = JSON.parse(body);
  if (!/^evt_\w{1,64}$/.test(id)) throw new Error("bad id");
  return { id, body };
}

// The event gets its name only once it is whole and on disk. A link never
// replaces a file, so a duplicate changes nothing.
async function store({ id, body }) {
  const draft = join(inbox, `.draft-${randomUUID()}`);
  const file = await open(draft, "wx", 0o600);
  try {
    await file.writeFile(body);
    await file.sync();
    await link(draft, join(inbox, `${id}.json`));
  } catch (error) {
    if (error.code !== "EEXIST") throw error;
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
  const folder = await open(inbox);
  await folder.sync().finally(() => folder.close());
}

async function receive(request, response) {
  const event = await readEvent(request).catch(() => null);
  if (!event) return response.writeHead(400).end("not a signed, recent event");
  try {
    await store(event);
    response.end();
  } catch (error) {
    console.error(error);
    response.writeHead(500).end("not stored"); // It will be sent again.
  }
}

if (!secret) throw new Error("set WEBHOOK_SECRET to the endpoint's secret");
await mkdir(inbox, { recursive: true, mode: 0o700 });
const server = createServer(receive).listen(port, "127.0.0.1", () => {
  console.error(`listening on http://127.0.0.1:${server.address().port}`);
});
