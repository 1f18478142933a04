"""Hides personal data and secrets in spans.

Where to look: `walk` (a span), `structure` (JSON and reprs), `escapes`, `fields` (what keys say).
What is sensitive: `rules`, `names`, `labels`. How to hide it: `hiding`. `scanner` joins the three.
What one text reveals of another: `redactor` (in a span), `memory` (later ones), `records` (log records).
"""

from agentspoor.processors.redaction.match import Match
from agentspoor.processors.redaction.redactor import Redactor
from agentspoor.processors.redaction.settings import RedactSettings

__all__ = ["Match", "RedactSettings", "Redactor"]
