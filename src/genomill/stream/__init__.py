"""A sequence repository on Apache Kafka, and the agents that work on it."""
