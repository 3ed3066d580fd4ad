# One image for the head, the workers, the driver and the dashboard. From the repository's root:
#
#     docker build --file deploy/Dockerfile --tag sparring:0.1.0 .
FROM python:3.11-slim-bookworm

# bubblewrap isolates bots, tini reaps Ray's orphans, and KubeRay's health checks use wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap tini wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
# KubeRay needs the agents in ray[default].
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[all]" "ray[default]" \
    && rm -rf /source

RUN useradd --create-home --uid 1000 sparring && install --directory --owner sparring /data
USER 1000
WORKDIR /data
ENV RAY_USAGE_STATS_ENABLED=0
ENTRYPOINT ["tini", "--"]
CMD ["sparring", "--help"]
