# drywarp with nvcc, for any machine that runs Linux containers on x86-64. From the root of the checkout:
#   docker build --platform linux/amd64 -f packaging/Dockerfile -t drywarp .
#   docker run --rm -v "$PWD:/work" drywarp check examples/race.cu

FROM debian:12-slim AS build
COPY . /opt/drywarp
# This also installs nvcc, into /opt/drywarp/.tools/cuda.
RUN /opt/drywarp/dev package

FROM debian:12-slim
COPY --from=build /opt/drywarp/build/packages/*.deb /tmp/
COPY --from=build /opt/drywarp/.tools/cuda /opt/drywarp/.tools/cuda
RUN apt-get update \
 && apt-get install --yes --no-install-recommends /tmp/*.deb cmake g++ make \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*
ENV DRYWARP_CUDA_HOME=/opt/drywarp/.tools/cuda PATH=$PATH:/opt/drywarp/.tools/cuda/bin
RUN drywarp doctor
WORKDIR /work
ENTRYPOINT ["drywarp"]
CMD ["--help"]
