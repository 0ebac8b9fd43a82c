FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags="-s -X github.com/weirmq/weir/internal/cli.version=$VERSION" -o /out/weir ./cmd/weir && mkdir /out/data

# It has certificates and time zones, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/weir /usr/local/bin/weir
COPY --from=build --chown=65532:65532 /out/data /var/lib/weir
# By number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# Settings and not flags, so that a KAFKA_LISTENERS or KAFKA_LOG_DIRS of the user's replaces them.
ENV KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9092 KAFKA_LOG_DIRS=/var/lib/weir/data WEIR_HTTP=0.0.0.0:9192
VOLUME /var/lib/weir
EXPOSE 9092 9192
ENTRYPOINT ["weir"]
CMD ["serve"]
