# Barid's settings, each at its default: copy this file and keep what you change.
#
#   barid serve --config barid.yaml
#
# Every key is also an environment variable, which wins over the file:
# delivery.timeout is BARID_DELIVERY_TIMEOUT. Durations take ms, s, m, h and d.

# The API, console and health checks. A worker serves only health and metrics.
listen: 127.0.0.1:8080

# Where people reach Barid, for links in mail and portal links, such as
# https://webhooks.example.com. Empty means the address above.
public_url: ""

# The embedded set-up keeps its SQLite database and generated keys here.
data_dir: ./barid-data

# Production: set both, and both keys below.
database_url: "" # postgres://barid:password@db:5432/barid
redis_url: ""    # redis://:password@redis:6379/0

# Pass these two through the environment, so that the file holds no secret.
# Left empty, the embedded set-up makes them in data_dir.
admin_key: ""      # openssl rand -hex 32
encryption_key: "" # openssl rand -base64 32; without it no endpoint secret can be read

# Goes in the envelope of an event whose publisher names no version.
api_version: v1

# What a new endpoint receives unless it asks otherwise: xpay, qvard, standard,
# or one of your own.
default_profile: xpay

# Your own profiles: a built-in one, and what differs.
profiles:
#  acme:
#    base: xpay
#    signature_header: Acme-Signature

delivery:
  # From the DNS look-up to the response's headers.
  timeout: 30s
  # Private ranges that endpoints may be in, where live ones may use plain http.
  # Any merchant can then aim requests at these addresses.
  allow_networks: []
  # Attempts in flight to one endpoint, across all workers.
  max_in_flight: 32
  # Attempts in flight from one worker process.
  sockets: 4096
  # An egress proxy, such as http://proxy.internal:3128.
  proxy_url: ""

# The gaps between attempts. A schedule has one attempt more than it has gaps.
schedules:
  live: [1m, 5m, 30m, 2h, 3h, 4h, 6h, 8h, 10h, 12h, 13h, 14h]
  test: [1m, 5m, 30m, 2h]
  short: [30s, 60s, 90s, 180s]

# How long events, deliveries, attempts and idempotency keys are kept.
retention: 90d

# Endpoints that one account may have in one mode.
max_endpoints: 100

# debug, info, warn or error.
log_level: info

# Mail to merchants whose endpoints fail. Without it nobody is told.
smtp:
  url: ""  # smtp://user:password@mail.example.com:587
  from: "" # Example Pay <webhooks@example.com>

# Staff sign-in to the console. Anyone not listed here is refused.
oidc:
  issuer: ""
  client_id: ""
  client_secret: ""
  groups_claim: groups
  admin_groups: []
  admin_emails: []
  support_groups: []
  support_emails: []
