# docker build --build-arg VERSION="$(git describe --tags --always)" -t mockryx .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/mockryx ./cmd/mockryx \
 && /out/mockryx init /out/work \
 && mkdir -p -m 1777 /out/root/tmp

# The binary, the certificate authorities and the shipped drills: no shell, no root.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/mockryx /usr/local/bin/mockryx
# A /tmp for any user, as the demo's bus keeps its streams there.
COPY --from=build /out/root/ /
COPY --from=build --chown=65532:65532 /out/work /work
USER 65532:65532
WORKDIR /work
ENTRYPOINT ["/usr/local/bin/mockryx"]
CMD ["help"]
