# docker build -t gpusleuth .
FROM mambaorg/micromamba:2.3.2 AS build
USER root
WORKDIR /src
COPY . .
RUN scripts/package \
 && mkdir /unpacked \
 && tar -xzf build/packages/*.tar.gz --strip-components=1 -C /unpacked

FROM debian:12-slim
# --kafka loads librdkafka.
# Group 0 may write too, for a container that runs as root without CAP_DAC_OVERRIDE, or under any other id.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates librdkafka1 \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 65532 -g 0 -m 0775 /var/lib/gpusleuth
COPY --from=build /unpacked /usr/local
# NVIDIA's container runtime reads the first two, and mounts the driver's libraries and the devices.
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    GPUSLEUTH_DATA_DIR=/var/lib/gpusleuth
USER 65532:65532
EXPOSE 9400
ENTRYPOINT ["/usr/local/bin/gpusleuth"]
CMD ["serve"]
