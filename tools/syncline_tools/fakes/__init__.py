"""Stand-ins for the outside systems, each a real HTTP server."""
