FROM debian:stable-slim
WORKDIR /app
COPY orders.csv .
