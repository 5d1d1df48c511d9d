# Targets: serve (the default; CPU, no torch), serve-gpu (CUDA, no torch) and train.
ARG PYTHON_IMAGE=python:3.14-slim

FROM ${PYTHON_IMAGE} AS base
# GKE mounts the GPU's driver in /usr/local/nvidia, and leaves the search path to the image.
ENV PYTHONUNBUFFERED=1 \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PIP_NO_CACHE_DIR=1 \
    PIP_ROOT_USER_ACTION=ignore \
    CVAFORMER_MODELS=/models
# A new volume takes its owner from the image's folder, so every target has the same ones.
RUN useradd --uid 10001 --create-home cvaformer \
    && install --directory --owner 10001 --group 10001 /models /cache
WORKDIR /opt/cvaformer
COPY pyproject.toml constraints.txt ./
RUN pip install 'pip>=25.1'
ENTRYPOINT ["cvaformer"]

FROM base AS wheel
COPY . .
RUN pip wheel --no-deps --wheel-dir dist .

FROM base AS train
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
# The usual Linux torch brings gigabytes of CUDA. An empty TORCH_INDEX asks for that one.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --constraint constraints.txt --no-deps ${TORCH_INDEX:+--index-url $TORCH_INDEX} torch
COPY --from=wheel /opt/cvaformer/dist dist
RUN pip install --constraint constraints.txt dist/*.whl
# torch would send some CUDA products to Triton, which needs a C compiler that the image lacks.
ENV HF_HOME=/cache \
    CVAFORMER_CACHE=/cache/cvaformer \
    HF_HUB_DISABLE_TELEMETRY=1 \
    TORCH_DISABLE_NATIVE_JIT=1
USER 10001
WORKDIR /home/cvaformer
CMD ["--help"]

FROM base AS server
# Inside the container only: publishing the port decides who can reach it.
ENV CVAFORMER_HOST=0.0.0.0 \
    CVAFORMER_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CVAFORMER_PORT'])); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["serve"]

# pip brings the CUDA libraries, and NVIDIA's container runtime the driver.
FROM server AS serve-gpu
RUN pip install --constraint constraints.txt --group serve-gpu
COPY --from=wheel /opt/cvaformer/dist dist
RUN pip install --no-deps dist/*.whl
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

FROM server AS serve
RUN pip install --constraint constraints.txt --group serve
COPY --from=wheel /opt/cvaformer/dist dist
RUN pip install --no-deps dist/*.whl
USER 10001
