"""An OpenTelemetry pipeline for AI agents in production."""

__version__ = "0.2.2"
