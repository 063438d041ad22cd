# Any image with cargo and a C compiler will do.
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# Naming the target keeps the flag away from procedural macros, which cannot be static.
RUN RUSTFLAGS='-C target-feature=+crt-static' cargo install --locked --path . --target host-tuple --root /out

FROM scratch
LABEL org.opencontainers.image.title="dnsguard" org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE /LICENSE
COPY --from=build /out/bin/dnsguard /dnsguard
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["/dnsguard"]
CMD ["serve"]
