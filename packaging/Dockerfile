# From the top of the checkout: docker build -f packaging/Dockerfile -t proxyd .
FROM debian:12-slim AS build
COPY . /src
RUN /src/dev package

FROM debian:12-slim
# A fixed uid lets USER be a number, by which an orchestrator can tell that it is not root.
RUN --mount=from=build,source=/src/build,target=/build \
    groupadd --gid 10001 proxyd \
    && useradd --uid 10001 --gid proxyd --home-dir /nonexistent --shell /usr/sbin/nologin proxyd \
    && apt-get update \
    && apt-get install -y --no-install-recommends /build/proxyd_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o proxyd -g proxyd /run/proxyd /var/lib/proxyd
# Unlike the package's config, this one logs to standard output and error.
COPY conf/proxyd.yaml /etc/proxyd/proxyd.yaml
# With these, the default paths are the same for this user as for root.
ENV XDG_RUNTIME_DIR=/run XDG_STATE_HOME=/var/lib
USER 10001:10001
EXPOSE 8080
# The master is pid 1: it reaps its children, and quits gracefully on SIGTERM.
ENTRYPOINT ["proxyd"]
