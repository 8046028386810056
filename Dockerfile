# PyPI's torch for Linux runs on the CPU, and on an NVIDIA GPU where there is one.
FROM python:3.15-slim

# Spaces run the container as user 1000.
RUN useradd --create-home --uid 1000 user
USER user
ENV HOME=/home/user
ENV PATH=$HOME/venv/bin:$PATH
WORKDIR $HOME/app

COPY --chown=user requirements.txt .
RUN python -m venv $HOME/venv && pip install --no-cache-dir --requirement requirements.txt
COPY --chown=user . .
RUN pip install --no-cache-dir --no-deps .

# Holds the fetched cases, the cached analyses and the rooms' database. Mount a volume to keep it.
ENV PROSTATE_DEMO_HOME=$HOME/data
RUN mkdir $PROSTATE_DEMO_HOME
RUN prostate-demo fetch || echo "WARNING: fetch failed with exit status $?, for the cause above." \
    "This image lacks real cases: the app tries again at each start." >&2
RUN prostate-demo prepare

EXPOSE 8501
# On a Space, the host names in SPACE_HOST are accepted too.
CMD ["prostate-demo", "app", "--share", "localhost", "--fetch"]
