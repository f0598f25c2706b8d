ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
# Dependencies first, so that a change to the source does not install them again.
COPY manifests/image/requirements.txt ./
RUN python -m venv --without-pip /opt/gangway \
 && python -m pip --python /opt/gangway/bin/python install --no-cache-dir --no-deps --only-binary=:all: -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY extender extender
RUN python -m pip --python /opt/gangway/bin/python install --no-cache-dir --no-deps . \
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
