FROM debian:stable-slim
WORKDIR /app
COPY words.txt .
