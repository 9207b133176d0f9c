# docker build -f Containerfile -t silica .
# docker run -it --rm -v silica:/home/silica silica init
# docker run -d -v silica:/home/silica -p 127.0.0.1:7450:7450 silica

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin silica && strip target/release/silica

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home silica
COPY --from=build /source/target/release/silica /usr/local/bin/
USER silica
WORKDIR /home/silica
VOLUME /home/silica
EXPOSE 7450
# tini reaps the processes that commands leave behind.
ENTRYPOINT ["tini", "--", "silica"]
CMD ["serve", "--web", "0.0.0.0:7450"]
