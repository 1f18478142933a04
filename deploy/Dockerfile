# From the root of the project: docker build --file deploy/Dockerfile --tag agentspoor .
FROM python:3.14-slim-bookworm AS build
WORKDIR /build
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY src ./src
RUN python -m venv /opt/agentspoor \
    && /opt/agentspoor/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.14-slim-bookworm
RUN groupadd --gid 10001 agentspoor \
    && useradd --uid 10001 --gid 10001 --no-create-home --shell /usr/sbin/nologin agentspoor \
    && install --directory --owner 10001 --group 10001 --mode 700 /var/lib/agentspoor
COPY --from=build /opt/agentspoor /opt/agentspoor
COPY deploy/image.yaml /etc/agentspoor/config.yaml
ENV PATH=/opt/agentspoor/bin:$PATH
# Every command finds config.yaml here, also under `docker exec`.
WORKDIR /etc/agentspoor
USER 10001:10001
VOLUME /var/lib/agentspoor
EXPOSE 4317 4318 8318 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=5m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["agentspoor"]
CMD ["serve"]
