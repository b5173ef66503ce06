-- One text for both databases: it is a Go template, and .Postgres says which.
-- Times are microseconds since 1970. Zero and '' stand for none.

-- The first three tables have one row each, apart so that their writers never wait for one another.

-- version rises with each change to endpoints and the pause; every process mirrors those.
CREATE TABLE catalog (version bigint NOT NULL, paused boolean NOT NULL, key_check {{.Bytes}});
INSERT INTO catalog VALUES (0, false, NULL);

-- The scheduler's lease, and what it last reported.
CREATE TABLE scheduler (epoch bigint NOT NULL, expires_at bigint NOT NULL, oldest_due bigint NOT NULL, trouble text NOT NULL);
INSERT INTO scheduler VALUES (0, 0, 0, '');

-- No event with an id at or below the fence may be published any more, so the feed can read up to it.
CREATE TABLE feed (fence bigint NOT NULL);
INSERT INTO feed VALUES (0);

-- Always empty. Inserting into it aborts a transaction that was sent in one round trip.
CREATE TABLE assertions (holds boolean NOT NULL CHECK (holds));

CREATE TABLE nodes (
    number  {{.Key}},       -- part of every id that the process makes
    token   bigint NOT NULL, -- tells it from an earlier holder of the number
    sockets bigint NOT NULL, -- attempts that it can have in flight
    seen_at bigint NOT NULL
);

CREATE TABLE accounts (
    id                  text PRIMARY KEY,
    name                text NOT NULL DEFAULT '',
    members             text NOT NULL DEFAULT '[]', -- JSON
    mute_failure_emails boolean NOT NULL DEFAULT false,
    created_at          bigint NOT NULL
);
CREATE INDEX accounts_by_age ON accounts (created_at, id);

CREATE TABLE endpoints (
    id               {{.Key}},
    version          bigint NOT NULL, -- the catalog's, at the last change
    account          text NOT NULL,
    mode             text NOT NULL,
    url              text NOT NULL,   -- with credentials masked
    description      text NOT NULL,
    event_types      text NOT NULL,   -- separated by spaces
    profile          text NOT NULL,
    max_in_flight    bigint NOT NULL,
    rate_limit       bigint NOT NULL,
    status           text NOT NULL,
    disabled_reason  text NOT NULL,
    disabled_at      bigint NOT NULL,
    armed_at         bigint NOT NULL, -- last enabled or given a new URL
    rotation_ends_at bigint NOT NULL,
    recovery         bigint NOT NULL, -- the one that is running
    recovery_rate    bigint NOT NULL,
    sealed           {{.Bytes}} NOT NULL -- the whole URL, secrets and headers, encrypted
);
CREATE INDEX endpoints_by_version ON endpoints (version);
CREATE INDEX endpoints_by_account ON endpoints (account, id);

CREATE TABLE health (
    endpoint        {{.Key}},
    last_success_at bigint NOT NULL,
    failing_since   bigint NOT NULL,
    last_cause      text NOT NULL,
    last_message    text NOT NULL
){{if .Postgres}} WITH (fillfactor = 50){{end}};
CREATE INDEX health_failing ON health (failing_since) WHERE failing_since > 0;

-- An event's id holds its time.
CREATE TABLE events (
    id               {{.Key}},
    account          text NOT NULL,
    mode             text NOT NULL,
    type             text NOT NULL,
    origin           text NOT NULL,
    api_version      text NOT NULL,
    api_version_sent boolean NOT NULL, -- by the publisher, and so part of the content
    idempotency_key  text NOT NULL,
    idempotency_hash {{.Bytes}},       -- of account, mode and key
    refs             text NOT NULL,    -- JSON
    payload_id       text NOT NULL,    -- the payload's top-level id
    payload          {{.Bytes}} NOT NULL
){{if .Postgres}} WITH (toast_tuple_target = 8160){{end}};
{{if .Postgres}}ALTER TABLE events ALTER payload SET STORAGE EXTERNAL;{{end}}
CREATE UNIQUE INDEX events_by_key ON events (idempotency_hash) WHERE idempotency_hash IS NOT NULL;
CREATE INDEX events_by_type ON events (type, mode{{.AndID}});

-- Each value of refs, and payload_id.
CREATE TABLE event_references (
    event bigint NOT NULL,
    shelf integer NOT NULL, -- see shelfOf
    value {{.Name}} NOT NULL,
    PRIMARY KEY (shelf, value, event)
){{.Clustered}};

CREATE TABLE event_types (
    account text NOT NULL,
    mode    text NOT NULL,
    type    text NOT NULL,
    PRIMARY KEY (account, mode, type)
){{.Clustered}};
CREATE INDEX event_types_by_type ON event_types (type, mode);

-- A row here never changes. A delivery starts in pending or misses, and leaves
-- pending in the transaction that writes its miss or its successful attempt.
CREATE TABLE deliveries (
    id          {{.Key}},
    event       bigint NOT NULL,
    endpoint    bigint NOT NULL,
    kind        text NOT NULL,
    resend_of   bigint NOT NULL,
    recovery    bigint NOT NULL,
    request_key text NOT NULL -- the Idempotency-Key of a resend
);
CREATE INDEX deliveries_by_event ON deliveries (event);

-- Events are found by account, and deliveries by endpoint, through these two views.
{{if .Postgres}}
CREATE INDEX events_by_account ON events (account, mode, id);
CREATE VIEW account_events AS SELECT account, mode, id, type, origin, payload FROM events;

CREATE INDEX deliveries_by_endpoint ON deliveries (endpoint, id);
CREATE VIEW endpoint_deliveries AS SELECT endpoint, id, event, kind FROM deliveries;
{{else}}
-- SQLite's two indexes are tables, filled in bulk up to the id in filing. The few rows
-- above it are scanned; the CAST keeps a query's own range of ids from replacing that bound.
CREATE TABLE filing (reached bigint NOT NULL);
INSERT INTO filing VALUES (0);

CREATE TABLE filed_events (account text, mode text, id bigint, PRIMARY KEY (account, mode, id)) WITHOUT ROWID;
CREATE VIEW account_events AS
SELECT f.account, f.mode, f.id, type, origin, payload FROM filed_events f LEFT JOIN events e ON e.id = f.id
UNION ALL
SELECT account, mode, CAST(id AS bigint), type, origin, payload FROM events WHERE id > (SELECT reached FROM filing);
CREATE TRIGGER unfile_event AFTER DELETE ON events BEGIN
    DELETE FROM filed_events WHERE account = old.account AND mode = old.mode AND id = old.id;
END;

CREATE TABLE filed_deliveries (endpoint bigint, id bigint, PRIMARY KEY (endpoint, id)) WITHOUT ROWID;
CREATE VIEW endpoint_deliveries AS
SELECT f.endpoint, f.id, event, kind FROM filed_deliveries f LEFT JOIN deliveries d ON d.id = f.id
UNION ALL
SELECT endpoint, CAST(id AS bigint), event, kind FROM deliveries WHERE id > (SELECT reached FROM filing);
CREATE TRIGGER unfile_delivery AFTER DELETE ON deliveries BEGIN
    DELETE FROM filed_deliveries WHERE endpoint = old.endpoint AND id = old.id;
END;
{{end}}
CREATE TABLE pending (
    id               {{.Key}},
    event            bigint NOT NULL,
    endpoint         bigint NOT NULL,
    lane             bigint NOT NULL,
    due              bigint NOT NULL,
    turn             bigint NOT NULL, -- see schedule.Ticket
    attempts         bigint NOT NULL,
    first_attempt_at bigint NOT NULL,
    recovery         bigint NOT NULL
){{.Churning}};
CREATE INDEX pending_in_line ON pending (endpoint, lane, due{{.AndID}});

-- Deliveries that ended as failed, cancelled or skipped.
CREATE TABLE misses (
    id            {{.Key}},
    event         bigint NOT NULL,
    endpoint      bigint NOT NULL,
    status        text NOT NULL,
    cancel_reason text NOT NULL,
    turn          bigint NOT NULL,
    ended_at      bigint NOT NULL,
    unresolved    boolean NOT NULL -- false once the event is known not to be owed
);
CREATE INDEX misses_by_status ON misses (status, id);
CREATE INDEX misses_by_endpoint ON misses (endpoint, status, id);
CREATE INDEX misses_unresolved ON misses (event) WHERE unresolved;
CREATE INDEX misses_unresolved_by_endpoint ON misses (endpoint, event) WHERE unresolved;

CREATE VIEW delivery_states AS
SELECT d.*, coalesce(
    (SELECT 'pending' FROM pending p WHERE p.id = d.id),
    (SELECT m.status FROM misses m WHERE m.id = d.id),
    'succeeded') AS status
FROM deliveries d;

CREATE TABLE attempts (
    delivery         bigint NOT NULL,
    number           bigint NOT NULL,
    started_at       bigint NOT NULL,
    duration_ms      bigint NOT NULL,
    status_code      bigint NOT NULL,
    url              text NOT NULL,
    request_headers  text NOT NULL, -- a line each
    response_headers text NOT NULL,
    response_body    text NOT NULL,
    cause            text NOT NULL,
    message          text NOT NULL,
    warning          text NOT NULL,
    PRIMARY KEY (delivery, number)
){{.Clustered}};

-- Tasks that a worker has taken.
CREATE TABLE claims (id {{.Key}}, expires_at bigint NOT NULL, tickets {{.Bytes}} NOT NULL){{.Churning}};

CREATE TABLE recoveries (
    id         {{.Key}},
    endpoint   bigint NOT NULL,
    status     text NOT NULL,
    since      bigint NOT NULL,
    until      bigint NOT NULL,
    backfill   boolean NOT NULL,
    rate       bigint NOT NULL,
    total      bigint NOT NULL,
    queued     bigint NOT NULL,
    succeeded  bigint NOT NULL,
    failed     bigint NOT NULL,
    streak     bigint NOT NULL, -- failures in a row
    reached    bigint NOT NULL, -- the last event looked at
    ended_at   bigint NOT NULL
);
CREATE INDEX recoveries_by_endpoint ON recoveries (endpoint, id);

-- What an endpoint's members have yet to be told. The row outlives its mail, since due spaces the digests.
CREATE TABLE mail (
    endpoint    bigint NOT NULL,
    disabled    boolean NOT NULL, -- else a digest of failures
    total       bigint NOT NULL,
    failures    text NOT NULL,    -- JSON, the newest few
    due         bigint NOT NULL,
    tries       bigint NOT NULL,
    handled_at  bigint NOT NULL,  -- the last one
    nobody_told boolean NOT NULL, -- of the last one
    PRIMARY KEY (endpoint, disabled)
);
CREATE INDEX mail_due ON mail (due) WHERE total > 0;

-- Attempts counted by the minute, for the overview.
CREATE TABLE tallies (
    minute         bigint NOT NULL,
    mode           text NOT NULL,
    succeeded      bigint NOT NULL,
    failed         bigint NOT NULL,
    duration_ms    bigint NOT NULL, -- summed
    first_attempts bigint NOT NULL, -- of automatic deliveries
    first_delay_ms bigint NOT NULL, -- from publishing to those, summed
    PRIMARY KEY (mode, minute)
){{.Clustered}};

CREATE TABLE audit (
    id       {{.Key}},
    actor    text NOT NULL,
    actor_id bigint NOT NULL,
    action   text NOT NULL,
    target   text NOT NULL,
    account  text NOT NULL,
    mode     text NOT NULL,
    reason   text NOT NULL
);
CREATE INDEX audit_by_account ON audit (account, id);

CREATE TABLE api_keys (
    id      {{.Key}},
    hash    {{.Bytes}} NOT NULL UNIQUE,
    name    text NOT NULL,
    role    text NOT NULL,
    account text NOT NULL,
    mode    text NOT NULL
);

-- Console and portal sessions, and the one-time links that become them.
CREATE TABLE sessions (
    id         {{.Key}},
    hash       {{.Bytes}} NOT NULL UNIQUE,
    link       boolean NOT NULL,
    portal     boolean NOT NULL,
    actor      text NOT NULL,
    issuer     {{.Bytes}},      -- hash of the key that it ends with; none after OIDC
    role       text NOT NULL,
    account    text NOT NULL,
    mode       text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
