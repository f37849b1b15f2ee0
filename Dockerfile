# docker build --build-arg VERSION=v1.2.0 -t spillway .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /image/usr/bin/spillway \
	-ldflags="-s -w -X github.com/spillway/spillway/internal/version.release=$VERSION" ./cmd/spillway
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
	&& mkdir -p /image/opt/ecs-scaler /writable/healthz

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /writable/ /opt/ecs-scaler/
USER 65532:65532
# The Solace ECS Scaler's image read its configuration here, so its mounts carry over.
WORKDIR /opt/ecs-scaler
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["/usr/bin/spillway", "health"]
ENTRYPOINT ["/usr/bin/spillway"]
CMD ["--config-file=/opt/ecs-scaler/config.yaml"]
