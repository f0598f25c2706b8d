ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
# Dependencies first, so that a change to the source does not install them again.
COPY manifests/image/requirements.txt ./
# The root is read-only, so bytecode that looks stale is compiled at every start. pip's goes by its source's time,
# which a layer may round.
RUN python -m venv --without-pip /opt/gangway \
 && python -m pip --python /opt/gangway/bin/python install --no-cache-dir --no-compile --no-deps --only-binary=:all: -r requirements.txt \
 && python -m compileall -q --invalidation-mode unchecked-hash /opt/gangway/lib
COPY pyproject.toml README.md LICENSE ./
COPY extender extender
RUN python -m pip --python /opt/gangway/bin/python install --no-cache-dir --no-compile --no-deps . \
 && python -m compileall -q --invalidation-mode unchecked-hash /opt/gangway/lib/python*/site-packages/extender \
 && python -m pip --python /opt/gangway/bin/python check

FROM ${BASE}
LABEL org.opencontainers.image.title="Gangway" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/gangway /opt/gangway
# One event loop does all the work; numpy's thread pool would only spend the CPU limit.
ENV PATH=/opt/gangway/bin:$PATH PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1
USER 65532:65532
EXPOSE 8889
ENTRYPOINT ["gangway"]
CMD ["serve"]
