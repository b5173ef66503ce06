# The production set-up on one host: Postgres, Redis, one API process and two workers.
#
#   (umask 077; set -C; cat > .env) <<END
#   POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   BARID_ADMIN_KEY=$(openssl rand -hex 32)
#   BARID_ENCRYPTION_KEY=$(openssl rand -base64 32)
#   END
#   docker compose up --build -d
#
# Any other BARID_ setting goes in .env too. Back that file up: without the
# encryption key, the endpoint secrets in the database cannot be read.
name: barid

x-barid: &barid
  build: .
  env_file: .env
  environment:
    BARID_DATABASE_URL: postgres://barid:${POSTGRES_PASSWORD:?see the top of compose.yaml}@postgres:5432/barid?sslmode=disable
    BARID_REDIS_URL: redis://redis:6379
    BARID_ADMIN_KEY: ${BARID_ADMIN_KEY:?see the top of compose.yaml}
    BARID_ENCRYPTION_KEY: ${BARID_ENCRYPTION_KEY:?see the top of compose.yaml}
    # Workers put it in mail, and cannot tell it from their own address.
    BARID_PUBLIC_URL: ${BARID_PUBLIC_URL:-http://localhost:8080}
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  restart: unless-stopped
  # Longer than delivery.timeout, so that attempts in flight finish.
  stop_grace_period: 50s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  api:
    <<: *barid
    command: [serve, --role, api]
    # Plain HTTP, so loopback only: put a TLS proxy in front.
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *barid
    command: [serve, --role, worker]
    deploy: {replicas: 2}
    ulimits:
      nofile: 65536

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: barid
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of compose.yaml}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      # Over TCP, because the image's first start listens only on a socket while it initialises.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, barid]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    # Redis holds only work in flight, which Barid rebuilds from Postgres.
    command: [redis-server, --save, "", --appendonly, "no"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  postgres:
