FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=0.0.0
RUN scripts/build "$VERSION" /image/usr/bin/binlog-relay && mkdir /data

FROM scratch
COPY --from=build /image /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# Time zones, for filling CURRENT_TIMESTAMP columns in a replica's own zone.
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build --chown=65532:65532 /data /var/lib/binlog-relay
USER 65532:65532
# Every command finds relay.hcl here without --config.
WORKDIR /etc/binlog-relay
VOLUME /var/lib/binlog-relay
EXPOSE 3307 9307
ENTRYPOINT ["/usr/bin/binlog-relay"]
CMD ["run"]
