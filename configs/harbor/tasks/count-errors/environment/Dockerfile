FROM debian:stable-slim
WORKDIR /app
COPY server.txt .
