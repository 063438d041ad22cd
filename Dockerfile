# Any image with cargo and a C compiler will do.
ARG BUILDER=rust:1.95-bookworm
# Any image with libgcc, and a glibc no older than the builder's. Linked statically, glibc can crash in a name look-up.
ARG BASE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM ${BASE}
LABEL org.opencontainers.image.title="dnsguard" org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE /LICENSE
COPY --from=build /out/bin/dnsguard /dnsguard
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["/dnsguard"]
CMD ["serve"]
