"""The metrics that every service reports."""

from prometheus_client import Counter, Gauge, Histogram

SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)

REQUESTS = Counter("cabinet_http_requests", "HTTP requests", ["method", "route", "status"])
REQUEST_SECONDS = Histogram(
    "cabinet_http_request_seconds", "Time to answer a request", ["route"], buckets=SECONDS
)
MESSAGES = Counter("cabinet_messages", "Stream messages handled", ["stage", "outcome"])
MESSAGE_SECONDS = Histogram(
    "cabinet_message_seconds", "Time to handle a stream message", ["stage"], buckets=SECONDS
)
MODEL_SECONDS = Histogram(
    "cabinet_model_seconds",
    "Time for one run of a model",
    ["model"],
    buckets=(0.002, 0.01, 0.015, 0.02, 0.05, *SECONDS[2:]),
)
MODELS = Gauge("cabinet_model_info", "The models loaded", ["model", "version", "provider"])
