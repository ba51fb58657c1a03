# The environment of the workflow's jobs. Build it from the root of the repository:
#   docker build --file workflow/Dockerfile --tag tissuegraph .
FROM rust:1.100-trixie AS build
COPY . /source
RUN cargo install --locked --path /source/crates/cli --root /usr/local

# Remote executors start Snakemake inside the image, so its version must match the submitting one.
FROM python:3.14-slim-trixie
ARG SNAKEMAKE_VERSION=9.27.2
RUN pip install --no-cache-dir "snakemake==${SNAKEMAKE_VERSION}"
COPY --from=build /usr/local/bin/tissuegraph /usr/local/bin/tissuegraph
