# An image with the PyTorch build for the GPUs that you name. docs/docker.md explains it.
# Put the release binary `torchpick` beside this file, and then:
#
#   docker build --build-arg TORCHPICK_GPU=7.5+ --build-arg TORCHPICK_DRIVER=580 -t app .
#   docker run --gpus all -it app
FROM debian:bookworm-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/*
COPY torchpick /usr/local/bin/torchpick

ARG USER_ID=1000
RUN install -d -o $USER_ID -g $USER_ID /opt/venv /home/app
USER $USER_ID:$USER_ID
ENV HOME=/home/app VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH

# A build sees no GPU, so these name the target. They are ARG and not ENV: a target that
# outlived the build would let the start-up check pass in a container with no GPU.
ARG TORCHPICK_GPU
ARG TORCHPICK_DRIVER
ARG TORCHPICK_BACKEND
ARG TORCHPICK_CPU
ARG TORCHPICK_TORCH_INDEX
ARG TORCHPICK_INDEX_URL
ARG PACKAGES="torch torchvision"

# The cache outlives the build and stays out of the image.
RUN --mount=type=cache,id=torchpick-$USER_ID,target=/cache,uid=$USER_ID,gid=$USER_ID \
    XDG_CACHE_HOME=/cache torchpick install --venv /opt/venv $PACKAGES

# The container stops here, with the reason, unless torch runs kernels on its GPUs.
ENTRYPOINT ["sh", "-c", "torchpick probe >&2 && exec \"$@\"", "sh"]
CMD ["python"]
