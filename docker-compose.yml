# A source, the relay and two replicas whose tables differ. See docs/install.md.
# The passwords are for this example only.
name: binlog-relay

x-mariadb: &mariadb
  image: mariadb:10.11
  environment:
    MARIADB_ROOT_PASSWORD: example
    MARIADB_DATABASE: shop
  healthcheck:
    test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
    interval: 2s
    retries: 60

services:
  source:
    <<: *mariadb
    command: [--server-id=1, --log-bin=binlog, --binlog-format=ROW]
    volumes:
      - ./packaging/compose/account.sql:/docker-entrypoint-initdb.d/1.sql:ro
      - ./packaging/compose/source.sql:/docker-entrypoint-initdb.d/2.sql:ro

  relay:
    build: .
    depends_on:
      source:
        condition: service_healthy
    ports:
      - 127.0.0.1:9307:9307
    volumes:
      - ./packaging/compose/relay.hcl:/etc/binlog-relay/relay.hcl:ro
      - relay-data:/var/lib/binlog-relay

  reporting:
    <<: *mariadb
    command: [--server-id=2, --relay-log=relay]
    depends_on: [relay]
    volumes:
      - ./packaging/compose/account.sql:/docker-entrypoint-initdb.d/1.sql:ro
      - ./packaging/compose/reporting.sql:/docker-entrypoint-initdb.d/2.sql:ro

  archive:
    <<: *mariadb
    command: [--server-id=3, --relay-log=relay]
    depends_on: [relay]
    volumes:
      - ./packaging/compose/account.sql:/docker-entrypoint-initdb.d/1.sql:ro
      - ./packaging/compose/archive.sql:/docker-entrypoint-initdb.d/2.sql:ro

volumes:
  relay-data:
