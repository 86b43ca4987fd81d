# BASE may be any Debian image with Python 3.11 or later and its venv module.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/lateo
WORKDIR /source
COPY requirements/run.txt .
RUN /opt/lateo/bin/pip install --no-cache-dir --no-deps -r run.txt
COPY . .
RUN /opt/lateo/bin/pip install --no-cache-dir --no-deps .

FROM ${BASE}
RUN useradd --system --uid 10001 --create-home lateo && install -d -o lateo -m 700 /data
COPY --from=build /opt/lateo /opt/lateo
ENV PATH=/opt/lateo/bin:$PATH LATEO_DATA_DIR=/data
USER 10001
WORKDIR /home/lateo
# Kernels are compiled for this machine's CPU. On a different model, a worker compiles them again as it starts.
RUN python -m lateo_worker.warm
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["lateo"]
CMD ["serve", "--host", "0.0.0.0"]
