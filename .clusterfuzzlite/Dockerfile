FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
COPY . $SRC/opsieve
WORKDIR $SRC/opsieve
RUN bash -c 'source ci/install.sh && build_packages'
COPY .clusterfuzzlite/build.sh $SRC/
