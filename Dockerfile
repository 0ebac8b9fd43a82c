FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags="-s -X github.com/weirmq/weir/internal/cli.version=$VERSION" -o /out/weir ./cmd/weir && \
    mkdir -p /out/data /out/kafka/data /out/bitnami/kafka/data

# It has certificates and time zones, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/weir /usr/local/bin/weir
COPY --from=build --chown=65532:65532 /out/data /var/lib/weir
# Where Kafka's images keep their data. A new volume takes its owner from the directory that it covers.
COPY --from=build --chown=65532:65532 /out/kafka /var/lib/kafka
COPY --from=build --chown=65532:65532 /out/bitnami /bitnami
COPY --from=build --chown=65532:65532 /out/data /tmp/kraft-combined-logs
COPY --from=build --chown=65532:65532 /out/data /tmp/kafka-logs
# By number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# WEIR_IMAGE_ROOT makes the defaults those of a container (docs/images.md). A KAFKA_LISTENERS here would beat the user's file.
ENV WEIR_IMAGE_ROOT=/ WEIR_HTTP=0.0.0.0:9192
VOLUME /var/lib/weir
EXPOSE 9092 9192
ENTRYPOINT ["weir"]
CMD ["serve"]
