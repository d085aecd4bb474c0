"""Findings, charts and pages made from saved runs. Nothing here imports a framework."""
