"""One formula a file: on clean arrays, in nats, giving one local value a row."""
