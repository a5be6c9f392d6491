FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/rolloutgate/rolloutgate/internal/version.version=$VERSION" \
    -o /rolloutgate-controller ./cmd/rolloutgate-controller

# The binary carries its time zones, and writes no file.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /rolloutgate-controller /
USER 65532:65532
ENTRYPOINT ["/rolloutgate-controller"]
