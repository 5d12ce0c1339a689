# This file defines two images, `components` and `serving`. Build them with `make images`.
# The libraries have a separate layer, so that a change to our code is a small download.
ARG BASE=python:3.14-slim-trixie

FROM ${BASE} AS uv
RUN python3 -m venv /uv && /uv/bin/pip install uv==0.14.0

FROM ${BASE} AS base
ENV PATH=/opt/hydrofleet/bin:$PATH PYTHONUNBUFFERED=1 UV_NO_CACHE=1
RUN python3 -m venv --without-pip /opt/hydrofleet \
    && useradd --uid 10001 --home-dir /work --create-home hydrofleet
WORKDIR /work
ENV HYDROFLEET_HOME=/work/hydrofleet MLFLOW_DISABLE_TELEMETRY=true

# This image runs every pipeline step, and the MLflow server.
FROM base AS components
# With `cpu`, PyTorch comes from its own index, without CUDA. With no value, it comes from PyPI.
ARG TORCH_BACKEND=cpu
COPY pyproject.toml requirements.lock /build/
# The lock's hashes of PyTorch are those of PyPI's builds, so they do not fit another build.
RUN --mount=type=bind,from=uv,source=/uv,target=/uv \
    sed -E "${TORCH_BACKEND:+/^torch(vision)?==/,/# via/ { /--hash/d; s/ .\$//; \}}" \
    /build/requirements.lock >/build/constraints.txt \
    && /uv/bin/uv pip install --python /opt/hydrofleet --compile-bytecode \
    ${TORCH_BACKEND:+--torch-backend=$TORCH_BACKEND} \
    --requirements /build/pyproject.toml --constraints /build/constraints.txt
COPY . /build/
RUN --mount=type=bind,from=uv,source=/uv,target=/uv \
    /uv/bin/uv pip install --python /opt/hydrofleet --compile-bytecode --no-deps /build
USER 10001:10001
ENV HOME=/work
CMD ["hydrofleet", "--help"]

# This image runs a USV's endpoint, with the packages of `make install-edge`.
FROM base AS serving
COPY serving/install-edge.sh serving/requirements-edge.lock /build/serving/
RUN --mount=type=bind,from=uv,source=/uv,target=/uv \
    /build/serving/install-edge.sh /uv/bin/uv /opt/hydrofleet
COPY . /build/
RUN --mount=type=bind,from=uv,source=/uv,target=/uv \
    /uv/bin/uv pip install --python /opt/hydrofleet --no-deps /build \
    && python -m compileall -q /opt/hydrofleet/lib/python*/site-packages/hydrofleet*/
USER 10001:10001
ENV HOME=/work
EXPOSE 8080 8081 7447/udp
ENTRYPOINT ["hydrofleet", "serve", "--host=0.0.0.0", "--grpc-port=8081"]
