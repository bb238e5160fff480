"""Ordinary traffic that resembles an attack. Each variant adds one situation to a scene."""
