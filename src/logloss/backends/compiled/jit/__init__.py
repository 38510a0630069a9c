"""Machinery for compiled code: caching, vector types and threads. Nothing here knows about log loss."""
