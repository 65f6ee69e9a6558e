# Any base with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --quiet --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/bicplan UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --quiet --frozen --no-dev --no-install-project
COPY . .
RUN /opt/uv/bin/uv sync --quiet --frozen --no-dev --no-editable

FROM ${BASE}
RUN useradd --create-home --uid 10001 bicplan && install -d -o bicplan -g bicplan /data
COPY --from=build /opt/bicplan /opt/bicplan
ENV PATH=/opt/bicplan/bin:$PATH \
    BICPLAN_DATABASE_URL=sqlite:////data/bicplan.db \
    BICPLAN_HTTP_HOST=0.0.0.0 \
    BICPLAN_HTTP_PORT=8000 \
    HOME=/home/bicplan
USER 10001
WORKDIR /data
# Compiles the kernels now, into the user's cache, so that a container starts in seconds.
RUN python -c "import app.pool.preload"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=120s CMD ["python", "-m", "app.service.probe"]
ENTRYPOINT ["bicplan"]
CMD ["serve"]
