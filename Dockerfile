FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev TARGETOS TARGETARCH
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION=$VERSION \
 && mkdir -p /volume && mkdir -m 700 /volume/data

# No shell and no libc: only CA certificates, time zones and the user nonroot.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/barid /usr/local/bin/barid
# A new volume takes its owner from the directory that it covers.
COPY --from=build --chown=65532:65532 /volume/ /
USER 65532:65532
ENV BARID_LISTEN=:8080 BARID_DATA_DIR=/data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/barid"]
CMD ["serve"]
