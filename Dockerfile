# Any image with cargo and a C compiler will do.
ARG BUILDER=rust:1.95-bookworm
# Any image with libgcc, and a glibc no older than the builder's. Linked statically, glibc can crash in a name look-up.
ARG BASE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# With `true`, a review takes less CPU, and the program is compiled twice. See scripts/build-optimized for what it needs.
ARG OPTIMIZE=false
RUN if [ "$OPTIMIZE" = true ]; then \
      (command -v llvm-profdata || rustup component add llvm-tools) && scripts/build-optimized /out/bin/dnsguard; \
    else \
      cargo install --locked --path . --root /out; \
    fi

FROM ${BASE}
LABEL org.opencontainers.image.title="dnsguard" org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE /LICENSE
COPY --from=build /out/bin/dnsguard /dnsguard
# By default glibc keeps large blocks that were freed, in every thread, so one flood's memory adds to the next's.
ENV MALLOC_MMAP_THRESHOLD_=131072
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["/dnsguard"]
CMD ["serve"]
