# The API, PostgreSQL and two workers. See docs/deployment.md.
name: bicplan

x-bicplan: &bicplan
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    database:
      condition: service_healthy

x-database: &database
  BICPLAN_DATABASE_URL: postgresql://bicplan@database/bicplan
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}

services:
  api:
    <<: *bicplan
    environment:
      <<: *database
      BICPLAN_API_KEY: ${BICPLAN_API_KEY:?set BICPLAN_API_KEY}
      BICPLAN_RUN_JOBS: "false"
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *bicplan
    command: [worker]
    environment: *database
    healthcheck:
      disable: true # a worker opens no port
    deploy:
      replicas: 2

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: bicplan
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=bicplan]
      interval: 2s
      retries: 60

volumes:
  database:
