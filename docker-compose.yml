# Needs POSTGRES_PASSWORD and REDIS_PASSWORD, in the environment or in .env. See docs/operations.md.
name: lateo

x-lateo: &lateo
  image: lateo
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["files:/data"]
  # Further LATEO_ and AWS_ settings.
  env_file: [{ path: lateo.env, required: false }]
  environment:
    LATEO_DATABASE_URL: postgresql://lateo@postgres/lateo
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
    LATEO_BROKER_URL: redis://:${REDIS_PASSWORD:?set it to a long random text of letters and digits}@redis/0
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-checks: &checks
  interval: 15s
  timeout: 10s
  start_period: 30s
  start_interval: 2s

x-worker: &worker
  <<: *lateo
  stop_grace_period: 15s
  healthcheck:
    <<: *checks
    test: [CMD, python, -m, lateo_worker.health]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: lateo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lateo]

  redis:
    image: redis:7
    restart: unless-stopped
    # Its messages only wake workers, so nothing is saved.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, ping]

  migrate:
    <<: *lateo
    build: .
    pull_policy: build
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *lateo
    command: [api, --host, 0.0.0.0]
    ports: ["${LATEO_BIND:-127.0.0.1}:${LATEO_PORT:-8000}:8000"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]

  short-worker:
    <<: *worker
    command: [worker, --lane, short]

  long-worker:
    <<: *worker
    command: [worker, --lane, long]

volumes:
  database:
  files:
