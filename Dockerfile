# Targets: "cpu", the default, and "gpu". BASE must have Python 3.14, with venv.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/cabinet
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE NOTICE ./
# cabinet/ holds relative links to these three, so they must lie beside it.
COPY shared shared
COPY simulation simulation
COPY services services
COPY cabinet cabinet
RUN /opt/cabinet/bin/pip install --no-cache-dir --constraint requirements.lock '.[cluster]'

FROM build AS build-gpu
# The two runtimes cannot be installed together. CUDA and cuDNN come as wheels; the host has the driver.
RUN /opt/cabinet/bin/pip uninstall --yes onnxruntime \
 && /opt/cabinet/bin/pip install --no-cache-dir --constraint requirements.lock onnx sympy \
    "onnxruntime-gpu[cuda,cudnn]==$(sed -n 's/^onnxruntime==//p' requirements.lock)"

FROM ${BASE} AS runtime
COPY LICENSE NOTICE /usr/share/doc/cabinet/
RUN mkdir /data && chown 10001:10001 /data
ENV PATH=/opt/cabinet/bin:$PATH PYTHONUNBUFFERED=1 MALLOC_ARENA_MAX=2 CABINET_FILES_URL=/data/files
WORKDIR /data
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["cabinet"]

FROM runtime AS gpu
COPY --from=build-gpu /opt/cabinet /opt/cabinet
ENV CABINET_DEVICE=cuda CABINET_WORKERS=8 NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --from=build /opt/cabinet /opt/cabinet
