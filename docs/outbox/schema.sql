CREATE TABLE IF NOT EXISTS webhook_outbox (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- The idempotency key. The id would not do: a restored database hands it out again.
    key      uuid NOT NULL DEFAULT gen_random_uuid(),
    account  text NOT NULL,
    mode     text NOT NULL,
    type     text NOT NULL,
    order_id text NOT NULL,
    -- json keeps the text as it was written; jsonb would reorder it.
    payload  json NOT NULL,
    -- Why Barid refused the row. Correct the row and set this to NULL to try again.
    refusal  text
);

CREATE INDEX IF NOT EXISTS webhook_outbox_waiting ON webhook_outbox (id) WHERE refusal IS NULL;
