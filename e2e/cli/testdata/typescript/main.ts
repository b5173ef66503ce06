// Creates an endpoint, publishes an event and resends it, through types that
// openapi-typescript has generated from docs/openapi.json.
import createClient from "openapi-fetch";
import type { paths } from "./barid.js";

declare const process: { argv: string[]; env: Record<string, string> };

const [account, url] = process.argv.slice(2);
const barid = createClient<paths>({
  baseUrl: process.env.BARID_URL,
  headers: { Authorization: `Bearer ${process.env.BARID_KEY}` },
});

const endpoint = await barid.POST("/v1/accounts/{account}/endpoints", {
  params: { path: { account } },
  body: { url, mode: "test" },
});
if (endpoint.error) throw new Error(endpoint.error.detail);

const published = await barid.POST("/v1/events", {
  body: {
    account,
    mode: "test",
    type: "payment.succeeded",
    idempotency_key: "pay_1042:succeeded",
    payload: { id: "pay_1042", amount: 25000 },
  },
});
if (published.error) throw new Error(published.error.detail);

for (const delivery of published.data.deliveries) {
  const resent = await barid.POST("/v1/deliveries/{id}/resend", {
    params: { path: { id: delivery.id } },
    body: { reason: "ticket 7781" },
  });
  if (resent.error) throw new Error(resent.error.detail);
  console.log(`resent ${resent.data.event} as ${resent.data.id}`);
}
